package landfall.sidecar.source;

import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import landfall.proto.v1.CatalogTable;
import landfall.proto.v1.CursorValue;
import landfall.proto.v1.Failure;
import landfall.proto.v1.SidecarInfo;
import landfall.proto.v1.SourceClock;
import landfall.sidecar.read.ValueRules;

/** MariaDB and MySQL, through either one's driver. */
final class MariaDbDialect extends Dialect {
  private static final String CATALOG =
      """
      SELECT IF(BINARY table_schema = DATABASE(), '', table_schema), table_name, table_type,
             table_rows, data_length
      FROM information_schema.tables
      WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED', 'VIEW')
        AND table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')
      ORDER BY 1, 2""";

  @Override
  public SidecarInfo.Builder info() {
    return SidecarInfo.newBuilder().setDialect("mariadb");
  }

  @Override
  public ValueRules valueRules() {
    return ValueRules.mariadb();
  }

  /** A TINYINT(1) holds up to 127, and a YEAR is a number. */
  @Override
  public Map<String, String> connectionProperties() {
    return Map.of(
        "tinyInt1isBit", "false",
        "yearIsDateType", "false",
        "useServerPrepStmts", "true",
        "cachePrepStmts", "false",
        "allowLocalInfile", "false");
  }

  /** A TIMESTAMP is shown in the session's zone, and the server hangs up on a slow reader. */
  @Override
  boolean prepare(Connection connection) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      statement.execute("SET time_zone = '+00:00', net_write_timeout = 86400");
      statement.execute("SET SESSION TRANSACTION READ ONLY");
    }
    connection.setAutoCommit(false);
    return true;
  }

  @Override
  void reset(Connection connection) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      statement.execute("DO RELEASE_ALL_LOCKS(), LAST_INSERT_ID(0)");
    }
    prepare(connection);
  }

  @Override
  String quoteMark(Connection connection) {
    return "`";
  }

  /** The text protocol rounds a FLOAT to six digits. */
  @Override
  boolean preparesQueries() {
    return true;
  }

  /** MySQL's own driver holds the whole result unless it is given this one value. */
  @Override
  Optional<Integer> fetchSize(Connection connection, int rows, boolean chosenByUser) {
    boolean mySqlDriver = connection.getClass().getName().startsWith("com.mysql.");
    return Optional.of(mySqlDriver ? Integer.MIN_VALUE : rows);
  }

  /** {@code Statement.cancel} does nothing between fetches, and closing reads to the last row. */
  @Override
  void cancel(Connection connection, Statement statement) throws SQLException {
    cancelThrough("cancelCurrentQuery", connection, statement);
  }

  /** Missing privileges share their SQL state with syntax errors. */
  @Override
  Failure classify(SQLException error) {
    return switch (error.getErrorCode()) {
      case 1044, 1142, 1143, 1227, 1370 -> Failure.FAILURE_DENIED;
      case 1049 -> Failure.FAILURE_NOT_FOUND;
      case 1053, 1927 -> Failure.FAILURE_SESSION_LOST;
      default -> super.classify(error);
    };
  }

  @Override
  String literal(CursorValue value) {
    return switch (value.getValueCase()) {
      case DATE -> "DATE '" + LocalDate.ofEpochDay(value.getDate()) + "'";
      case TIMESTAMP, INSTANT ->
          "TIMESTAMP '" + CursorValues.sqlText(CursorValues.number(value)) + "'";
      default -> super.literal(value);
    };
  }

  @Override
  String limit(long rows) {
    return " LIMIT " + rows;
  }

  @Override
  public List<CatalogTable> catalog(SourceConnection source) throws SQLException {
    ResultSet rows = source.query(CATALOG);
    var tables = new ArrayList<CatalogTable>();
    while (rows.next()) {
      tables.add(
          listed(rows.getString(1), rows.getString(2))
              .setView(rows.getString(3).equals("VIEW"))
              .setEstimatedRows(wholeNumber(rows.getString(4)))
              .setEstimatedBytes(wholeNumber(rows.getString(5)))
              .build());
    }
    return tables;
  }

  /** The server has no type for an instant, so both times are counted from 1970. */
  @Override
  public SourceClock clock(SourceConnection source) throws SQLException {
    ResultSet now =
        source.query(
            """
            SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)),
                   TIMESTAMPDIFF(MICROSECOND, '1970-01-01',
                     CONVERT_TZ(UTC_TIMESTAMP(6), '+00:00', @@global.time_zone))""");
    now.next();
    return SourceClock.newBuilder().setInstant(now.getLong(1)).setLocal(now.getLong(2)).build();
  }
}
