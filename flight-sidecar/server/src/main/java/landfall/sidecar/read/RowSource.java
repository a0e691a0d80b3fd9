package landfall.sidecar.read;

import java.sql.SQLException;
import org.apache.arrow.vector.types.pojo.Schema;

/** The rows that the Arrow path steps through, with a reader for each column that lands. */
public abstract class RowSource {
  final Schema schema;
  final ColumnReader[] readers;

  RowSource(ResultColumns columns, ColumnReader[] readers) {
    this.schema = columns.schema();
    this.readers = readers;
  }

  abstract boolean next() throws SQLException;

  /** Writes one cell of the current row into a row of the batch. Each is asked for, in order. */
  abstract void read(int column, int row) throws SQLException;
}
