package landfall.sidecar.source;

import com.google.common.base.Throwables;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import landfall.proto.v1.CatalogTable;
import landfall.proto.v1.CursorValue;
import landfall.proto.v1.Failure;
import landfall.proto.v1.Read;
import landfall.proto.v1.SidecarInfo;
import landfall.proto.v1.SourceClock;
import landfall.proto.v1.TableId;
import landfall.sidecar.failure.CallFailure;
import landfall.sidecar.read.ValueRules;

/** The Infor Data Lake, where every query is a job that takes seconds and counts toward a limit. */
final class CompassDialect extends Dialect {
  /** In whole milliseconds, never NULL, and documented only with =, >=, <= and BETWEEN. */
  private static final String LAST_MODIFIED = "infor.lastmodified()";

  private static final long MILLISECOND = 1000;
  private static final Set<String> SYSTEM_SCHEMAS = Set.of("information_schema", "datacatalog");

  @Override
  public SidecarInfo.Builder info() {
    return SidecarInfo.newBuilder()
        .setDialect("compass")
        .setQueriesPerMinute(100)
        .setClockCursor(LAST_MODIFIED)
        .setKeepsVariations(true)
        .setSlowQueries(true);
  }

  @Override
  public ValueRules valueRules() {
    return ValueRules.compass();
  }

  @Override
  boolean prepare(Connection connection) {
    Optionally.run(() -> connection.setReadOnly(true));
    return false;
  }

  @Override
  String quoteMark(Connection connection) {
    return "\"";
  }

  @Override
  public boolean pingsCheaply() {
    return false;
  }

  /** Nothing is known of what a fetch costs, so the driver's own choice stands. */
  @Override
  Optional<Integer> fetchSize(Connection connection, int rows, boolean chosenByUser) {
    return chosenByUser ? Optional.of(rows) : Optional.empty();
  }

  @Override
  Failure classify(SQLException error) {
    if (mentions(error, "Invalid property name")) {
      return Failure.FAILURE_NOT_FOUND;
    }
    return mentions(error, "Data Lake is not available")
        ? Failure.FAILURE_SESSION_LOST
        : super.classify(error);
  }

  @Override
  public boolean isAmbiguousLoginError(Throwable error) {
    return Throwables.getCausalChain(error).stream().anyMatch(e -> mentions(e, "JDBC Error 101"));
  }

  /** Whatever state the driver gives an error, an overlap may be behind it. */
  @Override
  public boolean isFinalLoginError(Throwable error) {
    return false;
  }

  private static boolean mentions(Throwable error, String words) {
    return error.getMessage() != null && error.getMessage().contains(words);
  }

  @Override
  public boolean sendsNamesUnchecked() {
    return true;
  }

  @Override
  String from(Read read, Names names) {
    TableId table = read.getTable();
    String name = (table.getSchema().isEmpty() ? "" : table.getSchema() + ".") + table.getName();
    String argument = "('" + name.replace("'", "''") + "')";
    return switch (read.getRecords()) {
      case RECORDS_CURRENT -> names.table(table);
      case RECORDS_WITH_DELETED -> "infor.includeDeleted" + argument;
      case RECORDS_WITH_ARCHIVED_AND_DELETED -> "infor.includeArchivedAndDeleted" + argument;
      case RECORDS_ALL_VARIATIONS -> "infor.allVariations" + argument;
      case UNRECOGNIZED ->
          throw CallFailure.badRequest("this sidecar does not know that choice of records");
    };
  }

  @Override
  String literal(CursorValue value) {
    return switch (value.getValueCase()) {
      case DATE -> "'" + LocalDate.ofEpochDay(value.getDate()) + "'";
      case TIMESTAMP, INSTANT -> "'" + CursorValues.isoText(CursorValues.number(value)) + "'";
      default -> super.literal(value);
    };
  }

  @Override
  String atLeast(String expression, CursorValue value) {
    return isLastModified(expression)
        ? expression + " >= " + wholeMillisecond(value, MILLISECOND - 1)
        : super.atLeast(expression, value);
  }

  @Override
  String atMost(String expression, CursorValue value) {
    return isLastModified(expression)
        ? expression + " <= " + wholeMillisecond(value, 0)
        : super.atMost(expression, value);
  }

  private String wholeMillisecond(CursorValue value, long roundUpBy) {
    if (!value.hasInstant() && !value.hasTimestamp()) {
      throw CallFailure.badRequest(LAST_MODIFIED + " can only be compared with a time");
    }
    long micros = Math.floorDiv(CursorValues.number(value) + roundUpBy, MILLISECOND) * MILLISECOND;
    return literal(CursorValues.like(value, micros));
  }

  @Override
  boolean canBeNull(String expression) {
    return !isLastModified(expression);
  }

  @Override
  long step(String expression) {
    return isLastModified(expression) ? MILLISECOND : 1;
  }

  @Override
  Optional<String> typeOf(String expression) {
    return isLastModified(expression) ? Optional.of("timestamptz") : Optional.empty();
  }

  private static boolean isLastModified(String expression) {
    return expression.replaceAll("\\s", "").equalsIgnoreCase(LAST_MODIFIED);
  }

  @Override
  String limit(long rows) {
    return " LIMIT " + rows;
  }

  @Override
  String withoutRows(Select select) {
    return select.sql() + limit(0);
  }

  @Override
  public List<CatalogTable> catalog(SourceConnection source) throws SQLException {
    ResultSet rows = source.query("SELECT table_schema, table_name FROM information_schema.tables");
    var tables = new ArrayList<CatalogTable>();
    while (rows.next()) {
      String schema = Optional.ofNullable(rows.getString(1)).orElse("");
      if (!SYSTEM_SCHEMAS.contains(schema.toLowerCase(Locale.ROOT))) {
        tables.add(
            listed(schema.equalsIgnoreCase("default") ? "" : schema, rows.getString(2)).build());
      }
    }
    return tables;
  }

  @Override
  List<String> clockQueries() {
    return List.of("SELECT CURRENT_TIMESTAMP AS \"lake_time\"");
  }

  @Override
  Map<String, String> clockTypes() {
    return Map.of("lake_time", "timestamptz");
  }

  @Override
  public SourceClock clock(SourceConnection source) throws SQLException {
    var clock = super.clock(source);
    // The lake's wall clock is UTC.
    return clock.hasInstant() ? clock.toBuilder().setLocal(clock.getInstant()).build() : clock;
  }
}
