package landfall.simulator.account;

import java.sql.SQLException;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import landfall.simulator.folder.Settings;
import landfall.simulator.sql.CompassErrors;

/** One open connection, as the source sees it. */
public final class Session {
  final Account account;
  final String id;
  final Set<Job> jobs = ConcurrentHashMap.newKeySet();
  private final AtomicLong calls = new AtomicLong();
  private final AtomicBoolean closed = new AtomicBoolean();

  Session(Account account, String id) {
    this.account = account;
    this.id = id;
  }

  public Settings settings() {
    return account.settings();
  }

  public Job newJob(String sql) throws SQLException {
    checkOpen();
    return new Job(this, nextWork(), sql);
  }

  /** A call that reaches the source without being a query. It breaks a login all the same. */
  public void ping(String call) throws SQLException {
    checkOpen();
    var ping = Event.of("ping", id, nextWork());
    ping.call = call;
    account.activity.record(ping);
  }

  public List<String> key(String table) {
    account.lake.catchUp();
    return account.lake.key(table);
  }

  public boolean isClosed() {
    return closed.get();
  }

  public void close() throws SQLException {
    if (closed.compareAndSet(false, true)) {
      for (Job job : jobs) {
        job.close();
      }
      account.activity.record(Event.of("close", id, null));
    }
  }

  void checkAlive() throws SQLException {
    if (account.activity.isKilled(id)) {
      throw CompassErrors.unavailable();
    }
  }

  private void checkOpen() throws SQLException {
    if (isClosed()) {
      throw new SQLException("The connection is closed");
    }
    checkAlive();
  }

  private String nextWork() {
    return id + "." + calls.incrementAndGet();
  }
}
