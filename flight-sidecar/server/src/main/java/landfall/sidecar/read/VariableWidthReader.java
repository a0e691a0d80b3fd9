package landfall.sidecar.read;

import java.util.List;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.util.MemoryUtil;
import org.apache.arrow.vector.FieldVector;

/** A column whose slots are offsets into a buffer of bytes. */
abstract class VariableWidthReader extends ColumnReader {
  private static final double FIRST_GUESS_BYTES = 16;
  private static final double HEADROOM = 1.125;
  private static final int SPARE_BYTES = 64;

  /** Up to here a loop beats the call that a bulk copy makes. */
  private static final int SHORT_BYTES = 8;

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
  final void putBlank(int row) {
    commit(row, 0);
  }

  final void putBytes(int row, byte[] bytes) {
    long address = reserve(bytes.length);
    if (bytes.length <= SHORT_BYTES) {
      for (int index = 0; index < bytes.length; index++) {
        MemoryUtil.putByte(address + index, bytes[index]);
      }
    } else {
      MemoryUtil.copyToMemory(bytes, 0, address, bytes.length);
    }
    commit(row, bytes.length);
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
