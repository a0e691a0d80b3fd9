package landfall.sidecar.arrow;

import java.sql.SQLException;
import landfall.sidecar.columns.ResultColumns;
import landfall.sidecar.columns.ValueRules;
import org.apache.arrow.vector.types.pojo.Schema;

/** The rows that the Arrow path steps through, with a reader for each column that lands. */
public abstract class RowSource {
  protected final ColumnReader[] readers;
  final Schema schema;
  final ValueRules rules;

  protected RowSource(ResultColumns columns) {
    this.readers = ColumnReaders.choose(columns);
    this.schema = columns.schema();
    this.rules = columns.rules();
  }

  /** Takes a cell that could not be written, and either settles it or throws. */
  public interface Refusals {
    void add(int column, int row, Exception failure) throws SQLException;
  }

  /** Moves on by as many rows as are at hand, up to {@code most}. Zero means that none is left. */
  protected abstract int next(int most) throws SQLException;

  /** Writes those rows into the batch, from {@code row} on. */
  protected abstract void read(int row, Refusals refusals) throws SQLException;
}
