package landfall.simulator.sql;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Map;
import java.util.Properties;
import org.h2.api.ErrorCode;
import org.h2.engine.SessionLocal;
import org.h2.jdbc.JdbcConnection;
import org.h2.jdbc.JdbcResultSet;
import org.h2.result.ResultInterface;
import org.h2.util.TimeZoneProvider;
import org.h2.value.Value;

/** One query running in H2, on a connection of its own that sees only the query's relations. */
public final class Execution implements AutoCloseable {
  private static final String URL =
      "jdbc:h2:mem:lake;DATABASE_TO_UPPER=FALSE;CASE_INSENSITIVE_IDENTIFIERS=TRUE;DB_CLOSE_ON_EXIT=FALSE";

  // Keeps the database open. Queries run as a user who may not call H2's file functions.
  private static Connection owner;

  private final JdbcConnection connection;
  private final ResultSet rows;
  private final ResultInterface result;

  public Execution(Translation query, Map<Integer, Object> parameters, int maxRows)
      throws SQLException {
    connection = open();
    try {
      var session = (SessionLocal) connection.getSession();
      session.setLazyQueryExecution(true);
      session.setTimeZone(TimeZoneProvider.UTC);
      query
          .relations()
          .forEach(
              (name, relation) ->
                  session.addLocalTempTable(new RelationTable(session, name, relation)));
      PreparedStatement statement = connection.prepareStatement(query.sql());
      statement.setMaxRows(maxRows);
      for (var parameter : parameters.entrySet()) {
        statement.setObject(parameter.getKey(), parameter.getValue());
      }
      rows = statement.executeQuery();
      result = ((JdbcResultSet) rows).getResult();
    } catch (SQLException e) {
      connection.close();
      throw asCompass(e);
    }
  }

  /** The result's labels and types. */
  public ResultInterface columns() {
    return result;
  }

  /** The next row, or null after the last. */
  public Value[] next() throws SQLException {
    try {
      return rows.next() ? result.currentRow() : null;
    } catch (SQLException e) {
      throw asCompass(e);
    }
  }

  @Override
  public void close() throws SQLException {
    connection.close();
  }

  private static synchronized JdbcConnection open() throws SQLException {
    if (owner == null) {
      owner = new JdbcConnection(URL, new Properties(), "owner", "", false);
      owner.createStatement().execute("CREATE USER READER PASSWORD ''");
    }
    return new JdbcConnection(URL, new Properties(), "READER", "", false);
  }

  private static SQLException asCompass(SQLException e) {
    String message = e.getMessage().split(";|\\n", 2)[0];
    String subject = message.replaceFirst("^[^\"]*\"(.*)\"[^\"]*$", "$1");
    return switch (e.getErrorCode()) {
      case ErrorCode.COLUMN_NOT_FOUND_1 -> CompassErrors.invalidProperty(subject);
      case ErrorCode.TABLE_OR_VIEW_NOT_FOUND_1,
          ErrorCode.TABLE_OR_VIEW_NOT_FOUND_WITH_CANDIDATES_2,
          ErrorCode.TABLE_OR_VIEW_NOT_FOUND_DATABASE_EMPTY_1,
          ErrorCode.SCHEMA_NOT_FOUND_1 ->
          CompassErrors.unknownObject(subject);
      default -> CompassErrors.unsupported(message);
    };
  }
}
