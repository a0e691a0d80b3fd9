package landfall.sidecar.fake;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;

/** An H2 database behind {@link JarDriver}, whose logins a test can watch and script. */
public final class FakeSource {
  private static final Map<String, FakeSource> BY_TENANT = new ConcurrentHashMap<>();
  private static final AtomicInteger COUNT = new AtomicInteger();

  /** The number counts from 1. */
  public record Attempt(int number, Properties properties, String ionapi, ClassLoader loader) {}

  public interface Script {
    void before(Attempt attempt) throws SQLException;
  }

  public final String tenant = "TENANT_" + COUNT.incrementAndGet();
  public final String url = "jdbc:fake://" + tenant;
  public final List<Attempt> attempts = new CopyOnWriteArrayList<>();
  public final List<Connection> connections = new CopyOnWriteArrayList<>();
  public volatile Script script = attempt -> {};

  public FakeSource() {
    BY_TENANT.put(tenant, this);
  }

  /** A connection, or the SQLException to throw. */
  public static Object answer(
      String url, Properties properties, String ionapi, ClassLoader loader) {
    FakeSource source = BY_TENANT.get(url.replaceAll(".*//|\\?.*", ""));
    var attempt = new Attempt(source.attempts.size() + 1, properties, ionapi, loader);
    source.attempts.add(attempt);
    try {
      source.script.before(attempt);
      Connection connection = source.connect();
      source.connections.add(connection);
      return connection;
    } catch (SQLException refusal) {
      return refusal;
    }
  }

  public Connection connect() throws SQLException {
    String h2 = "jdbc:h2:mem:" + tenant + ";DB_CLOSE_DELAY=-1;LAZY_QUERY_EXECUTION=TRUE";
    return new org.h2.Driver().connect(h2, new Properties());
  }

  public void execute(String sql) throws SQLException {
    try (Connection connection = connect();
        Statement statement = connection.createStatement()) {
      statement.execute(sql);
    }
  }

  public long openConnections() throws SQLException {
    long open = 0;
    for (Connection connection : connections) {
      open += connection.isClosed() ? 0 : 1;
    }
    return open;
  }

  public String ionapi(String secret) {
    return """
        {"ti": "%s", "ci": "client-id", "cs": "client-secret",
         "saak": "account-key", "sask": "%s"}"""
        .formatted(tenant, secret);
  }

  public static Path driverDir(Path parent) throws IOException {
    Path dir = Files.createDirectories(parent.resolve("driver"));
    Files.write(dir.resolve("driver.jar"), jar());
    return dir;
  }

  public static byte[] jar() throws IOException {
    var bytes = new ByteArrayOutputStream();
    String name = JarDriver.class.getName();
    try (var jar = new ZipOutputStream(bytes);
        InputStream code = JarDriver.class.getResourceAsStream("JarDriver.class")) {
      jar.putNextEntry(new ZipEntry(name.replace('.', '/') + ".class"));
      code.transferTo(jar);
      jar.putNextEntry(new ZipEntry("META-INF/services/java.sql.Driver"));
      jar.write(name.getBytes(StandardCharsets.UTF_8));
    }
    return bytes.toByteArray();
  }
}
