package landfall.sidecar.flight;

import io.grpc.Context;
import java.util.Locale;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Supplier;
import landfall.proto.v1.Failure;
import landfall.sidecar.access.Caller;
import landfall.sidecar.admission.Call;
import landfall.sidecar.admission.Gate;
import landfall.sidecar.failure.CallFailure;
import landfall.sidecar.metrics.Metrics;
import landfall.sidecar.threads.Background;
import org.apache.arrow.flight.CallHeaders;
import org.apache.arrow.flight.FlightConstants;
import org.apache.arrow.flight.FlightProducer.CallContext;
import org.apache.arrow.flight.FlightProducer.StreamListener;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One Flight call, from its headers to its status. Make it on the thread that received it. */
public final class Exchange implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Exchange.class);
  private static final String ATTACHMENT_HEADER = "landfall-attachment";
  private static final Set<Failure> REFUSALS =
      Set.of(Failure.FAILURE_DENIED, Failure.FAILURE_CROWDED, Failure.FAILURE_BAD_REQUEST);

  private final Gate gate;
  private final Metrics metrics;
  private final CallHeaders headers;
  private final String attachment;
  private final Context grpc = Context.current();
  private final Caller caller = Caller.current();
  private String subject;
  private Call call;

  /** The subject names the call in the log. */
  public Exchange(Gate gate, Metrics metrics, CallContext context, String subject) {
    this.gate = gate;
    this.metrics = metrics;
    this.headers = context.getMiddleware(FlightConstants.HEADER_KEY).headers();
    this.attachment = header(ATTACHMENT_HEADER);
    this.subject = subject;
  }

  public void isAbout(String subject) {
    this.subject = subject;
  }

  /** Null if it was not sent. */
  public String header(String name) {
    return headers.get(name);
  }

  public Caller caller() {
    return caller;
  }

  public boolean isOutside() {
    return attachment == null;
  }

  /** Registers with the gate on first use, so a call that needs no source is never refused. */
  public Call call() {
    if (call == null) {
      if (!isOutside()) {
        caller.requireFullAccess("act for a run");
      }
      Call begun = gate.begin(attachment);
      begun.comesFrom(caller.connection());
      grpc.addListener(
          ended -> begun.cancel(new CallFailure(Failure.FAILURE_CANCELLED, "the client cancelled")),
          Runnable::run);
      call = begun;
    }
    return call;
  }

  /** For a call that Flight wants answered on the thread that received it. */
  public <T> T answer(Supplier<T> body) {
    try (this) {
      return body.get();
    } catch (RuntimeException | Error e) {
      throw noted(CallFailure.of(e)).toStatus();
    }
  }

  /** Runs on another thread, because gRPC delivers no callbacks until the handler has returned. */
  public void serve(Runnable body, StreamListener<?> listener) {
    serve(body, listener::onCompleted, failure -> listener.onError(failure.toStatus()));
  }

  /** The same for a DoGet. */
  public void stream(Runnable body, Pump pump) {
    metrics.streamStarted(isOutside());
    serve(
        body,
        () -> {
          pump.complete();
          metrics.streamEnded(isOutside(), "ok");
        },
        failure -> {
          metrics.streamEnded(isOutside(), reason(failure).toLowerCase(Locale.ROOT));
          pump.fail(failure.toStatus());
        });
  }

  private void serve(Runnable body, Runnable onSuccess, Consumer<CallFailure> onFailure) {
    Background.run(
        () -> {
          try (this) {
            try {
              body.run();
              onSuccess.run();
            } catch (RuntimeException | Error e) {
              onFailure.accept(noted(CallFailure.of(e)));
            }
          }
        });
  }

  private CallFailure noted(CallFailure failure) {
    if (grpc.isCancelled()) {
      LOG.info("{} was cancelled by its client", subject);
    } else {
      LOG.warn("{} failed with {}: {}", subject, reason(failure), failure.getMessage());
    }
    LOG.debug("the failure in full", failure);
    if (REFUSALS.contains(failure.kind())) {
      metrics.refused(reason(failure).toLowerCase(Locale.ROOT));
    }
    return failure;
  }

  private static String reason(CallFailure failure) {
    return failure.kind().name().substring("FAILURE_".length());
  }

  @Override
  public void close() {
    if (call != null) {
      call.close();
    }
  }
}
