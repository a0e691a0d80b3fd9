package landfall.sidecar.session;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import landfall.sidecar.admission.Call;
import landfall.sidecar.admission.Claim;
import landfall.sidecar.admission.Gate;
import landfall.sidecar.failure.CallFailure;
import landfall.sidecar.threads.Background;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A session, and a permit that is good for one piece of work. */
public final class Loan implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Loan.class);

  /** A cancel is lost if it comes just before the query starts, so it is repeated. */
  private static final Duration CANCEL_AGAIN = Duration.ofMillis(500);

  private static final Duration ABORT_GRACE = Duration.ofMillis(500);

  private final Gate gate;
  private final SessionPool pool;
  private final Call call;
  private final Session session;
  private final Claim permit;
  private final Duration cancelTimeout;
  private boolean abandoned;
  private Runnable whenClosed = () -> {};

  Loan(
      Gate gate,
      SessionPool pool,
      Call call,
      Session session,
      Claim permit,
      Duration cancelTimeout) {
    this.gate = gate;
    this.pool = pool;
    this.call = call;
    this.session = session;
    this.permit = permit;
    this.cancelTimeout = cancelTimeout;
  }

  /**
   * Once only. The permit ends with the work, and a cancelled call waits no longer than it must.
   */
  public <T> T run(Work<T> work) {
    try (permit) {
      CompletableFuture<T> result = Background.call(() -> session.perform(work, call));
      call.waitFor(result);
      if (!result.isDone()) {
        stop(result);
      }
      if (abandoned || session.isClosed()) {
        pool.discard(session);
        LOG.warn("discarded a session; {} left", pool.size());
      }
      // A driver may answer a cancel by ending the result early, as if it were whole.
      call.throwIfCancelled();
      return resultOf(result);
    }
  }

  private void stop(CompletableFuture<?> result) {
    var cancelling =
        Background.run(
            () -> {
              do {
                session.cancel();
              } while (!Background.ends(result, CANCEL_AGAIN));
            });
    // A cancel that is still on its way could hit the session's next query.
    if (!Background.ends(CompletableFuture.allOf(result, cancelling), cancelTimeout)) {
      LOG.warn("a query ignored its cancel for {} ms: abandoning it", cancelTimeout.toMillis());
      abandon(result);
    }
  }

  private void abandon(CompletableFuture<?> task) {
    abandoned = true;
    task.cancel(true);
    Background.ends(Background.run(session::abort), ABORT_GRACE);
  }

  @Override
  public void close() {
    permit.close();
    if (!abandoned && !session.isClosed() && session.isInTransaction()) {
      try (Claim tidying = gate.housekeepingPermit()) {
        tidying.awaitGrant();
        var ending = Background.run(session::endTransaction);
        if (!Background.ends(ending, cancelTimeout)) {
          abandon(ending);
        }
      }
    }
    if (abandoned) {
      pool.discard(session);
    } else {
      pool.put(session);
    }
    whenClosed.run();
  }

  void whenClosed(Runnable action) {
    whenClosed = action;
  }

  static <T> T resultOf(CompletableFuture<T> done) {
    try {
      return done.join();
    } catch (CompletionException e) {
      throw CallFailure.of(e.getCause());
    }
  }
}
