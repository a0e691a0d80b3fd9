package landfall.sidecar.fake;

import io.grpc.ManagedChannel;
import io.grpc.netty.NettyChannelBuilder;
import io.grpc.stub.StreamObserver;
import java.util.concurrent.CompletableFuture;
import landfall.proto.v1.AdmissionGrpc;
import landfall.proto.v1.CoordinatorMessage;
import landfall.proto.v1.Hello;
import landfall.proto.v1.SidecarMessage;
import org.apache.arrow.flight.CallOption;
import org.apache.arrow.flight.FlightCallHeaders;
import org.apache.arrow.flight.HeaderCallOption;

/** Attaches over gRPC and grants every request at once. */
public final class GrantingRun implements StreamObserver<SidecarMessage>, AutoCloseable {
  private final CompletableFuture<String> attachment = new CompletableFuture<>();
  private final CompletableFuture<Void> ended = new CompletableFuture<>();
  private final ManagedChannel channel;
  private final StreamObserver<CoordinatorMessage> link;

  public GrantingRun(int port) {
    channel = NettyChannelBuilder.forAddress("127.0.0.1", port).usePlaintext().build();
    link = AdmissionGrpc.newStub(channel).attach(this);
    var hello = Hello.newBuilder().setSilenceLimitMs(Integer.MAX_VALUE);
    say(CoordinatorMessage.newBuilder().setHello(hello));
  }

  /** Marks a Flight call as this run's own. */
  public CallOption header() {
    var headers = new FlightCallHeaders();
    headers.insert("landfall-attachment", attachment.join());
    return new HeaderCallOption(headers);
  }

  public void detach() {
    synchronized (this) {
      link.onCompleted();
    }
    ended.join();
  }

  private synchronized void say(CoordinatorMessage.Builder message) {
    link.onNext(message.build());
  }

  @Override
  public void onNext(SidecarMessage message) {
    if (message.hasWelcome()) {
      attachment.complete(message.getWelcome().getAttachment());
    } else if (message.hasRequest()) {
      say(CoordinatorMessage.newBuilder().setGrant(message.getRequest().getId()));
    }
  }

  @Override
  public void onError(Throwable error) {
    attachment.completeExceptionally(error);
    ended.completeExceptionally(error);
  }

  @Override
  public void onCompleted() {
    ended.complete(null);
  }

  @Override
  public void close() {
    channel.shutdownNow();
  }
}
