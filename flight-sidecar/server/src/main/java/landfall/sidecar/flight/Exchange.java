package landfall.sidecar.flight;

import io.grpc.Context;
import java.util.function.Consumer;
import landfall.proto.v1.Failure;
import landfall.sidecar.admission.Call;
import landfall.sidecar.admission.Gate;
import landfall.sidecar.failure.CallFailure;
import landfall.sidecar.threads.Background;
import org.apache.arrow.flight.FlightConstants;
import org.apache.arrow.flight.FlightProducer.CallContext;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One Flight call, from its headers to its status. Make it on the thread that received it. */
final class Exchange implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Exchange.class);
  private static final String ATTACHMENT_HEADER = "landfall-attachment";

  private final Gate gate;
  private final String attachment;
  private final Context grpc = Context.current();
  private String subject;
  private Call call;

  /** The subject names the call in the log. */
  Exchange(Gate gate, CallContext context, String subject) {
    this.gate = gate;
    this.attachment =
        context.getMiddleware(FlightConstants.HEADER_KEY).headers().get(ATTACHMENT_HEADER);
    this.subject = subject;
  }

  void isAbout(String subject) {
    this.subject = subject;
  }

  /** Registers with the gate on first use, so a call that needs no source is never refused. */
  Call call() {
    if (call == null) {
      Call begun = gate.begin(attachment);
      grpc.addListener(
          ended -> begun.cancel(new CallFailure(Failure.FAILURE_CANCELLED, "the client cancelled")),
          Runnable::run);
      call = begun;
    }
    return call;
  }

  /** Runs on another thread, because gRPC delivers no callbacks until the handler has returned. */
  void serve(Runnable body, Runnable onSuccess, Consumer<Throwable> onFailure) {
    Background.run(
        () -> {
          try (this) {
            try {
              body.run();
              onSuccess.run();
            } catch (RuntimeException | Error e) {
              onFailure.accept(logged(CallFailure.of(e)).toStatus());
            }
          }
        });
  }

  private CallFailure logged(CallFailure failure) {
    if (grpc.isCancelled()) {
      LOG.info("{} was cancelled by its client", subject);
    } else {
      String kind = failure.kind().name().substring("FAILURE_".length());
      LOG.warn("{} failed with {}: {}", subject, kind, failure.getMessage());
    }
    LOG.debug("the failure in full", failure);
    return failure;
  }

  @Override
  public void close() {
    if (call != null) {
      call.close();
    }
  }
}
