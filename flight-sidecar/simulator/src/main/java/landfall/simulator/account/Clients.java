package landfall.simulator.account;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** Tells whether the work of another process still goes on, which it does a while after a kill. */
final class Clients {
  private static final long BEAT_MS = 50;

  // A process's start time is only known to about a second.
  private static final long START_SLACK_MS = 5000;

  private final Path folder;
  private final ScheduledThreadPoolExecutor timer;
  private Future<?> beating;

  Clients(Path folder) {
    this.folder = folder;
    timer =
        new ScheduledThreadPoolExecutor(
            1,
            task -> {
              var thread = new Thread(task, "simulator-heartbeat");
              thread.setDaemon(true);
              return thread;
            });
    timer.setKeepAliveTime(BEAT_MS * 2, TimeUnit.MILLISECONDS);
    timer.allowCoreThreadTimeOut(true);
  }

  /** While this process has work open, it leaves a trace of when it was last alive. */
  void setBusy(boolean busy) {
    if (busy && beating == null) {
      beat();
      beating = timer.scheduleWithFixedDelay(this::beat, BEAT_MS, BEAT_MS, TimeUnit.MILLISECONDS);
    } else if (!busy && beating != null) {
      beating.cancel(false);
      beating = null;
    }
  }

  boolean goesOn(Event start, long lingerMs) {
    boolean alive =
        ProcessHandle.of(start.pid)
            .flatMap(process -> process.info().startInstant())
            .filter(born -> born.toEpochMilli() <= start.ms + START_SLACK_MS)
            .isPresent();
    return alive || trace(start.pid).lastModified() + lingerMs > System.currentTimeMillis();
  }

  private void beat() {
    File trace = trace(Event.PID);
    try {
      if (!trace.createNewFile()) {
        trace.setLastModified(System.currentTimeMillis());
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private File trace(long pid) {
    return folder.resolve("alive-" + pid).toFile();
  }
}
