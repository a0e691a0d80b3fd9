package landfall.sidecar.dialect;

import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;
import landfall.proto.v1.TableId;
import landfall.sidecar.dialect.compass.CompassDialect;
import landfall.sidecar.dialect.duckdb.DuckDbDialect;
import landfall.sidecar.dialect.firebird.FirebirdDialect;
import landfall.sidecar.dialect.mariadb.MariaDbDialect;
import landfall.sidecar.dialect.oracle.OracleDialect;
import landfall.sidecar.dialect.postgres.PostgresDialect;
import landfall.sidecar.dialect.sqlite.SqliteDialect;
import landfall.sidecar.dialect.sqlserver.SqlServerDialect;
import landfall.sidecar.driver.CredentialFile;
import landfall.sidecar.driver.DriverLoader;

/** The registry: the only class that knows which vendors there are. */
public final class Dialects {
  /** The first that serves a URL is chosen for it, and the last serves any. */
  private static final List<Dialect> ALL =
      List.of(
          new CompassDialect(),
          new PostgresDialect(),
          new MariaDbDialect(),
          new SqliteDialect(),
          new DuckDbDialect(),
          new SqlServerDialect(),
          new OracleDialect(),
          new FirebirdDialect(),
          new GenericDialect());

  private Dialects() {}

  public static List<Dialect> all() {
    return ALL;
  }

  /** What --dialect takes. */
  public static List<String> names() {
    return Stream.concat(Stream.of("auto"), ALL.stream().map(dialect -> dialect.names().get(0)))
        .toList();
  }

  /** The dialect of this name, or for "auto" the one that suits the URL. */
  public static Dialect choose(String name, String url) {
    if (name.equalsIgnoreCase("auto")) {
      return forUrl(url);
    }
    return ALL.stream()
        .filter(dialect -> dialect.names().contains(name.toLowerCase(Locale.ROOT)))
        .findFirst()
        .orElseThrow(
            () ->
                new IllegalArgumentException(
                    "--dialect must be one of " + String.join(", ", names())));
  }

  /** What a driver needs follows from its URL, whichever dialect is then spoken through it. */
  public static DriverLoader.Settings driver(
      Path driverDir, String url, String driverClass, Path credentials, Path stagingDir) {
    CredentialFile file =
        ALL.stream()
            .flatMap(dialect -> dialect.credentialFile(url, credentials).stream())
            .findFirst()
            .orElse(null);
    Dialect vendor = forUrl(url);
    return new DriverLoader.Settings(
        driverDir,
        url,
        driverClass,
        vendor.driverClass().orElse(null),
        vendor.oldestDrivers(),
        file,
        stagingDir);
  }

  /**
   * Any vendor may be behind the generic dialect, and a dot in a name may be read as a schema's.
   */
  public static boolean mayBeSystemTable(Dialect dialect, TableId table) {
    String[] parts = Names.show(table).split("\\.", 2);
    TableId asShown =
        parts.length == 2
            ? TableId.newBuilder().setSchema(parts[0]).setName(parts[1]).build()
            : table;
    List<Dialect> vendors = dialect.getClass() == GenericDialect.class ? ALL : List.of(dialect);
    return vendors.stream().anyMatch(vendor -> vendor.isSystemTable(asShown));
  }

  private static Dialect forUrl(String url) {
    return ALL.stream().filter(dialect -> dialect.serves(url)).findFirst().orElseThrow();
  }
}
