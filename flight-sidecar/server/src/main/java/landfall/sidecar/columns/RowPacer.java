package landfall.sidecar.columns;

import java.sql.SQLException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongSupplier;
import landfall.proto.v1.StreamSummary;

/**
 * Steps through a result, counting rows and splitting the time between source and conversion.
 *
 * <p>Fetches are rare and long, so sampling would miss them. Conversion is steady, so it is what is
 * sampled, and the source gets the rest of each batch's time.
 */
public final class RowPacer {
  private static final long MAX_OPEN_NANOS = TimeUnit.SECONDS.toNanos(1);
  private static final int CELLS_PER_SAMPLE = 128;

  /** Moves on by up to so many rows, and says by how many. Zero means that none is left. */
  public interface Step {
    int next(int most) throws SQLException;
  }

  private final Step step;
  private final LongSupplier clock;
  private final int rowsPerSample;
  private final AtomicLong rows = new AtomicLong();

  private boolean ended;
  private int fetched;
  private int sinceSample;
  private long batchOpened;
  private long rowFetched;
  private long batchConversionNanos;
  private long conversionNanos;
  private long sourceNanos;

  public RowPacer(Step step, int columns, LongSupplier clock) {
    this.step = step;
    this.clock = clock;
    this.rowsPerSample = Math.max(1, CELLS_PER_SAMPLE / columns);
  }

  public void openBatch() {
    batchOpened = clock.getAsLong();
    batchConversionNanos = 0;
  }

  /** Takes one step. Some drivers throw if asked again after their last row. */
  public int fetch(int most) throws SQLException {
    fetched = ended ? 0 : step.next(most);
    ended = fetched == 0;
    if (!ended) {
      rows.lazySet(rows.getPlain() + fetched);
      rowFetched = clock.getAsLong();
    }
    return fetched;
  }

  /** Ends the step's rows, and says whether a slow source has kept the batch open for too long. */
  public boolean endRowsOverdue() {
    sinceSample += fetched;
    if (sinceSample >= rowsPerSample) {
      batchConversionNanos += (clock.getAsLong() - rowFetched) * sinceSample / fetched;
      sinceSample = 0;
    }
    return rowFetched - batchOpened >= MAX_OPEN_NANOS;
  }

  public void closeBatch() {
    long elapsed = clock.getAsLong() - batchOpened;
    long converting = Math.min(batchConversionNanos, elapsed);
    conversionNanos += converting;
    sourceNanos += elapsed - converting;
  }

  public long rows() {
    return rows.get();
  }

  public StreamSummary.Builder summary() {
    return StreamSummary.newBuilder()
        .setRows(rows())
        .setSourceMicros(TimeUnit.NANOSECONDS.toMicros(sourceNanos))
        .setConversionMicros(TimeUnit.NANOSECONDS.toMicros(conversionNanos));
  }
}
