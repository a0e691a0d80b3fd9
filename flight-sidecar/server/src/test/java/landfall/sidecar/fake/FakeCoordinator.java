package landfall.sidecar.fake;

import io.grpc.stub.StreamObserver;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import landfall.proto.v1.CoordinatorMessage;
import landfall.proto.v1.Hello;
import landfall.proto.v1.Request;
import landfall.proto.v1.SidecarInfo;
import landfall.proto.v1.SidecarMessage;
import landfall.proto.v1.Welcome;
import landfall.sidecar.admission.AdmissionService;
import landfall.sidecar.admission.Gate;

/** The other end of Attach. It records what it hears, and grants only when told to. */
public final class FakeCoordinator implements StreamObserver<SidecarMessage> {
  public final List<SidecarMessage> heard = new CopyOnWriteArrayList<>();
  public final CompletableFuture<Void> ended = new CompletableFuture<>();
  public final StreamObserver<CoordinatorMessage> link;

  public FakeCoordinator(Gate gate, String runId, int silenceLimitMs) {
    this(new AdmissionService(gate, SidecarInfo::getDefaultInstance), runId, silenceLimitMs);
  }

  public FakeCoordinator(AdmissionService service, String runId, int silenceLimitMs) {
    link = service.attach(this);
    var hello = Hello.newBuilder().setRunId(runId).setSilenceLimitMs(silenceLimitMs);
    say(CoordinatorMessage.newBuilder().setHello(hello));
  }

  public void say(CoordinatorMessage.Builder message) {
    link.onNext(message.build());
  }

  public void grant(long id) {
    say(CoordinatorMessage.newBuilder().setGrant(id));
  }

  public Welcome welcome() {
    return heard.get(0).getWelcome();
  }

  public List<Request> requests() {
    return heard.stream().filter(SidecarMessage::hasRequest).map(m -> m.getRequest()).toList();
  }

  public List<Long> releases() {
    return heard.stream().filter(SidecarMessage::hasRelease).map(m -> m.getRelease()).toList();
  }

  @Override
  public void onNext(SidecarMessage message) {
    heard.add(message);
  }

  @Override
  public void onError(Throwable error) {
    ended.completeExceptionally(error);
  }

  @Override
  public void onCompleted() {
    ended.complete(null);
  }
}
