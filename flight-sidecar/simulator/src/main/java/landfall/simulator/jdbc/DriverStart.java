package landfall.simulator.jdbc;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.JsonParseException;
import java.io.IOException;
import java.io.InputStream;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import landfall.simulator.account.Account;
import landfall.simulator.folder.Json;
import landfall.simulator.sql.CompassErrors;

/** What the driver found when it was loaded. It never looks again, whether or not all was well. */
public final class DriverStart {
  private static final String FILE = "Infor Compass JDBC Driver.ionapi";

  /** The fields that matter here; {@code simulator} is the path of a tenant folder. */
  private record Ionapi(String ti, String sask, String simulator) {}

  private Ionapi ionapi;
  private Account account;

  public DriverStart(Class<?> driver) {
    try (InputStream file = open(driver)) {
      ionapi = Json.GSON.fromJson(new String(file.readAllBytes(), UTF_8), Ionapi.class);
      if (ionapi != null && ionapi.ti != null) {
        account = new Account(folder(ionapi));
      }
    } catch (IOException | URISyntaxException | JsonParseException e) {
      // Like the real driver, it says no more than error 101, and only on connect.
      account = null;
    }
  }

  public Connection connect(String tenant) throws SQLException {
    if (account == null || !ionapi.ti.equals(tenant)) {
      throw CompassErrors.invalidIonapi();
    }
    return new CompassConnection(account.login(ionapi.sask)).jdbc;
  }

  private static InputStream open(Class<?> driver) throws IOException, URISyntaxException {
    InputStream onClassPath = driver.getClassLoader().getResourceAsStream(FILE);
    if (onClassPath != null) {
      return onClassPath;
    }
    Path jar = Path.of(driver.getProtectionDomain().getCodeSource().getLocation().toURI());
    return Files.newInputStream(jar.resolveSibling(FILE));
  }

  private static Path folder(Ionapi ionapi) {
    if (ionapi.simulator != null) {
      return Path.of(ionapi.simulator);
    }
    String name = "landfall-simulator-" + System.getProperty("user.name") + "-" + ionapi.ti;
    return Path.of(System.getProperty("java.io.tmpdir"), name.replaceAll("[^\\w-]", "_"));
  }
}
