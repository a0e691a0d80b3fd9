package landfall.sidecar.driver;

import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.net.URLClassLoader;
import java.sql.Driver;
import java.sql.SQLException;
import java.util.ServiceConfigurationError;
import java.util.ServiceLoader;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicInteger;
import landfall.sidecar.failure.CallFailure;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One start of the driver, in a class loader of its own. It lasts until its last user lets go. */
public final class LoadedDriver {
  private static final Logger LOG = LoggerFactory.getLogger(LoadedDriver.class);

  final DriverFolder folder;

  private final Stage stage;
  private final Loader loader;
  private final String url;
  private final AtomicInteger users = new AtomicInteger(1);
  private Driver driver;

  private LoadedDriver(DriverFolder folder, Stage stage, String url) {
    this.folder = folder;
    this.stage = stage;
    this.loader = new Loader(stage.classPath());
    this.url = url;
  }

  static LoadedDriver load(DriverFolder folder, DriverLoader.Settings settings) {
    String url = settings.url() != null ? settings.url() : folder.credentials().url();
    LoadedDriver loaded;
    try {
      loaded = new LoadedDriver(folder, Stage.of(folder, settings.stagingDir()), url);
    } catch (IOException e) {
      throw CallFailure.notReady(
          "the driver cannot be copied to %s (%s). Make that folder writable, or set"
              + " --staging-dir.",
          settings.stagingDir(), e);
    }
    try {
      loaded.start(settings.driverClass(), settings.usualClass());
      settings.oldest().forEach(oldest -> oldest.refuseOlder(loaded.driver, folder.dir()));
      return loaded;
    } catch (RuntimeException e) {
      loaded.release();
      throw e;
    }
  }

  public Driver driver() {
    return driver;
  }

  /** It may hold credentials. */
  public String url() {
    return url;
  }

  /** The text of its credential file, or null. */
  public String credentials() {
    return folder.credentials() == null ? null : folder.credentials().text();
  }

  /** The URL of what is read. Credentials for another source would lead the driver there. */
  public String sourceUrl() {
    return folder.credentials() == null ? url : folder.credentials().url();
  }

  /** Drivers look for their own classes and files through the thread's class loader. */
  public <T> T within(Callable<T> task) throws Exception {
    Thread thread = Thread.currentThread();
    ClassLoader before = thread.getContextClassLoader();
    thread.setContextClassLoader(loader);
    try {
      return task.call();
    } finally {
      thread.setContextClassLoader(before);
    }
  }

  public LoadedDriver retain() {
    users.incrementAndGet();
    return this;
  }

  public void release() {
    if (users.decrementAndGet() == 0) {
      try (stage;
          loader) {
        loader.deregisterDrivers();
      } catch (Exception | LinkageError e) {
        LOG.debug("the driver did not unload cleanly", e);
      }
    }
  }

  void removeFiles() throws IOException {
    stage.close();
  }

  private void start(String className, String usualClass) {
    try {
      driver = within(() -> className != null ? instantiate(className) : discover(usualClass));
    } catch (Exception | LinkageError | ServiceConfigurationError e) {
      throw CallFailure.notReady(
          "the driver in %s cannot be loaded (%s). Check --driver-class, and that the folder holds"
              + " every jar that the driver needs.",
          folder.dir(), e.getCause() == null ? e : e + ": " + e.getCause());
    }
    if (driver == null) {
      throw CallFailure.notReady(
          "no driver in %s accepts this %s URL. Add the right driver's jar, correct --jdbc-url, or"
              + " name the class with --driver-class.",
          folder.dir(), url.replaceFirst("(?s)^(jdbc:[\\w-]*:?).*", "$1"));
    }
  }

  private Driver discover(String usualClass) throws ReflectiveOperationException, SQLException {
    if (usualClass != null
        && loader.findResource(usualClass.replace('.', '/') + ".class") != null) {
      return instantiate(usualClass);
    }
    for (Driver candidate : ServiceLoader.load(Driver.class, loader)) {
      if (candidate.acceptsURL(url)) {
        return candidate;
      }
    }
    return null;
  }

  private Driver instantiate(String className) throws ReflectiveOperationException {
    return Class.forName(className, true, loader)
        .asSubclass(Driver.class)
        .getDeclaredConstructor()
        .newInstance();
  }

  /** Sees the JDK and the driver's jars, and none of the sidecar's own libraries. */
  private static final class Loader extends URLClassLoader {
    static {
      registerAsParallelCapable();
    }

    Loader(URL[] classPath) {
      super("driver", classPath, ClassLoader.getPlatformClassLoader());
    }

    void deregisterDrivers() throws Exception {
      try (InputStream file = Deregistration.class.getResourceAsStream("Deregistration.class")) {
        byte[] code = file.readAllBytes();
        Class<?> copy = defineClass(Deregistration.class.getName(), code, 0, code.length);
        ((Callable<?>) copy.getConstructor().newInstance()).call();
      }
    }
  }
}
