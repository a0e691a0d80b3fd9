package landfall.sidecar.dialect.postgres;

import java.nio.charset.StandardCharsets;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLNonTransientConnectionException;
import java.util.Arrays;
import java.util.Optional;
import landfall.sidecar.arrow.ColumnReader;
import landfall.sidecar.arrow.RowSource;
import landfall.sidecar.columns.ResultColumns;

/**
 * The rows of PostgreSQL's binary COPY. The server never waits to be asked for more. The rows that
 * have arrived are decoded where they lie, a column at a time, which spares a jump for each cell.
 */
final class CopiedRows extends RowSource {
  /** The signature, no flags and no extension. */
  private static final byte[] HEADER =
      "PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0".getBytes(StandardCharsets.ISO_8859_1);

  private static final int TRAILER = -1;
  private static final int NULL = -1;
  private static final String PROTOCOL_VIOLATION = "08P01";

  interface Copy {
    Messages start() throws SQLException;
  }

  /** What the server sends. A row is never cut in two. */
  interface Messages {
    /** Gives one or more messages, up to {@code most}. False after the last. */
    boolean next(Arrived arrived, int most) throws SQLException;

    /** The server's own count, once the last message has been read. */
    long rowsSent() throws SQLException;
  }

  /** Messages that lie in one array, until the next are asked for. */
  static final class Arrived {
    static final int MOST = 512;

    final int[] starts = new int[MOST];
    final int[] ends = new int[MOST];
    byte[] bytes;
    int count;
  }

  private final Messages messages;
  private final PostgresWire[] forms;
  private final Arrived arrived = new Arrived();
  private boolean headed;
  private boolean trailed;
  private long rows;

  private CopiedRows(Messages messages, ResultColumns columns, PostgresWire[] forms) {
    super(columns);
    this.messages = messages;
    this.forms = forms;
  }

  /** Starts the COPY, unless the result that describes it has a column that needs the driver. */
  static Optional<RowSource> open(ResultSet described, ResultColumns columns, Copy copy)
      throws SQLException {
    PostgresWire[] forms =
        columns.columns().stream()
            .map(column -> PostgresWire.of(described, column))
            .toArray(PostgresWire[]::new);
    return Arrays.asList(forms).contains(null)
        ? Optional.empty()
        : Optional.of(new CopiedRows(copy.start(), columns, forms));
  }

  @Override
  protected int next(int most) throws SQLException {
    if (!trailed) {
      receive(Math.min(most, Arrived.MOST));
      if (arrived.count > 0) {
        rows += arrived.count;
        return arrived.count;
      }
    }
    require(!messages.next(arrived, 1) && messages.rowsSent() == rows, "lost count of its rows");
    return 0;
  }

  /** Leaves only rows in {@link #arrived}, each starting at its first cell. */
  private void receive(int most) throws SQLException {
    require(messages.next(arrived, headed ? most : 1), "ended early");
    byte[] wire = arrived.bytes;
    int[] starts = arrived.starts;
    if (!headed) {
      headed = true;
      int start = starts[0];
      starts[0] = Math.min(start + HEADER.length, arrived.ends[0]);
      require(
          Arrays.equals(wire, start, starts[0], HEADER, 0, HEADER.length), "has an unknown header");
      if (starts[0] == arrived.ends[0]) {
        receive(most);
        return;
      }
    }
    if (PostgresWire.shortAt(wire, starts[arrived.count - 1]) == TRAILER) {
      trailed = true;
      arrived.count--;
    }
    for (int index = 0; index < arrived.count; index++) {
      require(
          PostgresWire.shortAt(wire, starts[index]) == forms.length,
          "has other columns than its query");
      starts[index] += Short.BYTES;
    }
  }

  @Override
  protected void read(int row, Refusals refusals) throws SQLException {
    for (int column = 0; column < forms.length; column++) {
      readColumn(column, row, refusals);
    }
    int count = arrived.count;
    require(
        Arrays.equals(arrived.starts, 0, count, arrived.ends, 0, count),
        "has a row that is not as long as its cells");
  }

  /** Each row's start moves on past its cell. */
  private void readColumn(int column, int row, Refusals refusals) throws SQLException {
    ColumnReader reader = readers[column];
    PostgresWire form = forms[column];
    byte[] wire = arrived.bytes;
    int[] starts = arrived.starts;
    int count = arrived.count;
    for (int index = 0; index < count; index++) {
      int length = PostgresWire.intAt(wire, starts[index]);
      int value = starts[index] + Integer.BYTES;
      if (length == NULL) {
        starts[index] = value;
        reader.putNull(row + index);
        continue;
      }
      starts[index] = value + length;
      try {
        form.put(reader, row + index, wire, value, length);
      } catch (RuntimeException failure) {
        refusals.add(column, row + index, failure);
      }
    }
  }

  private static void require(boolean holds, String otherwise) throws SQLException {
    if (!holds) {
      throw new SQLNonTransientConnectionException(
          "the server's COPY " + otherwise + "; set --fetch-size to read without COPY",
          PROTOCOL_VIOLATION);
    }
  }
}
