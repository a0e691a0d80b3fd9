package landfall.sidecar.arrow;

import java.sql.SQLException;
import java.util.Arrays;
import java.util.function.LongSupplier;
import landfall.proto.v1.StreamSummary;
import landfall.sidecar.columns.BadCell;
import landfall.sidecar.columns.BatchReader;
import landfall.sidecar.columns.Misfit;
import landfall.sidecar.columns.RowPacer;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.VectorSchemaRoot;

/**
 * The Arrow path. Each batch is one allocation, shared out among the columns by what they needed in
 * the batch before; only a column that outgrows its share allocates again.
 */
public final class ArrowBatchReader implements BatchReader {
  /** Nothing is known of the rows yet, and many tables are small. */
  private static final int FIRST_BATCH_ROWS = 1024;

  private final String table;
  private final RowSource source;
  private final BufferAllocator allocator;
  private final long batchBytes;
  private final ColumnReader[] readers;
  private final VariableWidthReader[] variableReaders;
  private final long fixedBitsPerRow;
  private final RowPacer pacer;
  private final VectorSchemaRoot root;
  private final RowSource.Refusals refusals = this::refuse;
  private long rowsBefore;

  public ArrowBatchReader(
      String table, RowSource source, BufferAllocator allocator, long batchBytes) {
    this(table, source, allocator, batchBytes, System::nanoTime);
  }

  ArrowBatchReader(
      String table,
      RowSource source,
      BufferAllocator allocator,
      long batchBytes,
      LongSupplier clock) {
    this.table = table;
    this.source = source;
    this.allocator = allocator;
    this.batchBytes = batchBytes;
    this.readers = source.readers;
    this.variableReaders =
        Arrays.stream(readers)
            .filter(VariableWidthReader.class::isInstance)
            .toArray(VariableWidthReader[]::new);
    this.fixedBitsPerRow = Arrays.stream(readers).mapToLong(reader -> reader.slotBits + 1).sum();
    this.pacer = new RowPacer(source::next, readers.length, clock);
    this.root = VectorSchemaRoot.create(source.schema, allocator);
  }

  @Override
  public VectorSchemaRoot root() {
    return root;
  }

  @Override
  public boolean next() throws SQLException {
    root.clear();
    pacer.openBatch();
    try {
      int capacity = capacity();
      rowsBefore = pacer.rows();
      int fetched = pacer.fetch(capacity);
      if (fetched > 0) {
        fill(capacity, fetched);
      }
      return fetched > 0;
    } finally {
      pacer.closeBatch();
    }
  }

  @Override
  public long rows() {
    return pacer.rows();
  }

  @Override
  public StreamSummary.Builder summary() {
    StreamSummary.Builder summary = pacer.summary();
    for (ColumnReader reader : readers) {
      reader.countAlterations(summary);
    }
    return summary;
  }

  @Override
  public void close() {
    root.close();
  }

  /** The most rows whose buffers fit the batch's bytes, so that the allocator rounds little up. */
  private int capacity() {
    double rowBytes = fixedBitsPerRow / 8.0;
    for (VariableWidthReader reader : variableReaders) {
      rowBytes += reader.expectedBytesPerRow();
    }
    long usable = Math.max(batchBytes - readers.length * ColumnReader.MAX_SLACK, batchBytes / 2);
    int limit = pacer.rows() == 0 ? FIRST_BATCH_ROWS : Integer.MAX_VALUE / 16;
    return (int) Math.max(1, Math.min(limit, usable / rowBytes));
  }

  private void fill(int capacity, int fetched) throws SQLException {
    long bytes = 0;
    for (ColumnReader reader : readers) {
      bytes += reader.bytesFor(capacity);
    }
    try (BatchMemory memory = new BatchMemory(allocator, bytes)) {
      for (ColumnReader reader : readers) {
        reader.open(memory, capacity);
      }
      int rows = 0;
      while (fetched > 0) {
        source.read(rows, refusals);
        rows += fetched;
        boolean ends = pacer.endRowsOverdue() || rows == capacity || isFull(memory, rows);
        fetched = ends ? 0 : pacer.fetch(capacity - rows);
      }
      for (int index = 0; index < readers.length; index++) {
        readers[index].handOver(root.getVector(index), rows);
      }
      root.setRowCount(rows);
    }
  }

  private void refuse(int column, int row, Exception failure) throws SQLException {
    ColumnReader reader = readers[column];
    if (failure instanceof Misfit misfit
        && reader.column.takesNoTimeAsNull()
        && source.rules.standsForNoTime(misfit.value())) {
      reader.putNull(row);
      return;
    }
    source.rules.failures().rethrowUnlessAboutTheValue(failure);
    throw BadCell.unconverted(table, reader.column, rowsBefore + row + 1, failure);
  }

  /** Until a column outgrows its share, the capacity keeps a batch within its bytes. */
  private boolean isFull(BatchMemory memory, int rows) {
    if (!memory.hasGrown()) {
      return false;
    }
    long bytes = rows * fixedBitsPerRow / 8;
    for (VariableWidthReader reader : variableReaders) {
      bytes += reader.usedBytes();
    }
    return bytes >= batchBytes;
  }
}
