package landfall.sidecar.dialect.postgres;

import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import landfall.proto.v1.Failure;
import landfall.proto.v1.Range;
import landfall.sidecar.dialect.Select;
import landfall.sidecar.dialect.Snapshots;
import landfall.sidecar.dialect.SourceConnection;
import landfall.sidecar.failure.CallFailure;

/** Exported snapshots, and ranges of pages. */
final class PostgresSnapshots implements Snapshots {
  /** What the server says of a snapshot whose transaction is over, by version and timing. */
  private static final Set<String> SNAPSHOT_GONE = Set.of("22023", "42704", "55000");

  private static final String LOCK_NOT_AVAILABLE = "55P03";

  /**
   * Before version 14, a range of pages is found by reading them all. A parent's pages say nothing
   * of its children's, and a grant on some columns does not cover a row's address.
   */
  private static final String LAYOUT =
      """
      SELECT (SELECT a.attname FROM pg_index i
              JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[0]
              WHERE i.indrelid = c.oid AND i.indisprimary AND i.indnkeyatts = 1
                AND a.atttypid IN ('int2'::regtype, 'int4'::regtype, 'int8'::regtype)),
             CASE WHEN current_setting('server_version_num')::int >= 140000
                       AND NOT c.relhassubclass AND has_table_privilege(c.oid, 'SELECT')
                  THEN pg_relation_size(c.oid) / current_setting('block_size')::int END
      FROM pg_class c WHERE c.oid = %s::regclass""";

  /** See {@link PostgresDialect#withoutRows}. A rewrite would also move rows to other pages. */
  @Override
  public void lock(SourceConnection source, String table) throws SQLException {
    source.query(source.dialect().withoutRows(Select.from(table).of("1")));
  }

  @Override
  public Layout layout(SourceConnection source, String table) throws SQLException {
    ResultSet layout = source.query(LAYOUT.formatted(PostgresDialect.text(table)));
    layout.next();
    return new Layout(layout.getString(1), layout.getLong(2));
  }

  @Override
  public List<String> onPages(Range range) {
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
  public String export(SourceConnection source) throws SQLException {
    ResultSet exported = source.query("SELECT pg_export_snapshot()");
    exported.next();
    return exported.getString(1);
  }

  /**
   * An ALTER TABLE waits for the snapshot's holder, and a range would wait behind it. The server
   * sees no deadlock, since only Landfall knows that the holder waits for the range.
   */
  @Override
  public void join(SourceConnection source, String snapshot, String table) throws SQLException {

    if (!snapshot.matches("[0-9A-Fa-f-]{1,64}")) {
      throw CallFailure.badRequest("the range's snapshot did not come from a split");
    }
    source.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ");
    try {
      source.execute("SET TRANSACTION SNAPSHOT '" + snapshot + "'");
      source.execute("SET LOCAL lock_timeout = '2s'");
      lock(source, table);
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
}
