package landfall.sidecar.read;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import landfall.sidecar.read.ColumnType.Name;

/**
 * Readers that decode PostgreSQL's own bytes, which its driver's {@code getBytes} returns uncopied.
 * Each leaves rare values, and every misfit, to the reader that it extends.
 */
final class PostgresReaders {
  private static final VarHandle SHORTS = bigEndian(short[].class);
  private static final VarHandle INTS = bigEndian(int[].class);
  private static final VarHandle LONGS = bigEndian(long[].class);

  /** PostgreSQL counts from 2000-01-01. */
  private static final long EPOCH_DAY = 10_957;

  private PostgresReaders() {}

  /** Null if the column has no shortcut. */
  static ColumnReader choose(CellGetter getter, ResultSet result) {
    Column column = getter.column();
    SourceKind kind = column.source().kind();
    Name type = column.type().name();
    if (kind == SourceKind.TEXT && type == Name.TEXT) {
      return new Text(getter);
    }
    if (!isBinary(result, column.position())) {
      return null;
    }
    return switch (type) {
      case DECIMAL -> kind == SourceKind.DECIMAL ? new Numeric(getter) : null;
      case DATE -> kind == SourceKind.DATE ? new Date(getter) : null;
      case TIMESTAMP, TIMESTAMPTZ ->
          kind == SourceKind.TIMESTAMP || kind == SourceKind.INSTANT ? new Timestamp(getter) : null;
      default -> null;
    };
  }

  /** The URL can turn binary transfer off, and the driver's classes are in another loader. */
  private static boolean isBinary(ResultSet result, int position) {
    try {
      ResultSetMetaData metadata = result.getMetaData();
      Object format =
          metadata.getClass().getMethod("getFormat", int.class).invoke(metadata, position);
      return format.equals(1);
    } catch (SQLException | ReflectiveOperationException unknown) {
      return false;
    }
  }

  private static VarHandle bigEndian(Class<?> arrayClass) {
    return MethodHandles.byteArrayViewVarHandle(arrayClass, ByteOrder.BIG_ENDIAN);
  }

  /** The driver insists on UTF-8, and the server has checked it. */
  private static final class Text extends TextReader {
    Text(CellGetter getter) {
      super(getter);
    }

    @Override
    void read(ResultSet result, int row) throws SQLException {
      byte[] utf8 = result.getBytes(position);
      if (utf8 == null) {
        putNull(row);
      } else {
        putBytes(row, utf8);
      }
    }
  }

  /** Four shorts (digit count, weight, sign, display scale), then digits in base 10,000. */
  private static final class Numeric extends DecimalReader {
    private static final int HEADER_BYTES = 8;
    private static final int MAX_QUICK_DIGITS = 4;
    private static final int NEGATIVE = 0x4000;

    Numeric(CellGetter getter) {
      super(getter);
    }

    @Override
    void read(ResultSet result, int row) throws SQLException {
      byte[] wire = result.getBytes(position);
      if (wire == null) {
        putNull(row);
      } else if (!tryDecode(row, wire)) {
        super.read(result, row);
      }
    }

    private boolean tryDecode(int row, byte[] wire) {
      int count = (wire.length - HEADER_BYTES) / 2;
      int sign = (short) SHORTS.get(wire, 4);
      if (count > MAX_QUICK_DIGITS || (sign & ~NEGATIVE) != 0) {
        return false;
      }
      if (count == 0) {
        putBlank(row);
        return true;
      }
      long digits = 0;
      for (int at = HEADER_BYTES; at < wire.length; at += 2) {
        digits = digits * 10_000 + (short) SHORTS.get(wire, at);
      }
      int weight = (short) SHORTS.get(wire, 2);
      return tryPut(row, sign == 0 ? digits : -digits, 4 * (weight - count + 1));
    }
  }

  private static final class Date extends TemporalReader {
    Date(CellGetter getter) {
      super(getter);
    }

    @Override
    void read(ResultSet result, int row) throws SQLException {
      byte[] wire = result.getBytes(position);
      if (wire == null) {
        putNull(row);
        return;
      }
      long day = (int) INTS.get(wire, 0) + EPOCH_DAY;
      if (day >= FIRST_SECOND / DAY_SECONDS && day < END_SECOND / DAY_SECONDS) {
        putSlot(row, day);
      } else {
        super.read(result, row);
      }
    }
  }

  private static final class Timestamp extends TemporalReader {
    private static final long EPOCH_MICROS = EPOCH_DAY * DAY_SECONDS * SECOND_MICROS;
    private static final long FIRST = FIRST_SECOND * SECOND_MICROS - EPOCH_MICROS;
    private static final long END = END_SECOND * SECOND_MICROS - EPOCH_MICROS;

    Timestamp(CellGetter getter) {
      super(getter);
    }

    @Override
    void read(ResultSet result, int row) throws SQLException {
      byte[] wire = result.getBytes(position);
      if (wire == null) {
        putNull(row);
        return;
      }
      long micros = (long) LONGS.get(wire, 0);
      if (micros >= FIRST && micros < END) {
        putSlot(row, micros + EPOCH_MICROS);
      } else {
        super.read(result, row);
      }
    }
  }
}
