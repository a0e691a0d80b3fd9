package landfall.sidecar.threads;

import com.google.common.util.concurrent.ThreadFactoryBuilder;
import com.google.common.util.concurrent.Uninterruptibles;
import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The sidecar's threads and clock. All are daemons, since a driver may never give one back. */
public final class Background {
  private static final Logger LOG = LoggerFactory.getLogger(Background.class);
  private static final long ORIGIN = System.nanoTime();
  private static final ExecutorService WORKERS = Executors.newCachedThreadPool(named("worker-%d"));
  private static final ScheduledThreadPoolExecutor TIMER =
      new ScheduledThreadPoolExecutor(1, named("timer"));

  static {
    TIMER.setRemoveOnCancelPolicy(true);
  }

  private Background() {}

  /** Monotonic, and never zero. */
  public static long nowMs() {
    return 1 + TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - ORIGIN);
  }

  /** Runs a task that may block. */
  public static CompletableFuture<Void> run(Runnable task) {
    return CompletableFuture.runAsync(logged(task), WORKERS);
  }

  /** Runs a task that may block. Cancelling the result interrupts it. */
  public static <T> CompletableFuture<T> call(Callable<T> task) {
    var result = new CompletableFuture<T>();
    Future<?> running =
        WORKERS.submit(
            () -> {
              try {
                result.complete(task.call());
              } catch (Throwable e) {
                result.completeExceptionally(e);
              }
            });
    result.whenComplete(
        (value, error) -> {
          if (result.isCancelled()) {
            running.cancel(true);
          }
        });
    return result;
  }

  /** The task must not block. */
  public static Future<?> after(Duration delay, Runnable task) {
    return TIMER.schedule(logged(task), delay.toMillis(), TimeUnit.MILLISECONDS);
  }

  /** The task must not block. */
  public static Future<?> every(Duration period, Runnable task) {
    long millis = period.toMillis();
    return TIMER.scheduleWithFixedDelay(logged(task), millis, millis, TimeUnit.MILLISECONDS);
  }

  /** Whether the task ended, well or badly, within the limit. */
  public static boolean ends(Future<?> task, Duration limit) {
    try {
      Uninterruptibles.getUninterruptibly(task, limit);
    } catch (ExecutionException | CancellationException | TimeoutException e) {
      return task.isDone();
    }
    return true;
  }

  private static Runnable logged(Runnable task) {
    return () -> {
      try {
        task.run();
      } catch (RuntimeException | Error e) {
        LOG.error("a background task failed", e);
      }
    };
  }

  private static ThreadFactory named(String format) {
    return new ThreadFactoryBuilder().setDaemon(true).setNameFormat(format).build();
  }
}
