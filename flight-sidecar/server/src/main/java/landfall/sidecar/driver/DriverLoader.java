package landfall.sidecar.driver;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import landfall.sidecar.failure.CallFailure;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Loads the driver once its files are whole, and again whenever they change. A driver may remember
 * a start without them for as long as its classes live.
 */
public final class DriverLoader implements AutoCloseable {

  private static final Logger LOG = LoggerFactory.getLogger(DriverLoader.class);

  /**
   * What to load.
   *
   * @param url null to take it from the credential file
   * @param driverClass the user's choice, or null
   * @param usualClass tried before the jars' own list of drivers, or null
   * @param credentials null if the driver needs no such file
   */
  public record Settings(
      Path driverDir,
      String url,
      String driverClass,
      String usualClass,
      List<OldestDriver> oldest,
      CredentialFile credentials,
      Path stagingDir) {}

  private final Settings settings;
  private LoadedDriver current;
  private boolean distrusted;
  private String lastProblem = "";

  public DriverLoader(Settings settings) {
    this.settings = settings;
  }

  /** Why no login can be tried yet, with the cure; empty when one can. */
  public synchronized String notReady() {
    if (current == null) {
      refresh();
    }
    return current == null ? lastProblem : "";
  }

  /** Absent if the URL needs no credential file; empty if that is whole now; else the cure. */
  public Optional<String> credentialProblem() {
    if (settings.credentials() == null) {
      return Optional.empty();
    }
    try {
      settings.credentials().read(settings.driverDir());
      return Optional.of("");
    } catch (CallFailure problem) {
      return Optional.of(problem.getMessage());
    }
  }

  /** The driver for one login attempt, from the files as they are now. The caller releases it. */
  public synchronized LoadedDriver acquire() {
    refresh();
    if (current == null) {
      throw CallFailure.notReady("%s", lastProblem);
    }
    return current.retain();
  }

  /** What was wrong with the files at the last look, though an earlier copy may be in use. */
  public synchronized String problem() {
    return lastProblem;
  }

  /** Has the next attempt start the driver afresh, in case this start went wrong. */
  public synchronized void distrust(LoadedDriver driver) {
    distrusted |= driver == current;
  }

  private void refresh() {
    try {
      DriverFolder folder = DriverFolder.inspect(settings);
      if (current == null || distrusted || !folder.equals(current.folder)) {
        replace(LoadedDriver.load(folder, settings));
      }
      lastProblem = "";
    } catch (CallFailure problem) {
      if (!problem.getMessage().equals(lastProblem)) {
        String state = current == null ? "not ready" : "keeping the driver as it was loaded";
        LOG.warn("{}: {}", state, problem.getMessage());
      }
      lastProblem = problem.getMessage();
    }
  }

  private void replace(LoadedDriver loaded) {
    String name = loaded.driver().getClass().getName();
    if (current == null) {
      LOG.info("loaded the driver {}", name);
    } else {
      String why = distrusted ? "it may have cached a bad start" : "its files changed";
      LOG.info("loaded the driver {} afresh, because {}", name, why);
      current.release();
    }
    current = loaded;
    distrusted = false;
  }

  /** The staged credentials go even if a hung call still has the driver. */
  @Override
  public synchronized void close() throws IOException {
    if (current != null) {
      current.removeFiles();
      current.release();
      current = null;
    }
  }
}
