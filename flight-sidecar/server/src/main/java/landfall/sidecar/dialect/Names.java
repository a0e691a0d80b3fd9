package landfall.sidecar.dialect;

import java.util.List;
import java.util.regex.Pattern;
import landfall.proto.v1.Failure;
import landfall.proto.v1.TableId;
import landfall.sidecar.failure.CallFailure;

/**
 * Turns users' names into SQL.
 *
 * @param columns the table's columns as the source spells them, or null if they were not looked up
 */
public record Names(String quoteMark, List<String> columns) {
  /** Spaces and dots are no sign of an expression: column names have both. */
  private static final Pattern EXPRESSION =
      Pattern.compile("[()\"'`+*/|]|::|\\s-\\s|(?i:^case\\s|\\sat\\s+time\\s+zone\\s)");

  private static final Pattern FUNCTION_CALL = Pattern.compile("[\\w.]+\\s*\\([^()]*\\)");

  /** For a source that quotes as the standard says, and whose columns are not known. */
  public static final Names STANDARD = new Names("\"", null);

  /** The table's name for messages. */
  public static String show(TableId table) {
    return table.getSchema().isEmpty()
        ? table.getName()
        : table.getSchema() + "." + table.getName();
  }

  /** Whether the text looks like SQL, and so would not be quoted as a name. */
  public static boolean isExpression(String text) {
    return EXPRESSION.matcher(text).find();
  }

  public String quote(String name) {
    return quoteMark + name.replace(quoteMark, quoteMark + quoteMark) + quoteMark;
  }

  public String table(TableId table) {
    String name = quote(table.getName());
    return table.getSchema().isEmpty() ? name : quote(table.getSchema()) + "." + name;
  }

  /** The column of exactly this name, or else those that differ only in case. */
  public List<String> matching(String name) {
    return columns.contains(name)
        ? List.of(name)
        : columns.stream().filter(name::equalsIgnoreCase).toList();
  }

  /** The source's spelling of a column that must exist. */
  public String spelling(String name) {
    List<String> found = columns == null ? List.of(name) : matching(name);
    if (found.isEmpty()) {
      throw new CallFailure(Failure.FAILURE_NOT_FOUND, "the table has no column named " + name);
    }
    if (found.size() > 1) {
      throw CallFailure.badRequest(
          "column %s could be %s; spell it exactly".formatted(name, String.join(" or ", found)));
    }
    return found.get(0);
  }

  /** Where the columns are known, the source can judge anything else, such as `rowid`. */
  public boolean isColumn(String text) {
    return columns == null ? !isExpression(text) : !matching(text).isEmpty();
  }

  public String columnOrExpression(String text) {
    if (isColumn(text)) {
      return quote(spelling(text));
    }
    String expression = text.strip();
    return FUNCTION_CALL.matcher(expression).matches()
        ? UsersSql.single(expression)
        : UsersSql.enclose(expression);
  }
}
