package landfall.sidecar.source;

import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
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
import landfall.proto.v1.Range;
import landfall.proto.v1.Read;
import landfall.proto.v1.Records;
import landfall.proto.v1.SidecarInfo;
import landfall.proto.v1.SourceClock;
import landfall.proto.v1.Split;
import landfall.proto.v1.SplitRequest;
import landfall.proto.v1.TableId;
import landfall.sidecar.driver.DriverLoader;
import landfall.sidecar.failure.CallFailure;
import landfall.sidecar.read.RowSource;
import landfall.sidecar.read.ValueRules;

/** The generic dialect, standard SQL and JDBC only, from which the others state how they differ. */
public class Dialect {
  private static final Set<String> SYSTEM_SCHEMAS =
      Set.of("information_schema", "pg_catalog", "sys", "sysibm", "system_lobs");
  private static final Set<String> TABLE_TYPES =
      Set.of("TABLE", "BASE TABLE", "PARTITIONED TABLE", "FOREIGN TABLE");

  /** The dialect of this name, or for "auto" the one that suits the URL. */
  public static Dialect choose(String name, String url) {
    return switch (name.toLowerCase(Locale.ROOT)) {
      case "auto" -> forUrl(url);
      case "compass" -> new CompassDialect();
      case "postgresql" -> new PostgresDialect();
      case "mariadb", "mysql" -> new MariaDbDialect();
      case "generic" -> new Dialect();
      default ->
          throw new IllegalArgumentException(
              "--dialect must be auto, compass, postgresql, mariadb or generic, not " + name);
    };
  }

  private static Dialect forUrl(String url) {
    if (DriverLoader.isCompass(url)) {
      return new CompassDialect();
    }
    if (url.startsWith("jdbc:postgresql:")) {
      return new PostgresDialect();
    }
    boolean mariaDb = url.startsWith("jdbc:mariadb:") || url.startsWith("jdbc:mysql:");
    return mariaDb ? new MariaDbDialect() : new Dialect();
  }

  /** The dialect's name and abilities, with its default rate limit. */
  public SidecarInfo.Builder info() {
    return SidecarInfo.newBuilder().setDialect("generic");
  }

  public ValueRules valueRules() {
    return ValueRules.generic();
  }

  // Sessions

  /** Passed to the driver at login. */
  public Map<String, String> connectionProperties() {
    return Map.of();
  }

  /** Sets up a new connection, and says whether its work must be ended with a rollback. */
  boolean prepare(Connection connection) throws SQLException {
    Optionally.run(() -> connection.setReadOnly(true));
    Optionally.run(() -> connection.setAutoCommit(false));
    return !Optionally.get(connection::getAutoCommit).orElse(true);
  }

  /** Undoes what a query can leave behind that a rollback does not. */
  void reset(Connection connection) throws SQLException {}

  /** The character that quotes a name. */
  String quoteMark(Connection connection) {
    return Optionally.get(() -> connection.getMetaData().getIdentifierQuoteString())
        .filter(mark -> mark.equals("`"))
        .orElse("\"");
  }

  /** Whether {@code isValid} can be believed and costs next to nothing. */
  public boolean pingsCheaply() {
    return true;
  }

  /** Whether queries must be prepared for their values to arrive exact. */
  boolean preparesQueries() {
    return false;
  }

  /** The fetch size to ask for in place of this one, if any. */
  Optional<Integer> fetchSize(Connection connection, int rows, boolean chosenByUser) {
    return Optional.of(rows);
  }

  void cancel(Connection connection, Statement statement) throws SQLException {
    statement.cancel();
  }

  /** Uses a method that the vendor's connection has beyond JDBC, if this one has it. */
  static void cancelThrough(String method, Connection connection, Statement statement)
      throws SQLException {
    if (!Optionally.run(() -> connection.getClass().getMethod(method).invoke(connection))) {
      statement.cancel();
    }
  }

  /** What this error alone says, apart from its causes; OTHER if nothing. */
  Failure classify(SQLException error) {
    return Failures.byStandard(error);
  }

  /** Whether a login error could mean an overlap, a bad file or a bad start, whatever it says. */
  public boolean isAmbiguousLoginError(Throwable error) {
    return false;
  }

  /** Whether trying again would only bring the account nearer to being locked. */
  public boolean isFinalLoginError(Throwable error) {
    return error instanceof SQLException sql
        && sql.getSQLState() != null
        && (sql.getSQLState().startsWith("28") || sql.getSQLState().equals("3D000"));
  }

  // SQL

  /** Whether names are sent as given, because looking them up would cost a whole query. */
  public boolean sendsNamesUnchecked() {
    return false;
  }

  String from(Read read, Names names) {
    if (read.getRecords() != Records.RECORDS_CURRENT) {
      throw CallFailure.badRequest("only Compass keeps deleted, archived and older records");
    }
    return names.table(read.getTable());
  }

  String literal(CursorValue value) {
    return switch (value.getValueCase()) {
      case INTEGER -> Long.toString(value.getInteger());
      case DATE -> "{d '" + LocalDate.ofEpochDay(value.getDate()) + "'}";
      case TIMESTAMP -> "{ts '" + CursorValues.sqlText(value.getTimestamp()) + "'}";
      case INSTANT ->
          "TIMESTAMP WITH TIME ZONE '" + CursorValues.sqlText(value.getInstant()) + "+00:00'";
      case VALUE_NOT_SET -> throw CallFailure.badRequest("a cursor or range bound has no value");
    };
  }

  String atLeast(String expression, CursorValue value) {
    return expression + " >= " + literal(value);
  }

  /** Below the next value, because a source may hold values between that one and this. */
  String atMost(String expression, CursorValue value) {
    return CursorValues.next(value)
        .map(next -> expression + " < " + literal(next))
        .orElseGet(() -> expression + " <= " + literal(value));
  }

  boolean canBeNull(String expression) {
    return true;
  }

  List<String> onPages(Range range) {
    throw CallFailure.badRequest("only PostgreSQL tables can be read by pages");
  }

  /** Empty where there is no such clause, which leaves it to {@code setMaxRows}. */
  String limit(long rows) {
    return "";
  }

  /** A query with the columns of this one and no rows. */
  String withoutRows(Select select) {
    return select.and("1 = 0").sql();
  }

  // Questions to the source

  public List<CatalogTable> catalog(SourceConnection source) throws SQLException {
    Connection connection = source.jdbc();
    String home = Optionally.get(connection::getSchema).orElse("");
    String database = Optionally.get(connection::getCatalog).orElse(null);
    var tables = new ArrayList<CatalogTable>();
    try (ResultSet rows = connection.getMetaData().getTables(database, null, "%", null)) {
      while (rows.next()) {
        String schema = Optional.ofNullable(rows.getString("TABLE_SCHEM")).orElse("");
        String name = rows.getString("TABLE_NAME");
        String type = String.valueOf(rows.getString("TABLE_TYPE")).toUpperCase(Locale.ROOT);
        boolean view = type.equals("VIEW") || type.equals("MATERIALIZED VIEW");
        if ((view || TABLE_TYPES.contains(type))
            && !SYSTEM_SCHEMAS.contains(schema.toLowerCase(Locale.ROOT))) {
          tables.add(listed(schema.equals(home) ? "" : schema, name).setView(view).build());
        }
      }
    }
    return tables;
  }

  static CatalogTable.Builder listed(String schema, String name) {
    return CatalogTable.newBuilder().setTable(TableId.newBuilder().setSchema(schema).setName(name));
  }

  /** Starts the query in a way that is faster than a JDBC result, if there is one for it. */
  public Optional<RowSource> readInBulk(SourceConnection source, TableQuery query)
      throws SQLException {
    return Optional.empty();
  }

  public SourceClock clock(SourceConnection source) throws SQLException {
    for (String sql : clockQueries()) {
      try {
        return CursorValues.clock(CursorValues.firstRow(source, sql, clockTypes()));
      } catch (SQLException | RuntimeException e) {
        if (Failures.classify(e, this).kind() == Failure.FAILURE_SESSION_LOST) {
          throw e;
        }
        source.endWork();
      }
    }
    return SourceClock.getDefaultInstance();
  }

  /** Tried in turn. Each gives one row with an instant, a wall-clock time or both. */
  List<String> clockQueries() {
    return List.of(
        "SELECT CURRENT_TIMESTAMP, LOCALTIMESTAMP",
        "SELECT CURRENT_TIMESTAMP",
        "VALUES CURRENT_TIMESTAMP",
        "SELECT CURRENT_TIMESTAMP, LOCALTIMESTAMP FROM DUAL");
  }

  /** Types for the clock's columns, where the driver's word cannot be taken. */
  Map<String, String> clockTypes() {
    return Map.of();
  }

  /** Makes the work that follows see the source as the read's snapshot does. */
  void joinSnapshot(SourceConnection source, Read read) throws SQLException {
    throw CallFailure.badRequest("only PostgreSQL tables can be read under a snapshot");
  }

  /** With no snapshot, only the cursor is safe to split on: a row that changes is read later. */
  public Split split(SourceConnection source, SplitRequest request) throws SQLException {
    Read read = request.getRead();
    String along = request.getBy().isEmpty() ? read.getCursor().getExpression() : request.getBy();
    var ranges = along.isEmpty() ? List.<Range>of() : Ranges.along(source, request, along);
    return Split.newBuilder().addAllRanges(ranges).build();
  }

  /** The finest difference between two values of the expression, in its own unit. */
  long step(String expression) {
    return 1;
  }

  /** The type that the expression must be read as, where the driver's word cannot be taken. */
  Optional<String> typeOf(String expression) {
    return Optional.empty();
  }

  static long wholeNumber(String text) {
    return text == null ? 0 : Math.max(0, new BigDecimal(text.strip()).longValue());
  }
}
