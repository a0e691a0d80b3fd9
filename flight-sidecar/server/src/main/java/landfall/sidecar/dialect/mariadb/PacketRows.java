package landfall.sidecar.dialect.mariadb;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLNonTransientConnectionException;
import java.util.Arrays;
import java.util.Optional;
import landfall.sidecar.arrow.ColumnReader;
import landfall.sidecar.arrow.RowSource;
import landfall.sidecar.columns.Column;
import landfall.sidecar.columns.ResultColumns;
import landfall.sidecar.dialect.Internals;

/**
 * The rows that MariaDB's driver has fetched, decoded from their packets a column at a time. Its
 * getters copy every cell, so they read only the values that are not plain.
 */
final class PacketRows extends RowSource {
  private static final String PROTOCOL_VIOLATION = "08P01";

  /** The rows of one step stay in the processor's cache. */
  private static final int MOST_ROWS = 512;

  private static final int MOST_BYTES = 128 << 10;

  /** A packet's first byte is zero, and the first two bits of its map of NULLs are unused. */
  private static final int FIRST_NULL_BIT = Byte.SIZE + 2;

  /** This and the next two say that the length follows, in 2, 3 or 8 bytes. */
  private static final int LONG_LENGTH = 0xFC;

  private final ResultSet result;
  private final Field fetched;
  private final Field fetchedCount;
  private final Field current;
  private final Method show;

  /** These have an entry for each column of the result. */
  private final int[] widths;

  private final MariaDbWire[] forms;
  private final int[] readerIndexes;

  private final byte[][] packets = new byte[MOST_ROWS][];
  private final int[] starts = new int[MOST_ROWS];
  private int count;

  /** Empty for another driver, one that is built otherwise, or the text protocol. */
  static Optional<RowSource> of(ResultSet result, ResultColumns columns) {
    try {
      String decoder = Internals.value(result, "rowDecoder").getClass().getSimpleName();
      long positions = columns.columns().stream().map(Column::position).distinct().count();
      return decoder.equals("BinaryRowDecoder") && positions == columns.columns().size()
          ? Optional.of(new PacketRows(result, columns))
          : Optional.empty();
    } catch (ReflectiveOperationException | ClassCastException unknown) {
      return Optional.empty();
    }
  }

  private PacketRows(ResultSet result, ResultColumns columns) throws ReflectiveOperationException {
    super(columns);
    this.result = result;
    fetched = Internals.field(result, "data");
    fetchedCount = Internals.field(result, "dataSize");
    current = Internals.field(result, "rowPointer");
    show = result.getClass().getMethod("setRow", byte[].class);
    Object[] described = (Object[]) Internals.value(result, "metadataList");
    var types = new MariaDbWire.Type[described.length];
    for (int index = 0; index < types.length; index++) {
      types[index] = MariaDbWire.Type.of(described[index]);
    }
    widths = Arrays.stream(types).mapToInt(MariaDbWire.Type::width).toArray();
    forms = new MariaDbWire[types.length];
    readerIndexes = new int[types.length];
    for (int index = 0; index < readers.length; index++) {
      int place = readers[index].position - 1;
      forms[place] = MariaDbWire.of(types[place], columns.columns().get(index));
      readerIndexes[place] = index;
    }
  }

  @Override
  protected int next(int most) throws SQLException {
    Arrays.fill(packets, 0, count, null);
    count = 0;
    if (!result.next()) {
      return 0;
    }
    try {
      byte[][] all = (byte[][]) fetched.get(result);
      int first = current.getInt(result);
      int atHand = Math.min(Math.min(most, MOST_ROWS), fetchedCount.getInt(result) - first);
      for (long bytes = 0; count < atHand && bytes < MOST_BYTES; count++) {
        packets[count] = all[first + count];
        bytes += packets[count].length;
      }
      current.setInt(result, first + count - 1);
    } catch (IllegalAccessException e) {
      throw new IllegalStateException(e);
    }
    return count;
  }

  @Override
  protected void read(int row, Refusals refusals) throws SQLException {
    Arrays.fill(starts, 0, count, (FIRST_NULL_BIT + widths.length + 7) / 8);
    for (int place = 0; place < widths.length; place++) {
      readColumn(place, row, refusals);
    }
    for (int index = 0; index < count; index++) {
      if (starts[index] != packets[index].length) {
        throw new SQLNonTransientConnectionException(
            "the server sent a row that is not as long as its cells; use --path rows",
            PROTOCOL_VIOLATION);
      }
    }
  }

  /** Each row's start moves on past its cell, also in a column that does not land. */
  private void readColumn(int place, int row, Refusals refusals) throws SQLException {
    MariaDbWire form = forms[place];
    ColumnReader reader = form == null ? null : readers[readerIndexes[place]];
    int width = widths[place];
    int nullBit = FIRST_NULL_BIT + place;
    for (int index = 0; index < count; index++) {
      byte[] packet = packets[index];
      if ((packet[nullBit >> 3] >> (nullBit & 7) & 1) != 0) {
        if (reader != null) {
          reader.putNull(row + index);
        }
        continue;
      }
      int at = starts[index];
      int length = width > 0 ? width : packet[at++] & 0xFF;
      if (length >= LONG_LENGTH) {
        int bytes = length == LONG_LENGTH ? 2 : length == LONG_LENGTH + 1 ? 3 : 8;
        length = (int) MariaDbWire.unsigned(packet, at, bytes);
        at += bytes;
      }
      starts[index] = at + length;
      try {
        if (reader != null && !form.tryPut(reader, row + index, packet, at, length)) {
          readByDriver(reader, row + index, packet);
        }
      } catch (SQLException | RuntimeException failure) {
        refusals.add(readerIndexes[place], row + index, failure);
      }
    }
  }

  private void readByDriver(ColumnReader reader, int row, byte[] packet) throws SQLException {
    try {
      show.invoke(result, (Object) packet);
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException(e);
    }
    reader.read(result, row);
  }
}
