package landfall.sidecar.doctor;

import static java.nio.charset.StandardCharsets.UTF_8;
import static landfall.sidecar.doctor.Findings.or;
import static landfall.sidecar.doctor.Findings.worksIf;

import java.math.BigDecimal;
import java.sql.JDBCType;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Types;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;
import landfall.proto.v1.ProbedType;

/**
 * What a result says of its columns and gives for their cells, by JDBC type. The driver's names for
 * types are left out, since users name types too.
 */
final class ColumnSurvey {
  private static final int MOST_OF_A_KIND = 8;
  private static final int LONGEST_LAYOUT = 48;
  private static final Set<Integer> TIMES =
      Set.of(
          Types.DATE,
          Types.TIME,
          Types.TIME_WITH_TIMEZONE,
          Types.TIMESTAMP,
          Types.TIMESTAMP_WITH_TIMEZONE);

  private static final class Seen {
    final Set<String> sizes = new TreeSet<>();
    final Set<String> classes = new TreeSet<>();
    int columns;
  }

  private final ResultSet result;
  private final ResultSetMetaData metadata;
  private final Findings findings;
  private final int[] typeAt;
  private final Map<Integer, Seen> byType = new TreeMap<>();

  ColumnSurvey(ResultSet result, Findings findings) throws SQLException {
    this.result = result;
    this.metadata = result.getMetaData();
    this.findings = findings;
    this.typeAt = new int[metadata.getColumnCount() + 1];
    for (int position = 1; position < typeAt.length; position++) {
      int column = position;
      typeAt[column] = metadata.getColumnType(column);
      Seen seen = byType.computeIfAbsent(typeAt[column], type -> new Seen());
      seen.columns++;
      seen.sizes.add(
          number(() -> metadata.getPrecision(column))
              + ","
              + number(() -> metadata.getScale(column)));
    }
  }

  void lookAtRow() {
    for (int column = 1; column < typeAt.length; column++) {
      Set<String> classes = byType.get(typeAt[column]).classes;
      try {
        Object value = result.getObject(column);
        if (value == null) {
          findings.attempt("wasNull", () -> worksIf(result.wasNull()));
        } else {
          classes.add(describe(value, typeAt[column]));
          tryTypedGetters(column, value);
        }
      } catch (SQLException | RuntimeException | LinkageError e) {
        classes.add("throws " + e.getClass().getName());
      }
    }
  }

  /** The mark that every label starts and ends with, or nothing. */
  String labelQuote() {
    List<String> labels =
        IntStream.range(1, typeAt.length)
            .mapToObj(column -> or(() -> metadata.getColumnLabel(column), ""))
            .toList();
    for (String mark : List.of("\"", "'", "`")) {
      if (!labels.isEmpty()
          && labels.stream().allMatch(label -> label.startsWith(mark) && label.endsWith(mark))) {
        return mark;
      }
    }
    return "";
  }

  List<ProbedType> types() {
    return byType.entrySet().stream()
        .map(
            entry ->
                ProbedType.newBuilder()
                    .setJdbcType(
                        or(() -> JDBCType.valueOf(entry.getKey()).getName(), "" + entry.getKey()))
                    .setColumns(entry.getValue().columns)
                    .addAllSizes(few(entry.getValue().sizes))
                    .addAllClasses(few(entry.getValue().classes))
                    .build())
        .toList();
  }

  /** Each getter is held against what getObject gave. */
  private void tryTypedGetters(int column, Object value) {
    switch (typeAt[column]) {
      case Types.VARCHAR, Types.NVARCHAR, Types.LONGVARCHAR -> {
        byte[] expected = value.toString().getBytes(UTF_8);
        findings.attempt(
            "getBytes on text", () -> worksIf(Arrays.equals(result.getBytes(column), expected)));
      }
      case Types.DECIMAL, Types.NUMERIC -> {
        BigDecimal expected = or(() -> new BigDecimal(value.toString()), null);
        if (expected != null) {
          findings.attempt(
              "getBigDecimal",
              () -> worksIf(expected.compareTo(result.getBigDecimal(column)) == 0));
        }
      }
      case Types.SMALLINT, Types.INTEGER, Types.BIGINT ->
          findings.attempt(
              "getLong", () -> worksIf(value.toString().equals("" + result.getLong(column))));
      case Types.TIMESTAMP, Types.TIMESTAMP_WITH_TIMEZONE -> {
        findings.attempt("getTimestamp", () -> worksIf(result.getTimestamp(column) != null));
        findings.attempt("getObject(i, Class)", () -> worksIf(javaTime(column) != null));
      }
      default -> {}
    }
  }

  /** Drivers differ in which of the two they allow for a plain TIMESTAMP. */
  private Object javaTime(int column) throws SQLException {
    Object zoned = or(() -> result.getObject(column, OffsetDateTime.class), null);
    return zoned != null ? zoned : result.getObject(column, LocalDateTime.class);
  }

  private static String describe(Object value, int type) {
    String name = value.getClass().getTypeName();
    if (value instanceof String text && TIMES.contains(type)) {
      String layout = text.replaceAll("\\d", "9").replaceAll("[^9TZ :.,+/-]", "a");
      return name + " like " + layout.substring(0, Math.min(layout.length(), LONGEST_LAYOUT));
    }
    return name;
  }

  private static String number(Callable<Integer> detail) {
    return or(() -> detail.call().toString(), "?");
  }

  private static List<String> few(Set<String> all) {
    return all.stream().limit(MOST_OF_A_KIND).toList();
  }
}
