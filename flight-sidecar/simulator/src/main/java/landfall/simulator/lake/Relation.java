package landfall.simulator.lake;

import java.util.List;
import org.h2.value.Value;

/** Rows as they stood at one moment. They can be read any number of times, and are made lazily. */
public record Relation(List<Field> fields, Iterable<Cells> rows) {
  /** One row. The cell after its last field is the time at which it entered the lake. */
  public interface Cells {
    Value get(int index);
  }
}
