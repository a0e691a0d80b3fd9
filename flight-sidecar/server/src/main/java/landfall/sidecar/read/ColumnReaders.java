package landfall.sidecar.read;

import java.sql.ResultSet;
import landfall.sidecar.read.ColumnType.Name;
import landfall.sidecar.read.ValueRules.Quirk;

/** Chooses the fastest reader that is exact for a column's source type, landed type and driver. */
final class ColumnReaders {
  private ColumnReaders() {}

  static ColumnReader choose(Column column, ValueRules rules, ResultSet result) {
    CellGetter getter = new CellGetter(column, rules);
    ColumnReader reader =
        rules.has(Quirk.POSTGRES_WIRE) ? PostgresReaders.choose(getter, result) : null;
    if (reader == null && !rules.has(Quirk.PLAIN_GETTERS) && !isLooselyTyped(result)) {
      reader = typed(getter);
    }
    return reader == null ? general(getter) : reader;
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
