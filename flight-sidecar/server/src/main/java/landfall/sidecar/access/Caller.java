package landfall.sidecar.access;

import io.grpc.Context;
import landfall.proto.v1.Failure;
import landfall.sidecar.failure.CallFailure;

/**
 * Who is making a call.
 *
 * @param connection the peer's address and port, which tells one outside client from another
 */
public record Caller(String connection, boolean readOnly) {
  static final Context.Key<Caller> KEY = Context.key("caller");

  /** Only on the thread that received the call. */
  public static Caller current() {
    return KEY.get();
  }

  public void requireFullAccess(String toDo) {
    if (readOnly) {
      throw new CallFailure(
          Failure.FAILURE_DENIED,
          "the read-only token cannot " + toDo + "; use the one in the sidecar's --token-file");
    }
  }
}
