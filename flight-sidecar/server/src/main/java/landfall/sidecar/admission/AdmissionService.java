package landfall.sidecar.admission;

import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.StreamObserver;
import java.util.function.Supplier;
import landfall.proto.v1.AdmissionGrpc;
import landfall.proto.v1.CoordinatorMessage;
import landfall.proto.v1.Failure;
import landfall.proto.v1.SidecarInfo;
import landfall.proto.v1.SidecarMessage;
import landfall.sidecar.failure.CallFailure;

/** The Attach call. */
public final class AdmissionService extends AdmissionGrpc.AdmissionImplBase {
  private final Gate gate;
  private final Supplier<SidecarInfo> info;

  public AdmissionService(Gate gate, Supplier<SidecarInfo> info) {
    this.gate = gate;
    this.info = info;
  }

  @Override
  public StreamObserver<CoordinatorMessage> attach(StreamObserver<SidecarMessage> coordinator) {
    if (coordinator instanceof ServerCallStreamObserver<SidecarMessage> call) {
      // With a handler set, gRPC drops a message to a cancelled call instead of throwing.
      call.setOnCancelHandler(() -> {});
    }
    return new Link(coordinator);
  }

  private final class Link implements StreamObserver<CoordinatorMessage> {
    private final StreamObserver<SidecarMessage> coordinator;
    private boolean greeted;
    private Attachment attachment;

    Link(StreamObserver<SidecarMessage> coordinator) {
      this.coordinator = coordinator;
    }

    @Override
    public void onNext(CoordinatorMessage message) {
      if (attachment != null) {
        gate.receive(attachment, message);
      } else if (!greeted) {
        greeted = true;
        try {
          attachment = greet(message);
        } catch (CallFailure failure) {
          coordinator.onError(failure.toStatus());
        }
      }
    }

    private Attachment greet(CoordinatorMessage first) {
      if (first.getHello().getSilenceLimitMs() == 0) {
        throw CallFailure.badRequest("Attach must start with a Hello that has a silence limit");
      }
      SidecarInfo current = info.get();
      if (!current.getNotReady().isEmpty()) {
        throw new CallFailure(Failure.FAILURE_NOT_READY, current.getNotReady());
      }
      return gate.attach(first.getHello(), current, coordinator);
    }

    @Override
    public void onError(Throwable error) {
      gate.detach(attachment, new CallFailure(Failure.FAILURE_LINK_LOST, "its link closed"));
    }

    @Override
    public void onCompleted() {
      if (greeted) {
        gate.detach(attachment, null);
      } else {
        coordinator.onCompleted();
      }
    }
  }
}
