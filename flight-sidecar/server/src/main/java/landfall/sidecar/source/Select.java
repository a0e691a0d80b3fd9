package landfall.sidecar.source;

import java.util.List;
import java.util.stream.Stream;

/** A query in parts, each of which is SQL already. */
record Select(String columns, String from, List<String> conditions) {
  static Select from(String from) {
    return new Select("*", from, List.of());
  }

  Select of(String columns) {
    return new Select(columns, from, conditions);
  }

  Select and(String condition) {
    return new Select(
        columns, from, Stream.concat(conditions.stream(), Stream.of(condition)).toList());
  }

  String sql() {
    String where = conditions.isEmpty() ? "" : " WHERE " + String.join(" AND ", conditions);
    return "SELECT " + columns + " FROM " + from + where;
  }
}
