package landfall.sidecar.dialect.postgres;

import com.google.common.base.Throwables;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLNonTransientConnectionException;
import java.util.Optional;
import landfall.sidecar.dialect.Optionally;
import landfall.sidecar.dialect.SourceConnection;

/** One COPY TO STDOUT. It goes by reflection, since the driver's classes are in another loader. */
final class PostgresCopy implements CopiedRows.Messages, SourceConnection.Transfer {
  private static final String CONNECTION_FAILURE = "08006";

  private final Connection connection;
  private final Object operation;
  private final Method read;
  private final Method active;
  private final Optional<SocketBuffer> socket;

  /** The wire has failed, or holds the rest of a row that did not fit the heap. */
  private boolean outOfStep;

  static PostgresCopy start(SourceConnection source, String sql) throws SQLException {
    source.beforeTransfer(sql);
    var copy = new PostgresCopy(source.jdbc(), sql);
    source.endWithWork(copy);
    return copy;
  }

  private PostgresCopy(Connection connection, String sql) throws SQLException {
    this.connection = connection;
    Object manager = call(method(connection, "getCopyAPI"), connection);
    this.operation = call(method(manager, "copyOut", String.class), manager, sql);
    this.read = method(operation, "readFromCopy");
    this.active = method(operation, "isActive");
    this.socket = SocketBuffer.of(connection);
  }

  /** The driver reads whatever the buffer will not give: notices, errors, huge rows and the end. */
  @Override
  public boolean next(CopiedRows.Arrived arrived, int most) throws SQLException {
    if (socket.isPresent() && isActive() && takeRows(arrived, most)) {
      return true;
    }
    arrived.bytes = nextFromDriver();
    if (arrived.bytes == null) {
      return false;
    }
    arrived.starts[0] = 0;
    arrived.ends[0] = arrived.bytes.length;
    arrived.count = 1;
    return true;
  }

  private boolean takeRows(CopiedRows.Arrived arrived, int most) throws SQLException {
    try {
      return socket.orElseThrow().takeRows(arrived, most);
    } catch (IOException e) {
      outOfStep = true;
      throw new SQLNonTransientConnectionException(
          "the connection failed during a COPY: " + e, CONNECTION_FAILURE, e);
    }
  }

  private byte[] nextFromDriver() throws SQLException {
    try {
      return (byte[]) call(read, operation);
    } catch (OutOfMemoryError e) {
      outOfStep = true;
      throw e;
    }
  }

  @Override
  public long rowsSent() throws SQLException {
    return (long) call(method(operation, "getHandledRowCount"), operation);
  }

  /**
   * The connection takes nothing else until the server's last message has been read. The driver's
   * own {@code cancelCopy} would leave the rest, and its error, for the next statement.
   */
  @Override
  public void end() throws SQLException {
    if (isActive()) {
      call(method(connection, "cancelQuery"), connection);
      Optionally.run(this::drain);
    }
    if (outOfStep || isActive()) {
      throw new SQLException("the COPY could not be ended");
    }
  }

  private void drain() throws SQLException {
    while (nextFromDriver() != null) {}
  }

  private boolean isActive() throws SQLException {
    return !outOfStep && (boolean) call(active, operation);
  }

  private static Method method(Object of, String name, Class<?>... parameters) {
    try {
      return of.getClass().getMethod(name, parameters);
    } catch (NoSuchMethodException e) {
      throw new IllegalStateException(e);
    }
  }

  private static Object call(Method method, Object on, Object... arguments) throws SQLException {
    try {
      return method.invoke(on, arguments);
    } catch (InvocationTargetException e) {
      Throwables.throwIfInstanceOf(e.getCause(), SQLException.class);
      Throwables.throwIfUnchecked(e.getCause());
      throw new SQLException(e.getCause());
    } catch (IllegalAccessException e) {
      throw new IllegalStateException(e);
    }
  }
}
