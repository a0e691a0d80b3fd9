package landfall.sidecar.arrow;

import java.util.ArrayList;
import java.util.List;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;

/** The memory of a batch while it is filled. What the vectors have retained outlives it. */
final class BatchMemory implements AutoCloseable {
  static final int ALIGNMENT = 16;

  private final BufferAllocator allocator;
  private final ArrowBuf slab;
  private final List<ArrowBuf> overflows = new ArrayList<>();
  private long taken;

  BatchMemory(BufferAllocator allocator, long bytes) {
    this.allocator = allocator;
    this.slab = allocator.buffer(bytes);
  }

  static long aligned(long bytes) {
    return (bytes + ALIGNMENT - 1) & -ALIGNMENT;
  }

  /** The next part of the batch's one allocation. It is not zeroed. */
  ArrowBuf take(long bytes) {
    ArrowBuf part = slab.slice(taken, aligned(bytes));
    taken += part.capacity();
    return part;
  }

  /** A copy of the start of a buffer, with more room. The old one must not be used again. */
  ArrowBuf grow(ArrowBuf full, long used, long bytes) {
    ArrowBuf larger = allocator.buffer(bytes);
    overflows.add(larger);
    larger.setBytes(0, full, 0, used);
    if (overflows.removeIf(overflow -> overflow == full)) {
      full.close();
    }
    return larger;
  }

  boolean hasGrown() {
    return !overflows.isEmpty();
  }

  @Override
  public void close() {
    slab.close();
    overflows.forEach(ArrowBuf::close);
  }
}
