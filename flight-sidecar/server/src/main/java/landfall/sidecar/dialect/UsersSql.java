package landfall.sidecar.dialect;

import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import landfall.sidecar.failure.CallFailure;

/**
 * A filter, an expression or a query that goes inside Landfall's own SQL. The checks here are for
 * slips: what an outside client sends has passed the read-only guard.
 */
public final class UsersSql {
  private static final Pattern TOKEN =
      Pattern.compile(
          "--[^\\r\\n]*+|/\\*(?s:.*?)(?:\\*/|\\z)|'[^']*+'|\"[^\"]*+\"|`[^`]*+`"
              + "|[\\p{L}\\p{N}_$]++|\\S");

  private UsersSql() {}

  /** Its words, marks and whole quotes, with no comments. */
  public static List<MatchResult> tokens(String sql) {
    return TOKEN
        .matcher(sql)
        .results()
        .filter(token -> !token.group().startsWith("--") && !token.group().startsWith("/*"))
        .toList();
  }

  /** A query may end as it would in a console. */
  public static String subquery(String query) {
    List<MatchResult> tokens = tokens(query);
    int end = query.length();
    for (int at = tokens.size() - 1; at >= 0 && tokens.get(at).group().equals(";"); at--) {
      end = tokens.get(at).start();
    }
    return enclose(query.substring(0, end).strip());
  }

  /** Keeps it from running into what follows it. */
  public static String enclose(String sql) {
    boolean mayEndInComment = sql.contains("--") || sql.contains("#");
    return "(" + single(sql) + (mayEndInComment ? "\n)" : ")");
  }

  static String single(String sql) {
    if (tokens(sql).stream().anyMatch(token -> token.group().equals(";"))) {
      throw CallFailure.badRequest("a filter, expression or query cannot hold a semicolon: " + sql);
    }
    return sql;
  }
}
