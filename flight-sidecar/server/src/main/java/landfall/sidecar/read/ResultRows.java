package landfall.sidecar.read;

import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import landfall.sidecar.read.ColumnType.Name;
import landfall.sidecar.read.ValueRules.Quirk;

/** The rows of a JDBC result. */
public class ResultRows extends RowSource {
  final ResultSet result;

  private ResultRows(ResultSet result, ResultColumns columns) {
    super(columns, ColumnReaders.choose(columns, result));
    this.result = result;
  }

  public static RowSource of(ResultSet result, ResultColumns columns) {
    return columns.rules().has(Quirk.POSTGRES_WIRE)
        ? new FromPostgres(result, columns)
        : new ResultRows(result, columns);
  }

  @Override
  final boolean next() throws SQLException {
    return result.next();
  }

  @Override
  void read(int column, int row) throws SQLException {
    readers[column].read(result, row);
  }

  /** PostgreSQL's driver gives the server's own bytes, uncopied, which skips its conversions. */
  private static final class FromPostgres extends ResultRows {
    /** Null where the driver must convert. */
    private final PostgresWire[] forms;

    FromPostgres(ResultSet result, ResultColumns columns) {
      super(result, columns);
      forms = columns.columns().stream().map(this::form).toArray(PostgresWire[]::new);
    }

    @Override
    void read(int column, int row) throws SQLException {
      ColumnReader reader = readers[column];
      PostgresWire form = forms[column];
      if (form == null) {
        reader.read(result, row);
        return;
      }
      byte[] wire = result.getBytes(reader.position);
      if (wire == null) {
        reader.putNull(row);
      } else {
        form.put(reader, row, wire, 0, wire.length);
      }
    }

    private PostgresWire form(Column column) {
      if (column.source().kind() == SourceKind.TEXT && column.type().name() == Name.TEXT) {
        return PostgresWire.BYTES;
      }
      return isBinary(column.position()) ? PostgresWire.of(result, column) : null;
    }

    /** The URL can turn binary transfer off, and the driver's classes are in another loader. */
    private boolean isBinary(int position) {
      try {
        ResultSetMetaData metadata = result.getMetaData();
        Object format =
            metadata.getClass().getMethod("getFormat", int.class).invoke(metadata, position);
        return format.equals(1);
      } catch (SQLException | ReflectiveOperationException unknown) {
        return false;
      }
    }
  }
}
