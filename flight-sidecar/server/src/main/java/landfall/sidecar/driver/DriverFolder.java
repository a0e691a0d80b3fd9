package landfall.sidecar.driver;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;
import java.util.zip.ZipFile;
import landfall.proto.v1.Failure;
import landfall.sidecar.failure.CallFailure;

/** What the user has put in place at one moment. Two equal values load the same driver. */
record DriverFolder(Path dir, List<Jar> jars, Ionapi ionapi) {
  record Jar(Path path, long size, FileTime modified) {}

  /** Throws NOT_READY, with the cure, unless everything is present and whole. */
  static DriverFolder inspect(DriverLoader.Settings settings) {
    Path dir = settings.driverDir();
    if (!Files.isDirectory(dir)) {
      throw notReady(
          "the driver folder %s is not there. Put the JDBC driver's jar in it, or correct"
              + " --driver-dir.",
          dir);
    }
    try {
      var jars = new ArrayList<Jar>();
      for (Path jar : endingIn(dir, ".jar")) {
        jars.add(new Jar(jar, Files.size(jar), Files.getLastModifiedTime(jar)));
        requireWhole(jar);
      }
      if (jars.isEmpty()) {
        throw notReady("the driver folder %s holds no jar. Put the JDBC driver's jar in it.", dir);
      }
      Ionapi ionapi = settings.needsIonapi() ? readIonapi(settings) : null;
      return new DriverFolder(dir, jars, ionapi);
    } catch (IOException e) {
      throw notReady("the driver folder %s cannot be read (%s). Check its permissions.", dir, e);
    }
  }

  /** A zip file's index comes last, so one that opens has been copied to its end. */
  static void requireWhole(Path jar) {
    try {
      new ZipFile(jar.toFile()).close();
    } catch (IOException e) {
      throw notReady(
          "%s is not a whole, readable jar (%s). If it is not still being copied, download it"
              + " again.",
          jar, e.getMessage());
    }
  }

  static CallFailure notReady(String format, Object... arguments) {
    return new CallFailure(Failure.FAILURE_NOT_READY, format.formatted(arguments));
  }

  static Ionapi readIonapi(DriverLoader.Settings settings) {
    try {
      return Ionapi.read(findIonapi(settings));
    } catch (IOException e) {
      throw notReady(
          "no .ionapi credential file can be read in %s (%s). Name it with --ionapi.",
          settings.driverDir(), e);
    }
  }

  private static Path findIonapi(DriverLoader.Settings settings) throws IOException {
    if (settings.ionapi() != null) {
      return settings.ionapi();
    }
    Path usual = settings.driverDir().resolve(Ionapi.FILE_NAME);
    List<Path> found = endingIn(settings.driverDir(), ".ionapi");
    if (found.contains(usual)) {
      return usual;
    }
    if (found.size() != 1) {
      throw notReady(
          "the driver needs one .ionapi credential file, and %s holds %d. Name it with --ionapi.",
          settings.driverDir(), found.size());
    }
    return found.get(0);
  }

  private static List<Path> endingIn(Path dir, String suffix) throws IOException {
    try (Stream<Path> files = Files.list(dir)) {
      return files
          .filter(Files::isRegularFile)
          .filter(
              file -> {
                String name = file.getFileName().toString().toLowerCase(Locale.ROOT);
                return name.endsWith(suffix) && !name.startsWith(".");
              })
          .sorted()
          .toList();
    }
  }
}
