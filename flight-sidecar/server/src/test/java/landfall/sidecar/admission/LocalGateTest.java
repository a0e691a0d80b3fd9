package landfall.sidecar.admission;

import static landfall.sidecar.admission.LocalGate.Ruling.GRANT;
import static landfall.sidecar.admission.LocalGate.Ruling.REFUSE;
import static landfall.sidecar.admission.LocalGate.Ruling.REVOKE;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import landfall.proto.v1.Request;
import landfall.proto.v1.Right;
import landfall.sidecar.admission.LocalGate.Verdict;
import org.junit.jupiter.api.Test;

class LocalGateTest {
  private static final long DRAIN = 1000;

  private final LocalGate gate = new LocalGate(DRAIN, 3);

  @Test
  void permitsAreSharedUpToTheFirstWaitingLease() {
    var waiting = List.of(permit(2), permit(3), lease(4), permit(5));
    assertThat(gate.decide(List.of(permit(1)), waiting, 0, 0))
        .containsExactly(new Verdict(GRANT, 2), new Verdict(GRANT, 3));
  }

  @Test
  void aLeaseIsGrantedAloneAndKeepsEverythingOut() {
    assertThat(gate.decide(List.of(), List.of(lease(1), lease(2), permit(3)), 0, 0))
        .containsExactly(new Verdict(GRANT, 1));
    assertThat(gate.decide(List.of(lease(1)), List.of(lease(2), permit(3)), 0, 9 * DRAIN))
        .isEmpty();
  }

  @Test
  void leasesThatShareADrainAreRefusedTogetherAndPermitsFlowAgain() {
    var held = List.of(permit(1));
    var waiting = List.of(lease(2), lease(3), permit(4), lease(5));
    assertThat(gate.decide(held, waiting, 0, 50)).isEmpty();
    assertThat(gate.decide(held, waiting, 0, 49 + DRAIN)).isEmpty();
    assertThat(gate.decide(held, waiting, 0, 50 + DRAIN))
        .containsExactly(new Verdict(REFUSE, 2), new Verdict(REFUSE, 3), new Verdict(GRANT, 4));
  }

  @Test
  void anEssentialLeaseRevokesOnlyOutsidePermits() {
    var held = List.of(permit(1), permit(2).toBuilder().setOutside(true).build());
    var waiting = List.of(lease(3).toBuilder().setEssential(true).build());
    gate.decide(held, waiting, 0, 0);
    assertThat(gate.decide(held, waiting, 0, DRAIN)).containsExactly(new Verdict(REVOKE, 2));
  }

  @Test
  void turnsCountBothHeldOnesAndRecentQueriesAndIgnoreTheLease() {
    var held = List.of(request(1, Right.RIGHT_TURN), lease(2));
    var waiting = List.of(request(3, Right.RIGHT_TURN), request(4, Right.RIGHT_TURN));
    assertThat(gate.decide(held, waiting, 1, 0)).containsExactly(new Verdict(GRANT, 3));
    assertThat(gate.decide(held, waiting, 5, 0)).isEmpty();
  }

  @Test
  void inRandomSchedulesALeaseIsAlwaysAloneAndEveryRequestIsAnswered() {
    for (int seed = 0; seed < 300; seed++) {
      var random = new Random(seed);
      var local = new LocalGate(DRAIN, 0);
      var held = new ArrayList<Request>();
      var waiting = new ArrayList<Request>();
      for (long step = 1; step < 400; step++) {
        if (step < 60 && random.nextBoolean()) {
          Right right = random.nextInt(3) == 0 ? Right.RIGHT_LEASE : Right.RIGHT_PERMIT;
          waiting.add(
              request(step, right).toBuilder()
                  .setEssential(random.nextBoolean())
                  .setOutside(random.nextBoolean())
                  .build());
        } else if (!held.isEmpty()) {
          held.remove(random.nextInt(held.size()));
        }
        for (Verdict verdict : local.decide(held, waiting, 0, step * 300)) {
          if (verdict.ruling() == GRANT) {
            waiting.stream().filter(r -> r.getId() == verdict.id()).forEach(held::add);
          }
          waiting.removeIf(r -> r.getId() == verdict.id());
        }
        if (held.stream().anyMatch(r -> r.getRight() == Right.RIGHT_LEASE)) {
          assertThat(held).as("seed %d", seed).hasSize(1);
        }
      }
      assertThat(waiting).as("seed %d", seed).isEmpty();
    }
  }

  private static Request lease(long id) {
    return request(id, Right.RIGHT_LEASE);
  }

  private static Request permit(long id) {
    return request(id, Right.RIGHT_PERMIT);
  }

  private static Request request(long id, Right right) {
    return Request.newBuilder().setId(id).setRight(right).build();
  }
}
