package landfall.sidecar.session;

import static landfall.proto.v1.Failure.FAILURE_CANCELLED;
import static landfall.proto.v1.Failure.FAILURE_NOT_FOUND;
import static landfall.proto.v1.Failure.FAILURE_OTHER;
import static landfall.proto.v1.Failure.FAILURE_SESSION_LOST;
import static landfall.sidecar.fake.Expect.eventually;
import static landfall.sidecar.fake.Expect.failure;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import landfall.sidecar.admission.Call;
import landfall.sidecar.failure.CallFailure;
import landfall.sidecar.fake.FakeCoordinator;
import landfall.sidecar.threads.Background;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class PoolTest {
  private static final CallFailure STOP = new CallFailure(FAILURE_CANCELLED, "stop");
  private static final Work<Boolean> QUERY = source -> source.query("SELECT 1").next();

  private final Rig rig = new Rig();

  @TempDir Path dir;

  @AfterEach
  void close() throws IOException {
    rig.close();
  }

  @Test
  void prewarmOpensOnlyWhatIsMissingUpToTheMaximum() throws Exception {
    rig.start(dir);
    assertThat(rig.prewarm(2).getSessions()).isEqualTo(2);
    assertThat(rig.prewarm(2).getSessions()).isEqualTo(2);
    assertThat(rig.prewarm(99).getSessions()).isEqualTo(3);
    assertThat(rig.prewarm(0).getShortfall()).isEmpty();
    assertThat(rig.source.attempts).hasSize(3);
  }

  @Test
  void prewarmReplacesShortLivedIdleSessionsAndCountsOnesInUse() throws Exception {
    rig.drainTimeout = Duration.ZERO;
    rig.start(dir);
    rig.prewarm(3);
    long warmedAt = Background.nowMs();
    eventually(() -> Background.nowMs() > warmedAt + 2);
    assertThat(rig.prewarm(3, Long.MAX_VALUE).getSessions()).isEqualTo(3);
    assertThat(rig.source.attempts).hasSize(6);
    assertThat(rig.source.openConnections()).isEqualTo(3);

    Rig.Held held = rig.new Held();
    assertThat(rig.prewarm(3).getShortfall()).isEmpty();
    held.finish.complete("whole");
    assertThat(held.result.join()).isEqualTo("whole");
  }

  @Test
  void prewarmCarriesOnWithWhatThereIsWhenStreamsWillNotDrain() throws Exception {
    rig.drainTimeout = Duration.ofMillis(30);
    rig.start(dir);
    Rig.Held held = rig.new Held();
    var warmed = rig.prewarm(3);
    assertThat(warmed.getSessions()).isEqualTo(1);
    assertThat(warmed.getShortfall()).contains("drain");
    held.finish.complete("whole");
    assertThat(held.result.join()).isEqualTo("whole");
  }

  @Test
  void anExpiredSessionIsRetiredOnlyOnceItIsIdle() throws Exception {
    rig.lifetime = Duration.ofMillis(700);
    rig.start(dir);
    Rig.Held held = rig.new Held();
    long heldAt = Background.nowMs();
    eventually(() -> Background.nowMs() > heldAt + 1000);
    assertThat(rig.source.connections.get(rig.source.connections.size() - 1).isClosed()).isFalse();
    held.finish.complete("whole");
    eventually(() -> rig.source.openConnections() == 0 && rig.pool.size() == 0);
  }

  @Test
  void outsideClientsGrowThePoolAndNoLoginOverlapsTheirWork() throws Exception {
    var working = new AtomicInteger();
    var overlaps = new AtomicInteger();
    rig.source.script =
        attempt -> {
          eventually(() -> attempt.number() > 1 || rig.pool.waiting() >= 3);
          overlaps.addAndGet(working.get());
        };
    rig.start(dir);
    var finish = new CompletableFuture<Boolean>();
    Work<Boolean> work =
        source -> {
          working.incrementAndGet();
          finish.join();
          working.decrementAndGet();
          return true;
        };
    var clients = crowd(work);
    eventually(() -> working.get() > 0);
    finish.complete(true);
    assertThat(clients).allMatch(CompletableFuture::join);
    // The crowd may be served before the pool is full, and growth stops when nobody waits.
    eventually(
        () -> crowd(work).stream().allMatch(CompletableFuture::join) && rig.pool.size() == 3);
    assertThat(rig.source.attempts).hasSize(3);
    assertThat(overlaps).hasValue(0);
  }

  private List<CompletableFuture<Boolean>> crowd(Work<Boolean> work) {
    return Stream.generate(() -> Background.call(() -> rig.run(work))).limit(12).toList();
  }

  @Test
  void aRunsCallGoesAheadOfOutsideOnesThatCameFirst() throws Exception {
    rig.maxSessions = 1;
    rig.start(dir);
    rig.prewarm(1);
    Session only = rig.pool.take(rig.gate.begin(null));
    var run = new FakeCoordinator(rig.gate, "run", Integer.MAX_VALUE);
    var outside = Background.call(() -> rig.pool.take(rig.gate.begin(null)));
    eventually(() -> rig.pool.waiting() == 1);
    var own = Background.call(() -> rig.pool.take(rig.gate.begin(run.welcome().getAttachment())));
    eventually(() -> rig.pool.waiting() == 2);

    rig.pool.put(only);
    assertThat(own.join()).isSameAs(only);
    assertThat(outside).isNotDone();
  }

  @Test
  void aSessionThatDiedIdleIsLostOnceAndPrewarmFindsTheOthers() throws Exception {
    rig.start(dir);
    rig.prewarm(3);
    for (var connection : rig.source.connections) {
      connection.close();
    }
    failure(FAILURE_SESSION_LOST, () -> rig.run(QUERY));
    assertThat(rig.pool.size()).isEqualTo(2);
    assertThat(rig.prewarm(3).getSessions()).isEqualTo(3);
    assertThat(rig.source.openConnections()).isEqualTo(3);
  }

  @Test
  void aFailedQueryKeepsItsSessionAndNoWorkLeavesATransactionBehind() throws Exception {
    rig.source.execute("CREATE TABLE t(x INT)");
    rig.start(dir);
    failure(FAILURE_NOT_FOUND, () -> rig.run(source -> source.query("SELECT * FROM missing")));
    rig.run(source -> source.prepare("INSERT INTO t VALUES 1", 0).executeUpdate());
    boolean hasRows = rig.run(source -> source.query("SELECT * FROM t").next());
    assertThat(hasRows).isFalse();
    assertThat(rig.source.attempts).hasSize(1);
  }

  @Test
  void aSessionThatCannotBePingedIsGivenUpAfterFourUnplacedFailures() throws Exception {
    rig.compass = true;
    rig.start(dir);
    Work<Void> odd =
        source -> {
          throw new SQLException("something odd");
        };
    for (int left : new int[] {1, 1, 1, 0}) {
      failure(FAILURE_OTHER, () -> rig.run(odd));
      assertThat(rig.pool.size()).isEqualTo(left);
    }
  }

  @Test
  void aCancelReachesTheDriverAndTheSessionIsKept() throws Exception {
    rig.start(dir);
    Call call = rig.gate.begin(null);
    Work<Boolean> endless =
        source -> {
          call.cancel(STOP);
          String sql = "SELECT SUM(a.x * b.x) FROM SYSTEM_RANGE(1, 1e7) a, SYSTEM_RANGE(1, 1e7) b";
          ResultSet result = source.query(sql + " ORDER BY 1");
          return result.next();
        };
    failure(FAILURE_CANCELLED, () -> rig.lender.run(call, endless));
    assertThat(rig.run(QUERY)).isTrue();
    assertThat(rig.source.attempts).hasSize(1);
  }

  @Test
  void workThatEndsWellAfterACancelStillFails() throws Exception {
    rig.start(dir);
    Rig.Held held = rig.new Held();
    held.call.cancel(STOP);
    held.finish.complete("cut short");
    failure(FAILURE_CANCELLED, held.result::join);
  }

  @Test
  void aQueryThatIgnoresCancelIsAbandonedWithItsSessionAndPermit() throws Exception {
    rig.cancelTimeout = Duration.ofMillis(50);
    rig.start(dir);
    Rig.Held held = rig.new Held();
    held.call.cancel(STOP);
    failure(FAILURE_CANCELLED, held.result::join);
    assertThat(rig.pool.size()).isZero();
    eventually(() -> rig.source.openConnections() == 0);
    assertThat(rig.prewarm(1).getSessions()).isEqualTo(1);
    held.finish.complete("late");
  }
}
