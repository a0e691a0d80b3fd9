package landfall.simulator.account;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import landfall.simulator.folder.Journal;

/** The faults that have been scripted for a tenant and not yet released. */
final class Script {
  private final Journal<Fault> journal;
  private final Path state;
  private final Map<String, Fault> faults = new LinkedHashMap<>();

  Script(Path folder, Path state) {
    journal = new Journal<>(folder.resolve("faults.jsonl"), Fault.class);
    this.state = state;
  }

  synchronized List<Fault> matching(String point, String sql, List<String> tables) {
    journal.catchUp(this::apply);
    return faults.values().stream().filter(fault -> fault.matches(point, sql, tables)).toList();
  }

  synchronized boolean isReleased(Fault fault) {
    journal.catchUp(this::apply);
    return !faults.containsKey(fault.id());
  }

  /** Counts one match, across processes, by creating the next numbered file. */
  boolean fires(Fault fault) {
    try {
      for (int match = 0; match < fault.skip() + fault.times(); match++) {
        if (state.resolve("fault-" + fault.id() + "-" + match).toFile().createNewFile()) {
          return match >= fault.skip();
        }
      }
      return fault.times() == 0;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private void apply(Fault fault) {
    if (fault.action().equals("release")) {
      faults.remove(fault.id());
    } else {
      faults.put(fault.id(), fault);
    }
  }
}
