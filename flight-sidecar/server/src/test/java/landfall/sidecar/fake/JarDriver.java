package landfall.sidecar.fake;

import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.Driver;
import java.sql.DriverManager;
import java.sql.DriverPropertyInfo;
import java.sql.SQLException;
import java.util.Properties;
import java.util.logging.Logger;

/**
 * Goes into a jar of its own and is loaded like a vendor's driver. It reads its credential file
 * once, as it starts, and leaves the rest to the {@link FakeSource} that the URL names.
 */
public final class JarDriver implements Driver {
  private static final String CREDENTIALS;

  static {
    ClassLoader own = JarDriver.class.getClassLoader();
    try (InputStream file = own.getResourceAsStream("Infor Compass JDBC Driver.ionapi")) {
      CREDENTIALS = file == null ? "" : new String(file.readAllBytes(), StandardCharsets.UTF_8);
      DriverManager.registerDriver(new JarDriver());
    } catch (Exception e) {
      throw new IllegalStateException(e);
    }
  }

  @Override
  public Connection connect(String url, Properties properties) throws SQLException {
    try {
      Object outcome =
          ClassLoader.getSystemClassLoader()
              .loadClass("landfall.sidecar.fake.FakeSource")
              .getMethod("answer", String.class, Properties.class, String.class, ClassLoader.class)
              .invoke(null, url, properties, CREDENTIALS, getClass().getClassLoader());
      if (outcome instanceof SQLException refusal) {
        throw refusal;
      }
      return (Connection) outcome;
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException(e);
    }
  }

  @Override
  public boolean acceptsURL(String url) {
    return url.startsWith("jdbc:fake:") || url.startsWith("jdbc:infordatalake:");
  }

  @Override
  public DriverPropertyInfo[] getPropertyInfo(String url, Properties properties) {
    return new DriverPropertyInfo[0];
  }

  @Override
  public int getMajorVersion() {
    return 1;
  }

  @Override
  public int getMinorVersion() {
    return 0;
  }

  @Override
  public boolean jdbcCompliant() {
    return false;
  }

  @Override
  public Logger getParentLogger() {
    return Logger.getGlobal();
  }
}
