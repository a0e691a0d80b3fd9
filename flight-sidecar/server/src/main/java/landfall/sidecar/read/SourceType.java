package landfall.sidecar.read;

import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Types;
import java.util.Locale;
import landfall.sidecar.read.ColumnType.Name;
import landfall.sidecar.read.ValueRules.Quirk;

/**
 * A column's type at the source, worked out from metadata and never from rows.
 *
 * @param name the driver's name for it, or empty
 * @param unsigned only ever true of integers
 */
public record SourceType(
    SourceKind kind, int jdbcType, String name, int precision, int scale, boolean unsigned) {

  /** What Compass stores numbers as, and the choice for any decimal of unknown precision. */
  private static final ColumnType UNSIZED_DECIMAL = ColumnType.decimal(38, 15);

  static SourceType of(ResultSetMetaData metadata, int position, ValueRules rules)
      throws SQLException {
    int jdbcType = metadata.getColumnType(position);
    String name = optional(() -> metadata.getColumnTypeName(position), "");
    int precision = optional(() -> metadata.getPrecision(position), 0);
    int scale = optional(() -> metadata.getScale(position), 0);
    SourceKind kind = kind(jdbcType, name.toLowerCase(Locale.ROOT), precision, rules);
    if (kind == SourceKind.DECIMAL && scale > precision && scale >> 10 == 1) {
      // PostgreSQL's driver, in any dialect, reports a negative scale as its 11 stored bits. It
      // also pads each value with that many zeros.
      scale -= 1 << 11;
    }
    boolean unsigned =
        kind == SourceKind.INTEGER
            && rules.has(Quirk.UNSIGNED_INTEGERS)
            && !optional(() -> metadata.isSigned(position), true);
    SourceType type = new SourceType(kind, jdbcType, name, precision, scale, unsigned);
    return unsigned && type.integerBits() == 64
        ? new SourceType(SourceKind.DECIMAL, jdbcType, name, 20, 0, true)
        : type;
  }

  /** The type it lands as unless told otherwise. */
  ColumnType landsAs() {
    return switch (kind) {
      case BOOLEAN -> ColumnType.of(Name.BOOLEAN);
      case INTEGER -> integer(integerBits() + (unsigned ? 1 : 0));
      case YEAR -> ColumnType.of(Name.INT16);
      case DECIMAL -> decimal();
      case FLOAT32 -> ColumnType.of(Name.FLOAT32);
      case FLOAT64 -> ColumnType.of(Name.FLOAT64);
      case BINARY -> ColumnType.of(Name.BINARY);
      case DATE -> ColumnType.of(Name.DATE);
      case TIME -> ColumnType.of(Name.TIME);
      case TIMESTAMP -> ColumnType.of(Name.TIMESTAMP);
      case INSTANT -> ColumnType.of(Name.TIMESTAMPTZ);
      case TEXT, CLOB, BITS, ARRAY, OTHER -> ColumnType.of(Name.TEXT);
    };
  }

  @Override
  public String toString() {
    String shown = name.isEmpty() ? "JDBC type " + jdbcType : name;
    if (precision <= 0 || precision == Integer.MAX_VALUE || unsigned || shown.contains("(")) {
      return shown;
    }
    return switch (kind) {
      case DECIMAL -> shown + "(" + precision + "," + scale + ")";
      case TEXT, BITS -> shown + "(" + precision + ")";
      default -> shown;
    };
  }

  private static SourceKind kind(int jdbcType, String name, int precision, ValueRules rules) {
    // Drivers report these under a JDBC type that would lose part of the value.
    return switch (name) {
      case "timetz", "uuid", "decfloat" -> SourceKind.OTHER;
      case "timestamptz",
          "datetimeoffset",
          "timestamp with time zone",
          "timestamp with local time zone" ->
          SourceKind.INSTANT;
      case "money" -> jdbcType == Types.DOUBLE ? SourceKind.OTHER : kind(jdbcType, rules);
      case "timestamp" -> rules.has(Quirk.UTC_SESSION) ? SourceKind.INSTANT : kind(jdbcType, rules);
      case "year" -> SourceKind.YEAR;
      case "bit" -> {
        if (rules.has(Quirk.POSTGRES_WIRE)) {
          yield SourceKind.OTHER;
        }
        yield precision > 1 ? SourceKind.BITS : SourceKind.BOOLEAN;
      }
      default -> kind(jdbcType, rules);
    };
  }

  private static SourceKind kind(int jdbcType, ValueRules rules) {
    return switch (jdbcType) {
      case Types.BIT, Types.BOOLEAN -> SourceKind.BOOLEAN;
      case Types.TINYINT, Types.SMALLINT, Types.INTEGER, Types.BIGINT -> SourceKind.INTEGER;
      case Types.NUMERIC, Types.DECIMAL -> SourceKind.DECIMAL;
      case Types.REAL -> SourceKind.FLOAT32;
      case Types.FLOAT, Types.DOUBLE -> SourceKind.FLOAT64;
      case Types.CHAR,
          Types.VARCHAR,
          Types.LONGVARCHAR,
          Types.NCHAR,
          Types.NVARCHAR,
          Types.LONGNVARCHAR ->
          SourceKind.TEXT;
      case Types.CLOB, Types.NCLOB -> SourceKind.CLOB;
      case Types.BINARY, Types.VARBINARY, Types.LONGVARBINARY, Types.BLOB -> SourceKind.BINARY;
      case Types.DATE -> SourceKind.DATE;
      case Types.TIME -> SourceKind.TIME;
      case Types.TIMESTAMP ->
          rules.has(Quirk.UTC_TIMESTAMPS) ? SourceKind.INSTANT : SourceKind.TIMESTAMP;
      case Types.TIMESTAMP_WITH_TIMEZONE -> SourceKind.INSTANT;
      case Types.ARRAY, Types.STRUCT ->
          rules.has(Quirk.FAITHFUL_STRINGS) ? SourceKind.OTHER : SourceKind.ARRAY;
      default -> SourceKind.OTHER;
    };
  }

  private int integerBits() {
    // Some drivers have already widened an unsigned column's JDBC type, but not its name.
    return switch (name.toLowerCase(Locale.ROOT)) {
      case "tinyint unsigned" -> 8;
      case "smallint unsigned" -> 16;
      case "mediumint unsigned" -> 24;
      case "int unsigned", "integer unsigned" -> 32;
      default ->
          switch (jdbcType) {
            case Types.TINYINT -> 8;
            case Types.SMALLINT -> 16;
            case Types.INTEGER -> 32;
            default -> 64;
          };
    };
  }

  private static ColumnType integer(int bits) {
    if (bits <= 16) {
      return ColumnType.of(bits <= 8 ? Name.INT8 : Name.INT16);
    }
    return ColumnType.of(bits <= 32 ? Name.INT32 : Name.INT64);
  }

  private ColumnType decimal() {
    if (precision <= 0) {
      return UNSIZED_DECIMAL;
    }
    long digits = scale < 0 ? (long) precision - scale : Math.max(precision, scale);
    return digits > ColumnType.MAX_PRECISION
        ? ColumnType.of(Name.TEXT)
        : ColumnType.decimal((int) digits, Math.max(scale, 0));
  }

  private interface Detail<T> {
    T get() throws SQLException;
  }

  /** A driver may refuse any detail but the JDBC type. */
  private static <T> T optional(Detail<T> detail, T unknown) throws SQLException {
    try {
      T value = detail.get();
      return value == null ? unknown : value;
    } catch (SQLException | RuntimeException refused) {
      ConversionException.rethrowUnlessAboutTheValue(refused);
      return unknown;
    }
  }
}
