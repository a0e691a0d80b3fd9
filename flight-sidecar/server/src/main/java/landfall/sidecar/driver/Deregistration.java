package landfall.sidecar.driver;

import java.sql.Driver;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.concurrent.Callable;

/**
 * Drivers register with DriverManager, which would keep their class loader for ever and takes
 * orders only from a class of the same loader. So a copy of this class is defined in that loader.
 */
public final class Deregistration implements Callable<Void> {
  public Deregistration() {}

  @Override
  public Void call() throws SQLException {
    for (Driver driver : DriverManager.drivers().toList()) {
      if (driver.getClass().getClassLoader() == getClass().getClassLoader()) {
        DriverManager.deregisterDriver(driver);
      }
    }
    return null;
  }
}
