package landfall.simulator.account;

import java.sql.SQLException;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongSupplier;

/** Waits as a thread blocked on a socket does: an interrupt does not end it. */
final class Pause {
  static final long POLL_NANOS = 10_000_000;

  /** Ends a wait early by throwing. */
  interface Check {
    void run() throws SQLException;
  }

  private Pause() {}

  static void forMillis(long ms, Check check) throws SQLException {
    until(System.nanoTime() + ms * 1_000_000, check);
  }

  static void until(long nanoTime, Check check) throws SQLException {
    whileLeft(() -> nanoTime - System.nanoTime(), check);
  }

  static void whileLeft(LongSupplier nanosLeft, Check check) throws SQLException {
    boolean interrupted = false;
    try {
      for (long left = nanosLeft.getAsLong(); left > 0; left = nanosLeft.getAsLong()) {
        interrupted |= Thread.interrupted();
        LockSupport.parkNanos(Math.min(left, POLL_NANOS));
        check.run();
      }
    } finally {
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }
}
