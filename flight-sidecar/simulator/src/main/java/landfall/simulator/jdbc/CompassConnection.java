package landfall.simulator.jdbc;

import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.sql.Types;
import java.util.concurrent.Executor;
import landfall.simulator.account.Session;
import org.h2.tools.SimpleResultSet;

/** The part of {@link Connection} that works. In bare mode each optional call fails its own way. */
final class CompassConnection {
  final Connection jdbc = Facade.of(Connection.class, this);
  final Session session;
  private boolean readOnly;

  CompassConnection(Session session) {
    this.session = session;
  }

  public Statement createStatement() {
    return Facade.of(Statement.class, new CompassStatement(this, null));
  }

  public Statement createStatement(int type, int concurrency) throws SQLException {
    refuseIfBare("createStatement with options");
    return createStatement();
  }

  public PreparedStatement prepareStatement(String sql) {
    return Facade.of(PreparedStatement.class, new CompassStatement(this, sql));
  }

  public PreparedStatement prepareStatement(String sql, int type, int concurrency)
      throws SQLException {
    refuseIfBare("prepareStatement with options");
    return prepareStatement(sql);
  }

  public boolean isValid(int seconds) throws SQLException {
    refuseIfBare("isValid");
    try {
      session.ping("isValid");
      return true;
    } catch (SQLException dead) {
      return false;
    }
  }

  public void setAutoCommit(boolean on) throws SQLException {
    if (!on && !isBare()) {
      throw new SQLFeatureNotSupportedException("Compass has no transactions");
    }
  }

  public boolean getAutoCommit() {
    return true;
  }

  public int getTransactionIsolation() {
    return Connection.TRANSACTION_NONE;
  }

  public void setReadOnly(boolean on) {
    if (isBare()) {
      throw new UnsupportedOperationException("setReadOnly");
    }
    readOnly = on;
  }

  public boolean isReadOnly() {
    return readOnly;
  }

  public String getSchema() throws SQLException {
    refuseIfBare("getSchema");
    return "default";
  }

  public String getCatalog() {
    return null;
  }

  public DatabaseMetaData getMetaData() {
    return Facade.of(DatabaseMetaData.class, new MetaData());
  }

  public SQLWarning getWarnings() {
    return null;
  }

  public void clearWarnings() {}

  public void abort(Executor executor) throws SQLException {
    refuseIfBare("abort");
    close();
  }

  public void close() throws SQLException {
    session.close();
  }

  public boolean isClosed() {
    return session.isClosed();
  }

  boolean isBare() {
    return session.settings().bare;
  }

  void refuseIfBare(String call) throws SQLException {
    if (isBare()) {
      throw new SQLFeatureNotSupportedException(call + " is not supported");
    }
  }

  /** Tables and columns are listed through information_schema alone. */
  final class MetaData {
    public String getDatabaseProductName() {
      return "Infor Data Lake";
    }

    public String getDatabaseProductVersion() {
      return "simulated";
    }

    public String getDriverName() {
      return "Landfall's Compass simulator";
    }

    public String getDriverVersion() {
      return "1.0";
    }

    public String getIdentifierQuoteString() {
      return "\"";
    }

    public boolean supportsTransactions() {
      return false;
    }

    public ResultSet getPrimaryKeys(String catalog, String schema, String table)
        throws SQLException {
      refuseIfBare("getPrimaryKeys");
      session.ping("getPrimaryKeys");
      var keys = new SimpleResultSet();
      for (String label : new String[] {"TABLE_CAT", "TABLE_SCHEM", "TABLE_NAME", "COLUMN_NAME"}) {
        keys.addColumn(label, Types.VARCHAR, 0, 0);
      }
      keys.addColumn("KEY_SEQ", Types.SMALLINT, 0, 0);
      keys.addColumn("PK_NAME", Types.VARCHAR, 0, 0);
      short position = 0;
      for (String column : session.key(table)) {
        keys.addRow(null, "default", table, column, ++position, null);
      }
      return keys;
    }
  }
}
