package landfall.sidecar.dialect.postgres;

import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.StringJoiner;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import landfall.sidecar.dialect.Dialect;
import landfall.sidecar.dialect.Optionally;

/**
 * Replaces what a session inherits from its server, database and role. Each setting lasts for one
 * transaction, since behind a pooler the next may be another client's.
 */
final class PostgresSession {
  /**
   * At a stricter level, the snapshot would be older than the locks: see {@link
   * PostgresDialect#withoutRows}.
   */
  private static final String TRANSACTION =
      "SET TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY";

  /** Those that the server lacks are left out. The driver sets the encoding and the date style. */
  private static final Map<String, String> SETTINGS =
      Map.ofEntries(
          // How values are spelled
          Map.entry("TimeZone", "UTC"),
          Map.entry("IntervalStyle", "postgres"),
          Map.entry("extra_float_digits", "3"),
          Map.entry("bytea_output", "hex"),
          Map.entry("xmlbinary", "base64"),
          Map.entry("quote_all_identifiers", "off"),
          Map.entry("lc_numeric", "C"),
          Map.entry("lc_time", "C"),
          // What SQL means, and which rows it gives
          Map.entry("standard_conforming_strings", "on"),
          Map.entry("array_nulls", "on"),
          Map.entry("transform_null_equals", "off"),
          Map.entry("xmloption", "content"),
          Map.entry("gin_fuzzy_search_limit", "0"),
          Map.entry("row_security", "on"),
          // The driver streams only inside a transaction, which is idle while the client reads.
          Map.entry("idle_in_transaction_session_timeout", "0"),
          Map.entry("exit_on_error", "off"));

  private static final String FACTS =
      """
      SELECT pg_catalog.pg_backend_pid(), pg_catalog.current_setting('server_encoding'), current_user,
             (SELECT reset_val FROM pg_catalog.pg_settings WHERE name = 'search_path'),
             ARRAY(SELECT name FROM pg_catalog.pg_settings),
             ARRAY(SELECT nspname::text FROM pg_catalog.pg_namespace n
                   WHERE EXISTS (SELECT 1 FROM pg_catalog.pg_class
                                 WHERE relnamespace = n.oid AND relkind IN ('r', 'p', 'v', 'm', 'f'))),
             pg_catalog.current_setting('application_name')""";

  /**
   * The server takes 1 KiB for each binary cell, and glibc may hand it back to the kernel after
   * every wide row, which more than doubles a read's time. Once it has seen a large block freed, it
   * keeps twice that much.
   */
  private static final String KEEP_FREED_MEMORY =
      "SELECT pg_catalog.length(pg_catalog.repeat(' ', 2000000))";

  private static final Pattern SCHEMA = Pattern.compile("\"((?:[^\"]|\"\")*)\"|[^\\s,]+");
  private static final String NAME = "application_name = 'landfall'";
  private static final String OWN_SCHEMA = "$user";

  private PostgresSession() {}

  static Dialect.Setup prepare(Connection connection) throws SQLException {
    var opening = new StringJoiner("; ").add(TRANSACTION);
    boolean unchecked;
    try (Statement statement = connection.createStatement();
        ResultSet facts = statement.executeQuery(FACTS)) {
      facts.next();
      List<String> known = List.of((String[]) facts.getArray(5).getArray());
      new TreeMap<>(SETTINGS)
          .forEach(
              (name, value) -> {
                if (known.contains(name)) {
                  opening.add("SET LOCAL %s = '%s'".formatted(name, value));
                }
              });
      List<String> withTables = List.of((String[]) facts.getArray(6).getArray());
      opening.add(
          "SET LOCAL search_path = "
              + searchPath(facts.getString(4), facts.getString(3), withTables));
      unchecked = facts.getString(2).equals("SQL_ASCII");
      // A pooler gives itself away by announcing a process that is not the server's.
      Object announced =
          Optionally.get(() -> connection.getClass().getMethod("getBackendPID").invoke(connection))
              .orElse(0);
      boolean direct = announced.equals(facts.getInt(1));
      if (facts.getString(7).isEmpty()) {
        if (direct) {
          statement.execute("SET " + NAME);
        } else {
          opening.add("SET LOCAL " + NAME);
        }
      }
      if (direct) {
        receiveBinary(connection);
        statement.execute(KEEP_FREED_MEMORY);
      }
    }
    connection.setReadOnly(true);
    connection.setAutoCommit(false);
    return new Dialect.Setup(opening.toString(), true, unchecked);
  }

  /**
   * The first schema of the path gives tables their short names. The usual path starts with one
   * named like the login, so creating that would rename them all. It comes last instead, unless it
   * is the only one that has tables.
   */
  private static String searchPath(String setting, String user, List<String> withTables) {
    List<String> path =
        SCHEMA
            .matcher(Objects.requireNonNullElse(setting, "public"))
            .results()
            .map(
                name ->
                    name.group(1) != null
                        ? name.group(1).replace("\"\"", "\"")
                        : name.group().toLowerCase(Locale.ROOT))
            .collect(Collectors.toCollection(ArrayList::new));
    // Left out, it is searched first, and nobody's function can stand in for the server's own.
    if (path.indexOf("pg_catalog") > 0) {
      path.remove("pg_catalog");
    }
    boolean onlyOwn = withTables.contains(user) && path.stream().noneMatch(withTables::contains);
    if (!onlyOwn && path.remove(OWN_SCHEMA)) {
      path.add(OWN_SCHEMA);
    }
    return path.isEmpty()
        ? "''"
        : path.stream().map(PostgresDialect::text).collect(Collectors.joining(", "));
  }

  static boolean receivesBinary(Connection connection) {
    return Optionally.get(
            () -> connection.getClass().getMethod("getPrepareThreshold").invoke(connection))
        .equals(Optional.of(-1));
  }

  /** The driver does this only through named statements, which would outlive a transaction. */
  private static void receiveBinary(Connection connection) {
    Optionally.run(
        () -> {
          if (!connection.getMetaData().getURL().contains("prepareThreshold=")) {
            connection
                .getClass()
                .getMethod("setPrepareThreshold", int.class)
                .invoke(connection, -1);
          }
        });
  }
}
