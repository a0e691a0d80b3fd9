package landfall.sidecar.admission;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongSupplier;
import landfall.proto.v1.StreamProgress;
import landfall.sidecar.failure.CallFailure;
import landfall.sidecar.threads.Background;

/** One piece of work as the gate sees it: whose it is, how far it has got, and its cancellation. */
public final class Call implements AutoCloseable {
  private final Gate gate;
  private final CompletableFuture<CallFailure> cancellation = new CompletableFuture<>();

  /** Null unless the call is a run's own. */
  final Attachment owner;

  private volatile String client = "";
  private volatile long streamId;
  private volatile boolean admitted;
  private volatile LongSupplier rows = () -> 0;

  Call(Gate gate, Attachment owner) {
    this.gate = gate;
    this.owner = owner;
  }

  public boolean isOutside() {
    return owner == null;
  }

  /** Outside calls with the same client share one place in the rotation. */
  public void comesFrom(String client) {
    this.client = client;
  }

  public String client() {
    return client;
  }

  /** The first reason given is the one that the client is told. */
  public void cancel(CallFailure reason) {
    cancellation.complete(reason);
  }

  public boolean isCancelled() {
    return cancellation.isDone();
  }

  public void throwIfCancelled() {
    if (isCancelled()) {
      throw cancellation.join();
    }
  }

  /** The action may run under the gate's lock, so it must not block. */
  public void onCancel(Runnable action) {
    cancellation.thenRun(action);
  }

  /** Returns when the event is over, well or badly, or the call is cancelled. */
  public void waitFor(CompletableFuture<?> event) {
    CompletableFuture.anyOf(event, cancellation).exceptionally(error -> null).join();
  }

  public void waitUntilCancelled() {
    cancellation.join();
  }

  /** Throws at once if the call is cancelled meanwhile. */
  public void sleep(Duration time) {
    Background.ends(cancellation, time);
    throwIfCancelled();
  }

  /** Puts the call in each Pulse, unless the id is zero. */
  public void reportAs(long streamId) {
    this.streamId = streamId;
  }

  public void markAdmitted() {
    admitted = true;
  }

  public boolean isAdmitted() {
    return admitted;
  }

  public void countRowsWith(LongSupplier rows) {
    this.rows = rows;
  }

  StreamProgress progress() {
    return StreamProgress.newBuilder()
        .setStreamId(streamId)
        .setAdmitted(admitted)
        .setRows(rows.getAsLong())
        .build();
  }

  @Override
  public void close() {
    gate.forget(this);
  }
}
