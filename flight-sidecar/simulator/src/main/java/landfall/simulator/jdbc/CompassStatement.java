package landfall.simulator.jdbc;

import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.util.HashMap;
import java.util.Map;
import landfall.simulator.account.Job;

/** The part of a plain or prepared statement that works. It has no metadata before it has run. */
final class CompassStatement {
  private final CompassConnection connection;
  private final String prepared;
  private final Map<Integer, Object> parameters = new HashMap<>();
  private volatile Job job;
  private volatile boolean closed;
  private ResultSet result;
  private int fetchSize;
  private int maxRows;

  CompassStatement(CompassConnection connection, String prepared) {
    this.connection = connection;
    this.prepared = prepared;
  }

  public ResultSet executeQuery(String sql) throws SQLException {
    if (closed) {
      throw new SQLException("The statement is closed");
    }
    closeJob();
    job = connection.session.newJob(sql);
    result = new CompassResult(job, job.start(parameters, maxRows));
    return result;
  }

  public ResultSet executeQuery() throws SQLException {
    return executeQuery(prepared);
  }

  public boolean execute(String sql) throws SQLException {
    executeQuery(sql);
    return true;
  }

  public boolean execute() throws SQLException {
    return execute(prepared);
  }

  public ResultSet getResultSet() {
    return result;
  }

  public int getUpdateCount() {
    return -1;
  }

  public void setFetchSize(int rows) {
    if (connection.isBare()) {
      throw new UnsupportedOperationException("setFetchSize");
    }
    fetchSize = rows;
  }

  public int getFetchSize() {
    return fetchSize;
  }

  public void setMaxRows(int rows) throws SQLException {
    connection.refuseIfBare("setMaxRows");
    maxRows = rows;
  }

  public void setQueryTimeout(int seconds) throws SQLException {
    if (connection.isBare()) {
      throw new SQLException("Method not supported");
    }
  }

  public void setObject(int index, Object value) throws SQLException {
    connection.refuseIfBare("Binding a parameter");
    parameters.put(index, value);
  }

  public void setNull(int index, int type) throws SQLException {
    setObject(index, null);
  }

  public void setString(int index, String value) throws SQLException {
    setObject(index, value);
  }

  public void setInt(int index, int value) throws SQLException {
    setObject(index, value);
  }

  public void setLong(int index, long value) throws SQLException {
    setObject(index, value);
  }

  public void setBigDecimal(int index, BigDecimal value) throws SQLException {
    setObject(index, value);
  }

  public void clearParameters() {
    parameters.clear();
  }

  public Connection getConnection() {
    return connection.jdbc;
  }

  public SQLWarning getWarnings() {
    return null;
  }

  public void cancel() throws SQLException {
    if (job != null) {
      job.cancel();
    }
  }

  public void close() throws SQLException {
    closed = true;
    closeJob();
  }

  public boolean isClosed() {
    return closed;
  }

  private void closeJob() throws SQLException {
    if (job != null) {
      job.close();
    }
  }
}
