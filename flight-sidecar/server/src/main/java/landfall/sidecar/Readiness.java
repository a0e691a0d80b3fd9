package landfall.sidecar;

import io.grpc.Metadata;
import io.grpc.ServerCall;
import io.grpc.ServerCallHandler;
import io.grpc.ServerInterceptor;
import io.grpc.ServerInterceptors;
import io.grpc.ServerServiceDefinition;
import io.grpc.health.v1.HealthCheckResponse.ServingStatus;
import io.grpc.protobuf.services.HealthStatusManager;
import java.time.Duration;
import landfall.sidecar.driver.DriverLoader;
import landfall.sidecar.threads.Background;

/** Whether the sidecar can take work, and the standard gRPC health service that says so. */
final class Readiness implements ServerInterceptor {
  private static final Duration POLL = Duration.ofSeconds(1);

  private final HealthStatusManager health = new HealthStatusManager();
  private final DriverLoader drivers;
  private volatile boolean stopping;

  Readiness(DriverLoader drivers) {
    this.drivers = drivers;
    health.setStatus("liveness", ServingStatus.SERVING);
    publish(false);
  }

  ServerServiceDefinition service() {
    return ServerInterceptors.intercept(health.getHealthService(), this);
  }

  /** Loads the driver, if its files have arrived. */
  boolean check() {
    return publish(!stopping && drivers.notReady().isEmpty());
  }

  /** Looks until the driver has loaded, which is for good, and then runs the action. */
  void whenReady(Runnable action) {
    Background.run(
        () -> {
          if (check()) {
            action.run();
          } else if (!stopping) {
            Background.after(POLL, () -> whenReady(action));
          }
        });
  }

  void stop() {
    stopping = true;
    publish(false);
  }

  private synchronized boolean publish(boolean loaded) {
    boolean ready = loaded && !stopping;
    health.setStatus(
        HealthStatusManager.SERVICE_NAME_ALL_SERVICES,
        ready ? ServingStatus.SERVING : ServingStatus.NOT_SERVING);
    return ready;
  }

  /** An answer is never older than its question. */
  @Override
  public <Q, A> ServerCall.Listener<Q> interceptCall(
      ServerCall<Q, A> call, Metadata headers, ServerCallHandler<Q, A> next) {
    check();
    return next.startCall(call, headers);
  }
}
