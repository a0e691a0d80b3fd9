package landfall.sidecar.doctor;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import landfall.proto.v1.ProbedCall;
import landfall.proto.v1.Support;

/** How each optional JDBC call went. An error's message is never kept: it may quote anything. */
final class Findings {
  private final Map<String, ProbedCall> byName = new LinkedHashMap<>();

  /** The calls are listed in this order, tried or not. */
  Findings(List<String> names) {
    names.forEach(name -> byName.put(name, ProbedCall.newBuilder().setName(name).build()));
  }

  /** Makes the call, unless an earlier try has settled it. */
  void attempt(String name, Callable<Support> call) {
    if (byName.get(name).getSupport() != Support.SUPPORT_NOT_TRIED) {
      return;
    }
    var finding = ProbedCall.newBuilder().setName(name);
    try {
      finding.setSupport(call.call());
    } catch (Exception | LinkageError e) {
      finding.setSupport(Support.SUPPORT_REFUSED).setThrown(e.getClass().getName());
    }
    byName.put(name, finding.build());
  }

  List<ProbedCall> all() {
    return List.copyOf(byName.values());
  }

  static Support worksIf(boolean hadItsEffect) {
    return hadItsEffect ? Support.SUPPORT_WORKS : Support.SUPPORT_IGNORED;
  }

  /** For a setter that returned, whose getter may be missing. */
  static Support readBack(Callable<Boolean> hadItsEffect) {
    return or(() -> worksIf(hadItsEffect.call()), Support.SUPPORT_ACCEPTED);
  }

  static <T> T or(Callable<T> call, T ifRefused) {
    try {
      T value = call.call();
      return value == null ? ifRefused : value;
    } catch (Exception | LinkageError e) {
      return ifRefused;
    }
  }
}
