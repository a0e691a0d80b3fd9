package landfall.sidecar.session;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import landfall.sidecar.admission.Call;
import landfall.sidecar.admission.Claim;
import landfall.sidecar.admission.Gate;
import landfall.sidecar.failure.CallFailure;
import landfall.sidecar.threads.Background;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The open sessions and the calls that wait for one. It never logs in: see {@link Growth}. */
public final class SessionPool implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(SessionPool.class);
  private static final Duration SWEEP = Duration.ofMillis(250);
  private static final Duration CLOSING_AT_EXIT = Duration.ofSeconds(2);

  private record Waiter(Call call, CompletableFuture<Session> session) {}

  private final Gate gate;
  private final int maxSessions;
  private final Duration closeTimeout;
  private final Future<?> sweeper;
  private final Deque<Session> idle = new ArrayDeque<>();
  private final Map<Session, Call> inUse = new HashMap<>();
  private final Deque<Waiter> runWaiters = new ArrayDeque<>();
  private final Deque<Waiter> outsideWaiters = new ArrayDeque<>();
  private volatile Runnable onShortage = () -> {};

  public SessionPool(Gate gate, int maxSessions, Duration closeTimeout) {
    this.gate = gate;
    this.maxSessions = maxSessions;
    this.closeTimeout = closeTimeout;
    this.sweeper = Background.every(SWEEP, this::settle);
  }

  public synchronized int size() {
    return idle.size() + inUse.size();
  }

  public synchronized int idle() {
    return idle.size();
  }

  public synchronized int waiting() {
    return runWaiters.size() + outsideWaiters.size();
  }

  int maxSessions() {
    return maxSessions;
  }

  /** Called, again and again, while {@link #demand} exceeds the size. It must not block. */
  void onShortage(Runnable action) {
    onShortage = action;
  }

  /**
   * The size that the waiting calls ask for. A run pre-warms, so it asks only for the first, and
   * beside a run so do outside clients, whose every login would make it drain.
   */
  synchronized int demand() {
    if (!outsideWaiters.isEmpty() && !gate.isAttached()) {
      return Math.min(maxSessions, size() + outsideWaiters.size());
    }
    return waiting() == 0 ? 0 : 1;
  }

  /** Waits for a session: a run's calls first, then outside ones, each in order of arrival. */
  Session take(Call call) {
    var waiter = new Waiter(call, new CompletableFuture<>());
    Deque<Waiter> queue = call.isOutside() ? outsideWaiters : runWaiters;
    synchronized (this) {
      queue.add(waiter);
      settle();
    }
    call.waitFor(waiter.session);
    synchronized (this) {
      if (queue.remove(waiter)) {
        call.throwIfCancelled();
      }
    }
    return Loan.resultOf(waiter.session);
  }

  synchronized List<Session> takeAllIdle(Call call) {
    var taken = List.copyOf(idle);
    taken.forEach(session -> inUse.put(session, call));
    idle.clear();
    return taken;
  }

  /** Takes in a new session, or takes back a borrowed one. */
  synchronized void put(Session session) {
    inUse.remove(session);
    if (!session.isClosed()) {
      idle.add(session);
    }
    settle();
  }

  /** Forgets a borrowed session, whose borrower is closing it. */
  synchronized void discard(Session session) {
    inUse.remove(session);
    settle();
  }

  /** With no session, and no login to hope for, nobody should go on waiting. */
  synchronized void failWaitersIfEmpty(CallFailure failure) {
    if (size() == 0) {
      for (Deque<Waiter> queue : List.of(runWaiters, outsideWaiters)) {
        queue.forEach(waiter -> waiter.session.completeExceptionally(failure));
        queue.clear();
      }
    }
  }

  /** Sessions that are in use, or will still be alive at the given time. */
  synchronized int lastingUntil(long timeMs) {
    return size() - (int) idle.stream().filter(session -> session.expiresAtMs < timeMs).count();
  }

  /** A run cannot count on a session that an outside client has. */
  synchronized boolean hasNoneFor(Call call) {
    return call.isOutside()
        ? size() == 0
        : idle.isEmpty() && inUse.values().stream().allMatch(Call::isOutside);
  }

  /**
   * Makes room for one more, by closing an idle session that expires before the given time if need
   * be. The caller holds the lease, so nobody else can fill the place.
   */
  boolean makeRoom(long timeMs) {
    Optional<Session> leaving;
    synchronized (this) {
      if (size() < maxSessions) {
        return true;
      }
      leaving = idle.stream().filter(session -> session.expiresAtMs < timeMs).findFirst();
      leaving.ifPresent(idle::remove);
      gate.reportSessions(size());
    }
    leaving.ifPresent(session -> closeAll(List.of(session), closeTimeout));
    return leaving.isPresent();
  }

  synchronized void retireIdleExpiringBefore(long timeMs) {
    var leaving = idle.stream().filter(session -> session.expiresAtMs < timeMs).toList();
    if (leaving.isEmpty()) {
      return;
    }
    idle.removeAll(leaving);
    gate.reportSessions(size());
    LOG.info("retiring {} idle sessions for their age; {} left", leaving.size(), size());
    Claim permit = gate.housekeepingPermit();
    Background.run(
        () -> {
          try (permit) {
            permit.awaitGrant();
            closeAll(leaving, closeTimeout);
          }
        });
  }

  private synchronized void settle() {
    retireIdleExpiringBefore(Background.nowMs());
    while (!idle.isEmpty() && waiting() > 0) {
      Waiter waiter = runWaiters.isEmpty() ? outsideWaiters.remove() : runWaiters.remove();
      Session session = idle.remove();
      inUse.put(session, waiter.call);
      waiter.session.complete(session);
    }
    gate.reportSessions(size());
    if (demand() > size()) {
      onShortage.run();
    }
  }

  private static void closeAll(List<Session> sessions, Duration limit) {
    var closing = sessions.stream().map(session -> Background.run(session::close));
    Background.ends(CompletableFuture.allOf(closing.toArray(CompletableFuture<?>[]::new)), limit);
  }

  @Override
  public void close() {
    sweeper.cancel(false);
    var all = new ArrayList<Session>();
    synchronized (this) {
      all.addAll(idle);
      all.addAll(inUse.keySet());
      idle.clear();
    }
    closeAll(all, CLOSING_AT_EXIT);
  }
}
