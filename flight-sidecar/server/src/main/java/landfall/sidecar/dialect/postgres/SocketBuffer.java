package landfall.sidecar.dialect.postgres;

import com.google.common.base.Throwables;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.sql.Connection;
import java.util.Arrays;
import java.util.Optional;
import landfall.sidecar.dialect.Internals;

/**
 * The driver's own buffer of what the server has sent. For each row of a COPY the driver would take
 * a lock and make an array, which costs more than decoding a narrow row. It keeps no state for a
 * row, so those that are taken from here are not missed.
 */
final class SocketBuffer {
  /** The most that Java reads from a socket at once. The driver starts with 8 KiB. */
  private static final int BYTES = 128 << 10;

  private static final byte COPY_DATA = 'd';

  /** A message's type, and a length that counts itself. */
  private static final int HEAD = 1 + Integer.BYTES;

  private final InputStream stream;
  private final Field bytes;
  private final Field start;
  private final Field end;
  private final Method await;

  /** Empty for a driver that is built otherwise. */
  static Optional<SocketBuffer> of(Connection connection) {
    try {
      Object executor = connection.getClass().getMethod("getQueryExecutor").invoke(connection);
      Object input = Internals.value(Internals.value(executor, "pgStream"), "pgInput");
      return Optional.of(new SocketBuffer((InputStream) input));
    } catch (ReflectiveOperationException | ClassCastException unknown) {
      return Optional.empty();
    }
  }

  private SocketBuffer(InputStream stream) throws ReflectiveOperationException {
    this.stream = stream;
    this.bytes = Internals.field(stream, "buffer");
    this.start = Internals.field(stream, "index");
    this.end = Internals.field(stream, "endIndex");
    this.await = stream.getClass().getMethod("ensureBytes", int.class);
    byte[] small = (byte[]) bytes.get(stream);
    if (small.length < BYTES) {
      bytes.set(stream, Arrays.copyOf(small, BYTES));
    }
  }

  /** Waits for a message. Takes nothing, and says so, unless it is a row of moderate size. */
  boolean takeRows(CopiedRows.Arrived arrived, int most) throws IOException {
    try {
      if (!awaitRow()) {
        return false;
      }
      byte[] wire = (byte[]) bytes.get(stream);
      int at = start.getInt(stream);
      int limit = end.getInt(stream);
      int count = 0;
      for (; count < most && limit - at >= HEAD && wire[at] == COPY_DATA; count++) {
        int length = PostgresWire.intAt(wire, at + 1) - Integer.BYTES;
        if (length < 0 || length > limit - at - HEAD) {
          break;
        }
        arrived.starts[count] = at + HEAD;
        at += HEAD + length;
        arrived.ends[count] = at;
      }
      start.setInt(stream, at);
      arrived.bytes = wire;
      arrived.count = count;
      return count > 0;
    } catch (InvocationTargetException e) {
      Throwables.throwIfInstanceOf(e.getCause(), IOException.class);
      Throwables.throwIfUnchecked(e.getCause());
      throw new IOException(e.getCause());
    } catch (IllegalAccessException e) {
      throw new IllegalStateException(e);
    }
  }

  private boolean awaitRow() throws InvocationTargetException, IllegalAccessException {
    if (!(boolean) await.invoke(stream, HEAD)) {
      return false;
    }
    byte[] wire = (byte[]) bytes.get(stream);
    int at = start.getInt(stream);
    int length = PostgresWire.intAt(wire, at + 1);
    // The buffer would grow for a longer one, and stay grown.
    return wire[at] == COPY_DATA
        && length < BYTES / 2
        && (boolean) await.invoke(stream, 1 + length);
  }
}
