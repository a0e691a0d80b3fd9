package landfall.sidecar.admission;

import io.grpc.stub.StreamObserver;
import java.util.UUID;
import landfall.proto.v1.Hello;
import landfall.proto.v1.SidecarMessage;
import landfall.sidecar.failure.CallFailure;

/** One coordinator's link, and how long it is good for. Used only under the gate's lock. */
final class Attachment {
  private static final long LONGEST_PULSE_GAP_MS = 1000;

  final String token = UUID.randomUUID().toString();
  final Hello hello;

  private final StreamObserver<SidecarMessage> coordinator;
  private long echoMs;
  private long pulsedAtMs;

  Attachment(Hello hello, StreamObserver<SidecarMessage> coordinator, long nowMs) {
    this.hello = hello;
    this.coordinator = coordinator;
    this.echoMs = nowMs;
    this.pulsedAtMs = nowMs;
  }

  void heard(long echoMs, long nowMs) {
    this.echoMs = Math.max(this.echoMs, Math.min(echoMs, nowMs));
  }

  boolean isSilent(long nowMs) {
    return nowMs >= echoMs + silenceLimitMs();
  }

  /** Whether a Pulse is needed before the next look at the clock, which is at the given time. */
  boolean needsPulseBefore(long nextLookMs) {
    return nextLookMs - pulsedAtMs > Math.min(silenceLimitMs() / 4, LONGEST_PULSE_GAP_MS);
  }

  void send(SidecarMessage.Builder message, long nowMs) {
    if (message.hasPulse()) {
      pulsedAtMs = nowMs;
    }
    coordinator.onNext(message.setClockMs(nowMs).build());
  }

  /** With no failure, the call ends well. */
  void end(CallFailure failure) {
    if (failure == null) {
      coordinator.onCompleted();
    } else {
      coordinator.onError(failure.toStatus());
    }
  }

  private long silenceLimitMs() {
    return Integer.toUnsignedLong(hello.getSilenceLimitMs());
  }
}
