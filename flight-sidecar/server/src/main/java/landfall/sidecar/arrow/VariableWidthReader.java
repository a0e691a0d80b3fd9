package landfall.sidecar.arrow;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.List;
import java.util.Objects;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.util.MemoryUtil;
import org.apache.arrow.vector.FieldVector;

/** A column whose slots are offsets into a buffer of bytes. */
public abstract class VariableWidthReader extends ColumnReader {
  private static final double FIRST_GUESS_BYTES = 16;
  private static final double HEADROOM = 1.125;
  private static final int SPARE_BYTES = 64;

  /** Up to here, copying in place beats the call that a bulk copy makes. */
  private static final int SHORT_BYTES = 2 * Long.BYTES;

  static final VarHandle WORDS =
      MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.nativeOrder());

  private double expectedBytesPerRow = FIRST_GUESS_BYTES;
  private BatchMemory memory;
  private ArrowBuf dataBuffer;
  private long data;
  private long room;
  private int used;

  VariableWidthReader(CellGetter getter) {
    super(getter, Integer.SIZE);
  }

  final double expectedBytesPerRow() {
    return expectedBytesPerRow;
  }

  final int usedBytes() {
    return used;
  }

  @Override
  final long bytesFor(int rows) {
    return super.bytesFor(rows) + BatchMemory.aligned(dataBytes(rows));
  }

  @Override
  final void open(BatchMemory batchMemory, int rows) {
    super.open(batchMemory, rows);
    memory = batchMemory;
    used = 0;
    writeTo(memory.take(dataBytes(rows)));
    MemoryUtil.putInt(slots, 0);
  }

  @Override
  final void handOver(FieldVector vector, int rows) {
    super.handOver(vector, rows);
    expectedBytesPerRow = HEADROOM * used / rows;
  }

  @Override
  final List<ArrowBuf> buffers(ArrowBuf validityBits, ArrowBuf offsets) {
    return List.of(validityBits, offsets, dataBuffer);
  }

  @Override
  public final void putBlank(int row) {
    commit(row, 0);
  }

  public final void putBytes(int row, byte[] bytes) {
    putBytes(row, bytes, 0, bytes.length);
  }

  public final void putBytes(int row, byte[] bytes, int from, int length) {
    Objects.checkFromIndexSize(from, length, bytes.length);
    long address = reserve(Math.max(length, SHORT_BYTES));
    if (length > SHORT_BYTES) {
      MemoryUtil.copyToMemory(bytes, from, address, length);
    } else if (bytes.length - from >= SHORT_BYTES) {
      // Too much is copied, so that no branch hangs on the length. The next value overwrites it.
      MemoryUtil.putLong(address, (long) WORDS.get(bytes, from));
      MemoryUtil.putLong(address + Long.BYTES, (long) WORDS.get(bytes, from + Long.BYTES));
    } else {
      for (int index = 0; index < length; index++) {
        MemoryUtil.putByte(address + index, bytes[from + index]);
      }
    }
    commit(row, length);
  }

  /** The address at which this many bytes may be written. */
  final long reserve(int length) {
    if ((long) used + length > room) {
      grow(Math.addExact(used, length));
    }
    return data + used;
  }

  final void commit(int row, int length) {
    used += length;
    MemoryUtil.putInt(slots + 4L * row + 4, used);
  }

  private void grow(int needed) {
    writeTo(memory.grow(dataBuffer, used, Math.max(needed, 2L * used)));
  }

  private void writeTo(ArrowBuf buffer) {
    dataBuffer = buffer;
    data = buffer.memoryAddress();
    room = Math.min(buffer.capacity(), Integer.MAX_VALUE);
  }

  private long dataBytes(int rows) {
    return (long) (expectedBytesPerRow * rows) + SPARE_BYTES;
  }
}
