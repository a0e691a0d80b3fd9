package landfall.sidecar.arrow;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.RoundingMode;
import java.nio.charset.StandardCharsets;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.stream.LongStream;
import landfall.sidecar.columns.ValueRules.Quirk;
import org.apache.arrow.memory.util.MemoryUtil;

/** Lands decimal(P,S), from any number that needs no rounding. */
public class DecimalReader extends ColumnReader {
  /** A long holds every number of this many digits. */
  private static final int LONG_DIGITS = 18;

  private static final long[] TENS =
      LongStream.iterate(1, ten -> ten * 10).limit(LONG_DIGITS + 1).toArray();

  private final int precision;
  private final int scale;

  DecimalReader(CellGetter getter) {
    super(getter, 128);
    this.precision = column.type().precision();
    this.scale = column.type().scale();
  }

  static DecimalReader typed(CellGetter getter) {
    return getter.has(Quirk.DECIMALS_AS_DIGITS) ? new FromDigits(getter) : new Typed(getter);
  }

  /** Spares the driver a BigDecimal for each plain number that a long holds. */
  private static final class FromDigits extends Typed {
    FromDigits(CellGetter getter) {
      super(getter);
    }

    @Override
    public void read(ResultSet result, int row) throws SQLException {
      String text = result.getString(position);
      byte[] digits = text == null ? null : text.getBytes(StandardCharsets.ISO_8859_1);
      if (digits == null || !tryPutDigits(row, digits, 0, digits.length)) {
        super.read(result, row);
      }
    }
  }

  private static class Typed extends DecimalReader {
    Typed(CellGetter getter) {
      super(getter);
    }

    @Override
    public void read(ResultSet result, int row) throws SQLException {
      BigDecimal value = result.getBigDecimal(position);
      if (value == null) {
        putNull(row);
      } else {
        putDecimal(row, value);
      }
    }
  }

  @Override
  public final void put(int row, Object value) {
    BigDecimal number = NumberText.toDecimal(value);
    if (number == null) {
      throw misfit(value);
    }
    putDecimal(row, number);
  }

  @Override
  public final void putBlank(int row) {
    putWords(row, 0, 0);
  }

  public final void putDecimal(int row, BigDecimal value) {
    if (value.signum() == 0) {
      putBlank(row);
      return;
    }
    // Unlike unscaledValue(), this makes no BigInteger.
    if (value.precision() > LONG_DIGITS
        || !tryPut(row, value.scaleByPowerOfTen(value.scale()).longValue(), -value.scale())) {
      putLarge(row, value);
    }
  }

  /**
   * Writes a number that is spelled like -12.50. False for any other, and as for {@link #tryPut}.
   */
  public final boolean tryPutDigits(int row, byte[] text, int from, int length) {
    if (length == 0 || length > LONG_DIGITS) {
      return false;
    }
    boolean negative = text[from] == '-';
    int end = from + length;
    int point = -1;
    long digits = 0;
    for (int at = negative ? from + 1 : from; at < end; at++) {
      byte unit = text[at];
      if (unit >= '0' && unit <= '9') {
        digits = digits * 10 + (unit - '0');
      } else if (unit == '.' && point < 0) {
        point = at;
      } else {
        return false;
      }
    }
    return tryPut(row, negative ? -digits : digits, point < 0 ? 0 : point + 1 - end);
  }

  /**
   * Writes digits × 10^exponent, where there are at most 18 digits. False means that it takes more
   * than 64-bit arithmetic, or does not fit.
   */
  public final boolean tryPut(int row, long digits, int exponent) {
    int shift = exponent + scale;
    // Dividing by a constant is a multiplication, and far faster than one division.
    for (; shift < 0; shift++) {
      if (digits % 10 != 0) {
        return false;
      }
      digits /= 10;
    }
    int room = precision - shift;
    if (shift > LONG_DIGITS || room < 0 || (room < LONG_DIGITS && Math.abs(digits) >= TENS[room])) {
      return false;
    }
    putWords(row, digits * TENS[shift], Math.multiplyHigh(digits, TENS[shift]));
    return true;
  }

  private void putLarge(int row, BigDecimal value) {
    if ((long) value.precision() - value.scale() > precision - scale) {
      throw misfit(value);
    }
    BigInteger unscaled;
    try {
      unscaled = value.setScale(scale, RoundingMode.UNNECESSARY).unscaledValue();
    } catch (ArithmeticException needsRounding) {
      throw misfit(value);
    }
    putWords(row, unscaled.longValue(), unscaled.shiftRight(Long.SIZE).longValue());
  }

  private void putWords(int row, long low, long high) {
    long address = slots + 16L * row;
    MemoryUtil.putLong(address, low);
    MemoryUtil.putLong(address + 8, high);
  }
}
