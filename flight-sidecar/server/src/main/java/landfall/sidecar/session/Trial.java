package landfall.sidecar.session;

/** A session outside the pool, for a diagnosis. Its owner sees to admission. */
public final class Trial implements AutoCloseable {
  private final Session session;

  Trial(Session session) {
    this.session = session;
  }

  /** On the caller's thread. The work's last statement stays open until the trial is closed. */
  public <T> T run(Work<T> work) {
    return session.performRaw(work);
  }

  @Override
  public void close() {
    session.cancel();
    session.close();
  }
}
