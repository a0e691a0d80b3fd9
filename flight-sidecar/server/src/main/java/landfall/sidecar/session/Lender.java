package landfall.sidecar.session;

import java.time.Duration;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import landfall.proto.v1.Failure;
import landfall.sidecar.admission.Call;
import landfall.sidecar.admission.Claim;
import landfall.sidecar.admission.Gate;
import landfall.sidecar.failure.CallFailure;
import landfall.sidecar.threads.Background;

/** The one way to the source for any work: a turn, then a session, then a permit. */
public final class Lender {
  /** The bounds on waiting apply to outside clients only. */
  public record Settings(Duration cancelTimeout, int maxWaiting, Duration waitTimeout) {}

  private final Gate gate;
  private final SessionPool pool;
  private final Settings settings;
  private final Semaphore waitingRoom;

  public Lender(Gate gate, SessionPool pool, Settings settings) {
    this.gate = gate;
    this.pool = pool;
    this.settings = settings;
    this.waitingRoom = new Semaphore(settings.maxWaiting());
  }

  /** Everything has been given back by the time this returns, or throws a {@link CallFailure}. */
  public <T> T run(Call call, Work<T> work) {
    try (Loan loan = borrow(call)) {
      return loan.run(work);
    }
  }

  /** For a caller that keeps the session after its work, as a snapshot does. */
  public Loan borrow(Call call) {
    if (!call.isOutside()) {
      return admit(call);
    }
    if (!waitingRoom.tryAcquire()) {
      throw crowded("%d clients are waiting already (--max-waiting)", settings.maxWaiting());
    }
    Duration limit = settings.waitTimeout();
    Future<?> deadline =
        Background.after(
            limit,
            () ->
                call.cancel(
                    crowded(
                        "not admitted within %d ms (--wait-timeout), with %d sessions open and %d"
                            + " calls waiting for one",
                        limit.toMillis(), pool.size(), pool.waiting())));
    try {
      return admit(call);
    } finally {
      deadline.cancel(false);
      waitingRoom.release();
    }
  }

  private Loan admit(Call call) {
    try (Claim turn = gate.turn(call)) {
      turn.await();
      Session session = pool.take(call);
      Claim permit = gate.permit(call);
      var loan = new Loan(gate, pool, call, session, permit, settings.cancelTimeout());
      try {
        permit.await();
      } catch (CallFailure cancelled) {
        loan.close();
        throw cancelled;
      }
      call.markAdmitted();
      return loan;
    }
  }

  private static CallFailure crowded(String format, Object... arguments) {
    return new CallFailure(
        Failure.FAILURE_CROWDED,
        "the sidecar is crowded: " + format.formatted(arguments) + "; try again later");
  }
}
