package landfall.sidecar.query;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import landfall.proto.v1.Read;
import landfall.sidecar.columns.ResultColumns;
import landfall.sidecar.dialect.UsersSql;
import landfall.sidecar.failure.CallFailure;
import landfall.sidecar.rows.KeyedHashes;

/**
 * Columns are hidden by their names, so a query must not select one under another. Only its text is
 * judged: a name that a view or a UNION gives is not seen, nor a column that the text does not
 * name.
 */
final class HiddenNames {
  private static final Pattern NAME = Pattern.compile("[\\p{L}_\"`].*", Pattern.DOTALL);
  private static final Pattern OPERATOR = Pattern.compile("[-+*/|&^%<>=~#@]");
  private static final Pattern BEFORE_TABLE = Pattern.compile("(?i)FROM|JOIN|LATERAL|APPLY|,");
  private static final Pattern AFTER_TABLE =
      Pattern.compile("(?i)JOIN|ON|USING|WHERE|HAVING|UNION|EXCEPT|INTERSECT|MINUS");
  private static final Pattern CTE_HINT = Pattern.compile("(?i)NOT|MATERIALIZED");

  /** What lies between two parentheses. */
  private static final class Level {
    int start;
    boolean isQuery;
    boolean isSelecting;

    /** A hidden column in the item being selected, and one in any item. */
    String used;

    String carried;

    void use(String column) {
      if (isSelecting && column != null) {
        used = column;
        carried = column;
      }
    }
  }

  private final Read read;
  private final List<String> words = new ArrayList<>();

  static void refuseRenaming(Read read) {
    if (read.getExcludeMatchingCount() + read.getHashCount() > 0) {
      new HiddenNames(read).check();
    }
  }

  /** Leaves out qualifiers, and the brackets that some sources put around a name. */
  private HiddenNames(Read read) {
    this.read = read;
    for (MatchResult token : UsersSql.tokens(read.getQuery())) {
      if (token.group().equals(".") && isName(words.size() - 1)) {
        words.remove(words.size() - 1);
      } else if (!"[]".contains(token.group())) {
        words.add(token.group());
      }
    }
  }

  private void check() {
    var outer = new ArrayDeque<Level>();
    var level = new Level();
    for (int at = 0; at < words.size(); at++) {
      switch (word(at).toUpperCase(Locale.ROOT)) {
        case "(" -> {
          outer.push(level);
          level = new Level();
          level.start = at;
          level.isSelecting = outer.getFirst().isSelecting;
        }
        case ")" -> {
          endItem(level, at);
          String carried = level.carried;
          if (carried != null && level.isQuery && hasColumnList(level.start, at)) {
            throw CallFailure.badRequest(
                ("the query has a list of column names, which may rename the hidden column %s;"
                        + " remove the list, and keep its name")
                    .formatted(carried));
          }
          level = outer.isEmpty() ? level : outer.pop();
          level.use(carried);
        }
        case "SELECT" -> {
          level.isQuery = true;
          level.isSelecting = true;
        }
        case "FROM" -> {
          if (level.isQuery && !word(at - 1).equalsIgnoreCase("DISTINCT")) {
            endItem(level, at);
            level.isSelecting = false;
          }
        }
        case "," -> endItem(level, at);
        default -> level.use(isHidden(at) && !word(at + 1).equals("(") ? word(at) : null);
      }
    }
    endItem(level, words.size());
  }

  /** An item takes its name from its last word, unless that is an operand. */
  private void endItem(Level level, int end) {
    if (!level.isQuery || level.used == null) {
      return;
    }
    if (!isHidden(end - 1) || OPERATOR.matcher(word(end - 2)).matches()) {
      throw CallFailure.badRequest(
          ("the query would land the hidden column %s, or a value made from it, under a name that"
                  + " is not hidden; keep its name, or make the value in a view at the source")
              .formatted(level.used));
    }
    level.used = null;
  }

  /** Whether a subquery stands as in {@code t(a, b) AS (...)} or {@code FROM (...) t(a, b)}. */
  private boolean hasColumnList(int start, int end) {
    int before = start - 1;
    while (CTE_HINT.matcher(word(before)).matches()) {
      before--;
    }
    if (word(before).equalsIgnoreCase("AS")) {
      return word(before - 1).equals(")");
    }
    int alias = word(end + 1).equalsIgnoreCase("AS") ? end + 2 : end + 1;
    return BEFORE_TABLE.matcher(word(start - 1)).matches()
        && isName(alias)
        && !AFTER_TABLE.matcher(word(alias)).matches()
        && word(alias + 1).equals("(");
  }

  private boolean isHidden(int at) {
    String name = word(at).replaceAll("^[\"`]|[\"`]$", "");
    return isName(at) && (ResultColumns.isMatched(read, name) || KeyedHashes.names(read, name));
  }

  private boolean isName(int at) {
    return NAME.matcher(word(at)).matches();
  }

  private String word(int at) {
    return at < 0 || at >= words.size() ? "" : words.get(at);
  }
}
