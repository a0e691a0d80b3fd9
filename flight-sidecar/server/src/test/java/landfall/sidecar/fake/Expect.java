package landfall.sidecar.fake;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletionException;
import landfall.proto.v1.Failure;
import landfall.sidecar.failure.CallFailure;
import org.assertj.core.api.AbstractStringAssert;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.awaitility.Awaitility;

public final class Expect {
  private Expect() {}

  /** Gives the failure's message, for further checks. */
  public static AbstractStringAssert<?> failure(Failure kind, ThrowingCallable action) {
    Throwable thrown = catchThrowable(action);
    Throwable cause = thrown instanceof CompletionException ? thrown.getCause() : thrown;
    assertThat(cause).isInstanceOf(CallFailure.class);
    assertThat(((CallFailure) cause).kind()).as(cause.getMessage()).isEqualTo(kind);
    return assertThat(cause.getMessage());
  }

  public static void eventually(Callable<Boolean> condition) {
    Awaitility.await()
        .dontCatchUncaughtExceptions()
        .pollInterval(Duration.ofMillis(5))
        .atMost(Duration.ofSeconds(60))
        .until(condition);
  }
}
