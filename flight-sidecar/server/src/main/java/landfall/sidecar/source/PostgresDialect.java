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
import java.util.Set;
import landfall.proto.v1.CatalogTable;
import landfall.proto.v1.CursorValue;
import landfall.proto.v1.Failure;
import landfall.proto.v1.Range;
import landfall.proto.v1.Read;
import landfall.proto.v1.SidecarInfo;
import landfall.proto.v1.Split;
import landfall.proto.v1.SplitRequest;
import landfall.sidecar.failure.CallFailure;
import landfall.sidecar.read.CopiedRows;
import landfall.sidecar.read.RowSource;
import landfall.sidecar.read.ValueRules;

final class PostgresDialect extends Dialect {
  /** What the server says of a snapshot whose transaction is over, by version and timing. */
  private static final Set<String> SNAPSHOT_GONE = Set.of("22023", "42704", "55000");

  private static final String LOCK_NOT_AVAILABLE = "55P03";

  /**
   * A partitioned table stands for its partitions. The size functions are avoided because they lock
   * each table, so one table under maintenance would hold up the whole list.
   */
  private static final String CATALOG =
      """
      WITH RECURSIVE parts(whole, part) AS (
        SELECT oid, oid FROM pg_class
        WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition
        UNION
        SELECT whole, inhrelid FROM parts JOIN pg_inherits ON inhparent = part)
      SELECT CASE WHEN n.nspname = current_schema() THEN '' ELSE n.nspname END, c.relname,
             c.relkind = 'v', sum(greatest(p.reltuples, 0)::float8)::int8,
             sum(greatest(p.relpages, 0)) * current_setting('block_size')::int8
      FROM parts
      JOIN pg_class c ON c.oid = whole
      JOIN pg_namespace n ON n.oid = c.relnamespace
      LEFT JOIN pg_class p ON p.oid = part AND p.relkind <> 'p'
      WHERE n.nspname <> 'information_schema' AND n.nspname !~ '^pg_'
      GROUP BY n.nspname, c.relname, c.relkind
      ORDER BY 1, 2""";

  /** Before version 14, a range of pages is found by reading them all. */
  private static final String LAYOUT =
      """
      SELECT (SELECT a.attname FROM pg_index i
              JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[0]
              WHERE i.indrelid = c.oid AND i.indisprimary AND i.indnkeyatts = 1
                AND a.atttypid IN ('int2'::regtype, 'int4'::regtype, 'int8'::regtype)),
             CASE WHEN current_setting('server_version_num')::int >= 140000
                  THEN pg_relation_size(c.oid) / current_setting('block_size')::int END
      FROM pg_class c WHERE c.oid = %s::regclass""";

  /**
   * A statement timeout starts again with each fetch, but would have to cover the whole of a COPY.
   * Other servers that speak the protocol may have no binary COPY.
   */
  private static final String SUITS_COPY =
      "SELECT current_setting('statement_timeout') = '0' AND version() LIKE 'PostgreSQL %'";

  @Override
  public SidecarInfo.Builder info() {
    return SidecarInfo.newBuilder().setDialect("postgresql").setSharesSnapshots(true);
  }

  @Override
  public ValueRules valueRules() {
    return ValueRules.postgresql();
  }

  /** With any other type in binary, the driver respells arrays, times and points. */
  @Override
  public Map<String, String> connectionProperties() {
    return Map.of(
        "ApplicationName",
        "landfall",
        "prepareThreshold",
        "-1",
        "binaryTransfer",
        "false",
        "binaryTransferEnable",
        "INT2,INT4,INT8,FLOAT4,FLOAT8,NUMERIC,DATE,TIMESTAMP,TIMESTAMPTZ,BYTEA",
        "binaryTransferDisable",
        "POINT,BOX",
        "tcpKeepAlive",
        "true");
  }

  /**
   * The driver streams only inside a transaction, which is idle while the client reads. At a
   * stricter level, its snapshot would be older than its locks: see {@link #withoutRows}.
   */
  @Override
  boolean prepare(Connection connection) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      statement.execute("SET default_transaction_read_only = on");
      statement.execute("SET idle_in_transaction_session_timeout = 0");
    }
    connection.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
    connection.setReadOnly(true);
    connection.setAutoCommit(false);
    return true;
  }

  @Override
  void reset(Connection connection) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      statement.execute("SELECT pg_advisory_unlock_all()");
    }
    connection.rollback();
  }

  /** {@code Statement.cancel} reaches the first fetch only. */
  @Override
  void cancel(Connection connection, Statement statement) throws SQLException {
    cancelThrough("cancelQuery", connection, statement);
  }

  @Override
  String literal(CursorValue value) {
    return switch (value.getValueCase()) {
      case DATE -> "DATE '" + LocalDate.ofEpochDay(value.getDate()) + "'";
      case TIMESTAMP -> "TIMESTAMP '" + CursorValues.sqlText(value.getTimestamp()) + "'";
      default -> super.literal(value);
    };
  }

  @Override
  List<String> onPages(Range range) {
    var conditions = new ArrayList<String>();
    if (range.hasFirst()) {
      conditions.add("ctid >= '(" + range.getFirst().getInteger() + ",0)'::tid");
    }
    if (range.hasLast()) {
      conditions.add("ctid < '(" + (range.getLast().getInteger() + 1) + ",0)'::tid");
    }
    return conditions;
  }

  @Override
  String limit(long rows) {
    return " LIMIT " + rows;
  }

  /**
   * This locks every partition too, which a false condition would not. Locks must come before the
   * snapshot that rows are read with: to an older one, a table that has been truncated and filled
   * again, or rewritten by ALTER TABLE, looks empty.
   */
  @Override
  String withoutRows(Select select) {
    return select.sql() + limit(0);
  }

  @Override
  public List<CatalogTable> catalog(SourceConnection source) throws SQLException {
    ResultSet rows = source.query(CATALOG);
    var tables = new ArrayList<CatalogTable>();
    while (rows.next()) {
      tables.add(
          listed(rows.getString(1), rows.getString(2))
              .setView(rows.getBoolean(3))
              .setEstimatedRows(rows.getLong(4))
              .setEstimatedBytes(rows.getLong(5))
              .build());
    }
    return tables;
  }

  /** A user's SQL is kept out of COPY, where a stray parenthesis could name a file or program. */
  @Override
  public Optional<RowSource> readInBulk(SourceConnection source, TableQuery query)
      throws SQLException {
    if (query.hasUsersSql() || source.hasFixedFetchSize() || !suitsCopy(source)) {
      return Optional.empty();
    }
    // Its locks keep the columns as they are, and COPY would take its snapshot before any.
    ResultSet empty = query.openWithoutRows(source);
    String sql = "COPY (" + query.sql() + ") TO STDOUT (FORMAT binary)";
    return CopiedRows.open(empty, query.columns(empty), () -> source.copy(sql));
  }

  private static boolean suitsCopy(SourceConnection source) throws SQLException {
    ResultSet answer = source.query(SUITS_COPY);
    return answer.next() && answer.getBoolean(1);
  }

  /**
   * The driver replaces the session's zone with the JVM's; the log's zone is still the server's.
   */
  @Override
  List<String> clockQueries() {
    return List.of("SELECT now(), now() AT TIME ZONE current_setting('log_timezone')");
  }

  /**
   * An ALTER TABLE waits for the snapshot's holder, and a range would wait behind it. The server
   * sees no deadlock, since only Landfall knows that the holder waits for the range.
   */
  @Override
  void joinSnapshot(SourceConnection source, Read read) throws SQLException {
    String snapshot = read.getRange().getSnapshot();
    if (!snapshot.matches("[0-9A-Fa-f-]{1,64}")) {
      throw CallFailure.badRequest("the range's snapshot did not come from a split");
    }
    source.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ");
    try {
      source.execute("SET TRANSACTION SNAPSHOT '" + snapshot + "'");
      source.execute("SET LOCAL lock_timeout = '2s'");
      lock(source, read);
    } catch (SQLException e) {
      if (LOCK_NOT_AVAILABLE.equals(e.getSQLState())) {
        throw new CallFailure(
            Failure.FAILURE_SNAPSHOT_GONE,
            "a statement such as ALTER TABLE is waiting for the range's snapshot to end");
      }
      if (!SNAPSHOT_GONE.contains(String.valueOf(e.getSQLState()))) {
        throw e;
      }
      throw new CallFailure(
          Failure.FAILURE_SNAPSHOT_GONE, "the range's snapshot has ended; split the table again");
    }
  }

  private void lock(SourceConnection source, Read read) throws SQLException {
    source.query(withoutRows(Select.from(from(read, source.names()))));
  }

  @Override
  public Split split(SourceConnection source, SplitRequest request) throws SQLException {
    // It also keeps the table from being rewritten, which would move rows to other pages.
    lock(source, request.getRead());
    List<Range> ranges =
        request.getBy().isEmpty()
            ? chooseRanges(source, request)
            : Ranges.along(source, request, request.getBy());
    var split = Split.newBuilder();
    if (!ranges.isEmpty()) {
      ResultSet exported = source.query("SELECT pg_export_snapshot()");
      exported.next();
      String snapshot = exported.getString(1);
      ranges.forEach(range -> split.addRanges(range.toBuilder().setSnapshot(snapshot)));
      source.keepTransaction();
    }
    return split.build();
  }

  private List<Range> chooseRanges(SourceConnection source, SplitRequest request)
      throws SQLException {
    String table = source.names().table(request.getRead().getTable());
    String text = "E'" + table.replace("\\", "\\\\").replace("'", "''") + "'";
    ResultSet layout = source.query(LAYOUT.formatted(text));
    layout.next();
    String key = layout.getString(1);
    long pages = layout.getLong(2);
    if (key != null) {
      return Ranges.along(source, request, key);
    }
    if (pages > 0) {
      var byPages = Range.newBuilder().setPages(true).build();
      return Ranges.cut(byPages, integer(0), integer(pages - 1), 1, request.getWays());
    }
    return super.split(source, request).getRangesList();
  }

  private static CursorValue integer(long value) {
    return CursorValue.newBuilder().setInteger(value).build();
  }
}
