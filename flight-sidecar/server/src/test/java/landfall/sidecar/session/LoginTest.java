package landfall.sidecar.session;

import static landfall.proto.v1.Failure.FAILURE_LOGIN_FAILED;
import static landfall.sidecar.fake.Expect.eventually;
import static landfall.sidecar.fake.Expect.failure;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import landfall.proto.v1.Request;
import landfall.proto.v1.SidecarMessage;
import landfall.sidecar.admission.Claim;
import landfall.sidecar.fake.FakeCoordinator;
import landfall.sidecar.fake.FakeSource;
import landfall.sidecar.threads.Background;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class LoginTest {
  private static final String ERROR_101 = "JDBC Error 101 (.ionapi file is invalid)";

  private final Rig rig = new Rig();

  @TempDir Path dir;

  @AfterEach
  void close() throws IOException {
    if (rig.gate != null) {
      rig.close();
    }
  }

  private static void refuseIf(boolean condition, String message) throws SQLException {
    if (condition) {
      throw new SQLException(message);
    }
  }

  @Test
  void pausesDoubleUpToTheCapAndAddJitter() {
    var retries = new Retries(8, Duration.ofSeconds(1), Duration.ofMinutes(1), Duration.ZERO);
    var random = new Random(1);
    assertThat(IntStream.of(1, 2, 5, 6, 500).mapToObj(n -> retries.pauseAfter(n, random)))
        .extracting(Duration::toSeconds)
        .containsExactly(2L, 4L, 32L, 60L, 60L);
    var jittered = new Retries(8, retries.base(), retries.cap(), Duration.ofSeconds(1));
    var pauses = IntStream.range(0, 50).mapToObj(n -> jittered.pauseAfter(1, random).toMillis());
    assertThat(pauses.distinct()).hasSizeGreaterThan(9).allMatch(ms -> ms >= 2000 && ms <= 3000);
  }

  @Test
  void prewarmAsksForAllLeasesAtOnceAndHoldsNoneWhileItBacksOff() throws Exception {
    rig.retries = new Retries(8, Rig.NEVER, Rig.NEVER, Duration.ZERO);
    rig.source.script = attempt -> refuseIf(true, "busy");
    rig.start(dir);
    var run = new FakeCoordinator(rig.gate, "run", Integer.MAX_VALUE);
    Background.call(() -> rig.prewarm(3));
    eventually(() -> run.requests().size() == 3);
    assertThat(run.requests()).allMatch(Request::getEssential);
    assertThat(rig.source.attempts).isEmpty();

    run.grant(1);
    eventually(() -> run.releases().size() == 3);
    var after = run.heard.stream().filter(m -> m.hasLogin() || m.hasRelease()).toList();
    assertThat(after.get(0).getLogin().getAttempt()).isEqualTo(1);
    assertThat(after.get(0).getLogin().getError()).isEqualTo("busy");
    assertThat(after.stream().skip(1).map(SidecarMessage::getRelease)).containsExactly(3L, 2L, 1L);
  }

  @Test
  void eachLoginHasItsOwnAttemptsAndAPartialPrewarmIsNoFailure() throws Exception {
    rig.source.script = attempt -> refuseIf(attempt.number() != 4 && attempt.number() != 8, "no");
    rig.start(dir);
    var warmed = rig.prewarm(3);
    assertThat(warmed.getSessions()).isEqualTo(2);
    assertThat(warmed.getShortfall()).contains("after 4 attempts", "Last error: no");
    assertThat(rig.source.attempts).hasSize(12);
  }

  @Test
  void exhaustedCompassLoginsSayWhatWasRuledOut() throws Exception {
    rig.compass = true;
    rig.source.script = attempt -> refuseIf(true, ERROR_101);
    rig.start(dir);
    failure(FAILURE_LOGIN_FAILED, () -> rig.prewarm(2))
        .containsSubsequence("Ruled out", "overlap", "half-written", "bad start", "Not ruled out")
        .contains("another program", "revoked")
        .doesNotContain("file is invalid");
    failure(FAILURE_LOGIN_FAILED, () -> rig.run(source -> 1)).contains("Ruled out");
  }

  @Test
  void aDriverThatCachedABadStartIsLoadedAfreshAndAProvenOneIsKept() throws Exception {
    rig.compass = true;
    rig.source.script =
        attempt ->
            refuseIf(
                attempt.loader() == rig.source.attempts.get(0).loader() || attempt.number() == 3,
                ERROR_101);
    rig.start(dir);
    assertThat(rig.prewarm(2).getSessions()).isEqualTo(2);
    assertThat(rig.source.attempts).hasSize(4);
    assertThat(rig.source.attempts.stream().map(FakeSource.Attempt::loader).distinct()).hasSize(2);
  }

  @Test
  void aRotatedCredentialFileIsPickedUpBetweenAttempts() throws Exception {
    rig.compass = true;
    rig.start(dir);
    rig.prewarm(1);
    Path rotated = Files.writeString(dir.resolve("new"), rig.source.ionapi("second-secret"));
    rig.source.script =
        attempt -> {
          rotated.toFile().renameTo(rig.ionapi.toFile());
          refuseIf(!attempt.ionapi().contains("second-secret"), ERROR_101);
        };
    assertThat(rig.prewarm(2).getSessions()).isEqualTo(2);
    assertThat(rig.source.attempts).hasSize(3);
  }

  @Test
  void aWrongPasswordIsTriedOnceAndNeverShown() throws Exception {
    Path file = Files.writeString(dir.resolve("password"), "\uFEFFopen sesame\r\n");
    rig.credentials = new Login.Credentials("ali", null, file);
    rig.source.script =
        attempt -> {
          throw new SQLException("bad: " + attempt.properties().get("password"), "28P01");
        };
    rig.start(dir);
    failure(FAILURE_LOGIN_FAILED, () -> rig.prewarm(2)).contains("bad: ***");
    assertThat(rig.source.attempts).hasSize(1);
    assertThat(rig.source.attempts.get(0).properties())
        .containsEntry("user", "ali")
        .containsEntry("password", "open sesame");
  }

  @Test
  void aHungLoginKeepsTheSlotClosedAndItsLateConnectionIsClosed() throws Exception {
    var answer = new CompletableFuture<Void>();
    rig.loginTimeout = Duration.ofMillis(300);
    rig.retries = new Retries(1, Duration.ZERO, Duration.ZERO, Duration.ZERO);
    rig.source.script = attempt -> answer.join();
    rig.start(dir);
    long start = Background.nowMs();
    failure(FAILURE_LOGIN_FAILED, () -> rig.prewarm(1)).contains("--login-timeout");
    try (Claim permit = rig.gate.permit(rig.gate.begin(null))) {
      permit.await();
      assertThat(Background.nowMs() - start).isGreaterThanOrEqualTo(599);
    }
    answer.complete(null);
    eventually(() -> rig.source.connections.size() == 1 && rig.source.openConnections() == 0);
    assertThat(rig.pool.size()).isZero();
  }
}
