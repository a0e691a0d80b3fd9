package landfall.sidecar.driver;

import com.fasterxml.jackson.core.JacksonException;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import landfall.sidecar.failure.Secrets;

/** A whole Infor credential file, as plain JSON: no byte-order mark and no line ends. */
record Ionapi(String tenant, String json) {
  /** The only name that the driver looks for. */
  static final String FILE_NAME = "Infor Compass JDBC Driver.ionapi";

  private static final long MAX_BYTES = 1 << 20;
  private static final List<String> CREDENTIALS = List.of("ci", "cs", "saak", "sask");
  private static final String CURE =
      "Download the credentials of the Compass JDBC Driver's authorized app again, with a service"
          + " account.";

  static Ionapi read(Path file) {
    JsonNode fields = parse(file);
    CREDENTIALS.forEach(field -> Secrets.add(fields.path(field).asText()));
    CREDENTIALS.forEach(field -> require(fields, field, file));
    return new Ionapi(require(fields, "ti", file), fields.toString());
  }

  private static JsonNode parse(Path file) {
    if (!Files.isRegularFile(file)) {
      throw DriverFolder.notReady(
          "the credential file %s is not there. Put it in place, or correct --ionapi.", file);
    }
    try {
      if (Files.size(file) > MAX_BYTES) {
        throw DriverFolder.notReady("%s is over 1 MiB, so it is no .ionapi file. %s", file, CURE);
      }
      return new ObjectMapper()
          .enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS)
          .readTree(Files.readAllBytes(file));
    } catch (JacksonException e) {
      // The parser's message quotes the file.
      int line = e.getLocation() == null ? 1 : e.getLocation().getLineNr();
      throw DriverFolder.notReady(
          "the credential file %s is not whole JSON at line %d; it may be half written. %s",
          file, line, CURE);
    } catch (IOException e) {
      throw DriverFolder.notReady(
          "the credential file %s cannot be read (%s). Check its permissions.", file, e);
    }
  }

  private static String require(JsonNode fields, String field, Path file) {
    String value = fields.path(field).asText("");
    if (value.isBlank()) {
      throw DriverFolder.notReady(
          "the credential file %s is not whole: it has no \"%s\". %s", file, field, CURE);
    }
    return value;
  }

  @Override
  public String toString() {
    return "credentials for " + tenant;
  }
}
