package landfall.simulator.jdbc;

import java.sql.Timestamp;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.List;
import org.h2.util.JSR310Utils;
import org.h2.value.Value;

/** The forms in which the real driver might hand over a timestamp, all of which are in UTC. */
final class Times {
  static final List<String> CLASSES =
      List.of("Timestamp", "OffsetDateTime", "ZonedDateTime", "Instant", "LocalDateTime", "String");

  private Times() {}

  static boolean isTimestamp(Value value) {
    return value.getValueType() == Value.TIMESTAMP || value.getValueType() == Value.TIMESTAMP_TZ;
  }

  static Object as(String className, Value value) {
    Instant instant = instant(value, ZoneOffset.UTC);
    return switch (className) {
      case "Timestamp" -> timestamp(value, ZoneId.systemDefault());
      case "OffsetDateTime" -> OffsetDateTime.ofInstant(instant, ZoneOffset.UTC);
      case "ZonedDateTime" -> instant.atZone(ZoneId.of("UTC"));
      case "Instant" -> instant;
      case "LocalDateTime" -> LocalDateTime.ofInstant(instant, ZoneOffset.UTC);
      case "String" -> DateTimeFormatter.ISO_INSTANT.format(instant);
      default -> throw new IllegalArgumentException("a timestamp cannot be read as " + className);
    };
  }

  /** As JDBC has it, a time with no zone is read as a wall clock in the zone given. */
  static Timestamp timestamp(Value value, ZoneId zone) {
    return Timestamp.from(instant(value, zone));
  }

  private static Instant instant(Value value, ZoneId zone) {
    return value.getValueType() == Value.TIMESTAMP_TZ
        ? JSR310Utils.valueToInstant(value, null)
        : JSR310Utils.valueToLocalDateTime(value, null).atZone(zone).toInstant();
  }
}
