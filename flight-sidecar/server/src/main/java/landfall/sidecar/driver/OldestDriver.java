package landfall.sidecar.driver;

import java.nio.file.Path;
import java.sql.Driver;
import landfall.sidecar.failure.CallFailure;

/**
 * The first version of a vendor's driver that is not known to give a wrong value in silence.
 *
 * @param classPrefix how the name of that driver's class starts
 * @param fault what earlier ones do
 */
public record OldestDriver(String classPrefix, int major, int minor, String fault) {
  void refuseOlder(Driver driver, Path dir) {
    if (!driver.getClass().getName().startsWith(classPrefix)) {
      return;
    }
    int itsMajor = driver.getMajorVersion();
    int itsMinor = driver.getMinorVersion();
    if (itsMajor < major || (itsMajor == major && itsMinor < minor)) {
      throw CallFailure.notReady(
          "the driver in %s is version %d.%d, which may %s. Replace its jar with version %d.%d or"
              + " later.",
          dir, itsMajor, itsMinor, fault, major, minor);
    }
  }
}
