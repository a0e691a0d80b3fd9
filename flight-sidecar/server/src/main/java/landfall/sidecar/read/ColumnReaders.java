package landfall.sidecar.read;

import java.sql.ResultSet;
import java.util.Objects;
import java.util.stream.Stream;
import landfall.sidecar.read.ColumnType.Name;
import landfall.sidecar.read.ValueRules.Quirk;

/** Chooses the fastest reader that is exact for a column's source type, landed type and driver. */
final class ColumnReaders {
  private ColumnReaders() {}

  static ColumnReader[] choose(ResultColumns columns, ResultSet result) {
    if (columns.rules().has(Quirk.PLAIN_GETTERS) || isLooselyTyped(result)) {
      return general(columns);
    }
    return getters(columns)
        .map(getter -> Objects.requireNonNullElseGet(typed(getter), () -> general(getter)))
        .toArray(ColumnReader[]::new);
  }

  static ColumnReader[] general(ResultColumns columns) {
    return getters(columns).map(ColumnReaders::general).toArray(ColumnReader[]::new);
  }

  private static Stream<CellGetter> getters(ResultColumns columns) {
    return columns.columns().stream().map(column -> new CellGetter(column, columns.rules()));
  }

  /** Any SQLite column can hold anything, and getLong would give 1 for 1.5 and 0 for 'abc'. */
  private static boolean isLooselyTyped(ResultSet result) {
    return result.getClass().getName().startsWith("org.sqlite.");
  }

  /** Null where a typed getter would gain nothing, or could round. */
  private static ColumnReader typed(CellGetter getter) {
    SourceKind kind = getter.column().source().kind();
    return switch (getter.column().type().name()) {
      case INT8, INT16, INT32, INT64 ->
          kind == SourceKind.INTEGER ? new IntegerReader.Typed(getter) : null;
      case FLOAT64 -> kind == SourceKind.FLOAT64 ? new FloatReader.Typed(getter) : null;
      case DECIMAL -> kind == SourceKind.DECIMAL ? new DecimalReader.Typed(getter) : null;
      case TEXT -> kind == SourceKind.TEXT ? new TextReader.Typed(getter) : null;
      default -> null;
    };
  }

  private static ColumnReader general(CellGetter getter) {
    Name type = getter.column().type().name();
    return switch (type) {
      case BOOLEAN -> new BooleanReader(getter);
      case INT8, INT16, INT32, INT64 -> new IntegerReader(getter);
      case FLOAT32, FLOAT64 -> new FloatReader(getter);
      case DECIMAL -> new DecimalReader(getter);
      case TEXT -> new TextReader(getter);
      case BINARY -> new TextReader.Binary(getter);
      case DATE, TIME, TIMESTAMP, TIMESTAMPTZ -> new TemporalReader(getter);
    };
  }
}
