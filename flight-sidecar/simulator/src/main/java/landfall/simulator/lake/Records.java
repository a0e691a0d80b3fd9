package landfall.simulator.lake;

import java.util.Arrays;
import java.util.Optional;

/** Which variations of its records a table shows. */
public enum Records {
  CURRENT("current"),
  WITH_DELETED("includeDeleted"),
  WITH_ARCHIVED_AND_DELETED("includeArchivedAndDeleted"),
  ALL_VARIATIONS("allVariations");

  private final String function;

  Records(String function) {
    this.function = function;
  }

  public static Optional<Records> named(String function) {
    return Arrays.stream(values()).filter(r -> r.function.equalsIgnoreCase(function)).findAny();
  }

  boolean shows(boolean newest, boolean deleted, boolean archived) {
    return switch (this) {
      case CURRENT -> newest && !deleted && !archived;
      case WITH_DELETED -> newest && !archived;
      case WITH_ARCHIVED_AND_DELETED -> newest;
      case ALL_VARIATIONS -> true;
    };
  }
}
