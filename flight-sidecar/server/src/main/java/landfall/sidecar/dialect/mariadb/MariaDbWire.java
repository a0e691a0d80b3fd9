package landfall.sidecar.dialect.mariadb;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.time.LocalDate;
import java.util.Set;
import landfall.sidecar.arrow.ColumnReader;
import landfall.sidecar.arrow.DecimalReader;
import landfall.sidecar.arrow.FloatReader;
import landfall.sidecar.arrow.IntegerReader;
import landfall.sidecar.arrow.TemporalReader;
import landfall.sidecar.arrow.TextReader;
import landfall.sidecar.columns.Column;
import landfall.sidecar.columns.ColumnType.Name;
import landfall.sidecar.columns.Getter;
import landfall.sidecar.columns.SourceKind;
import landfall.sidecar.columns.UncheckedText;

/** The binary protocol's forms of plain values, each decoded straight into a batch. */
enum MariaDbWire {
  SIGNED,
  UNSIGNED,
  DOUBLE,
  DIGITS,
  TEXT,
  /** The number YYYYMMDD, which {@link MariaDbColumns} selects in place of a date. */
  DATE,
  /** The driver's getters read it. */
  OTHER;

  private static final VarHandle INTS = littleEndian(int[].class);
  private static final VarHandle LONGS = littleEndian(long[].class);
  private static final Set<Name> INTEGERS = Set.of(Name.INT8, Name.INT16, Name.INT32, Name.INT64);

  /** A column's type, by the protocol's code for it. */
  record Type(int code, boolean signed) {
    static Type of(Object described) throws ReflectiveOperationException {
      Object type = ask(described, "getType");
      return new Type((int) ask(type, "get"), (boolean) ask(described, "isSigned"));
    }

    private static Object ask(Object of, String name) throws ReflectiveOperationException {
      return of.getClass().getMethod(name).invoke(of);
    }

    /** Zero if each value starts with its length. */
    int width() {
      return switch (code) {
        case 1 -> 1; // TINYINT
        case 2, 13 -> 2; // SMALLINT and YEAR
        case 3, 9, 4 -> 4; // INT, MEDIUMINT and FLOAT
        case 8, 5 -> 8; // BIGINT and DOUBLE
        default -> 0;
      };
    }
  }

  static MariaDbWire of(Type type, Column column) {
    Getter getter = column.source().getter();
    SourceKind kind = column.source().kind();
    Name lands = column.type().name();
    return switch (type.code()) {
      case 1, 2, 3, 8, 9 -> {
        if (getter == MariaDbColumns.DATE_GETTER && lands == Name.DATE) {
          yield DATE;
        }
        boolean whole = getter == null && kind == SourceKind.INTEGER && INTEGERS.contains(lands);
        yield !whole ? OTHER : type.signed() ? SIGNED : UNSIGNED;
      }
      case 5 -> getter == null && lands == Name.FLOAT64 ? DOUBLE : OTHER;
      case 246 -> getter == null && lands == Name.DECIMAL ? DIGITS : OTHER;
      // VARCHAR, the four sizes of TEXT, and two more codes for VARCHAR and CHAR
      case 15, 249, 250, 251, 252, 253, 254 ->
          getter == UncheckedText.GETTER && lands == Name.TEXT ? TEXT : OTHER;
      default -> OTHER;
    };
  }

  /** The value is {@code length} bytes of {@code wire}. False leaves it to the driver's getters. */
  boolean tryPut(ColumnReader to, int row, byte[] wire, int at, int length) {
    return switch (this) {
      case SIGNED -> {
        int unused = Long.SIZE - Byte.SIZE * length;
        ((IntegerReader) to).putLong(row, unsigned(wire, at, length) << unused >> unused);
        yield true;
      }
      case UNSIGNED -> {
        long value = unsigned(wire, at, length);
        if (value >= 0) {
          ((IntegerReader) to).putLong(row, value);
        }
        yield value >= 0;
      }
      case DOUBLE -> {
        ((FloatReader) to).putDouble(row, Double.longBitsToDouble(unsigned(wire, at, length)));
        yield true;
      }
      case DIGITS -> ((DecimalReader) to).tryPutDigits(row, wire, at, length);
      case TEXT -> ((TextReader) to).tryPutAscii(row, wire, at, length);
      case DATE -> {
        LocalDate date = MariaDbColumns.dateOf((int) unsigned(wire, at, length));
        if (date != null) {
          ((TemporalReader) to).putSlot(row, date.toEpochDay());
        }
        yield date != null;
      }
      case OTHER -> false;
    };
  }

  static long unsigned(byte[] wire, int at, int length) {
    if (length == Long.BYTES) {
      return (long) LONGS.get(wire, at);
    }
    if (length == Integer.BYTES) {
      return Integer.toUnsignedLong((int) INTS.get(wire, at));
    }
    long value = 0;
    for (int index = length - 1; index >= 0; index--) {
      value = value << Byte.SIZE | wire[at + index] & 0xFF;
    }
    return value;
  }

  private static VarHandle littleEndian(Class<?> arrayClass) {
    return MethodHandles.byteArrayViewVarHandle(arrayClass, ByteOrder.LITTLE_ENDIAN);
  }
}
