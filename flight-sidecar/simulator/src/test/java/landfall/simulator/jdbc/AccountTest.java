package landfall.simulator.jdbc;

import static landfall.simulator.jdbc.TestTenant.query;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.Driver;
import java.sql.ResultSet;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.ServiceLoader;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Timeout(120)
class AccountTest {
  private static final String ERROR_101 = "JDBC Error 101 (.ionapi file is invalid)";
  private static final String URL = "jdbc:infordatalake://A_TST:.";

  private TestTenant tenant;

  @BeforeEach
  void fill(@TempDir Path folder) throws Exception {
    tenant = new TestTenant(folder);
    tenant.set("");
    tenant.seed("t", 10, 20, 0);
  }

  @Test
  void loginsInTurnAndThenParallelQueriesAllSucceed() throws Exception {
    var results = new ArrayList<ResultSet>();
    for (Connection connection : List.of(tenant.login(), tenant.login(), tenant.login())) {
      results.add(connection.createStatement().executeQuery("SELECT * FROM t"));
    }
    for (ResultSet result : results) {
      assertThat(result.next()).isTrue();
    }
    assertThat(tenant.events()).doesNotContain("collision");
  }

  @Test
  void ofTwoLoginsAtOnceTheLaterFails() throws Exception {
    Future<Connection> first = heldLogin();
    assertThatThrownBy(tenant::login).hasMessage(ERROR_101);
    tenant.write("faults", "{'id':'h','action':'release'}");
    assertThat(first.get().isValid(1)).isTrue();
    assertThat(tenant.events()).containsOnlyOnce("'finding':'B'");
  }

  @Test
  void aLoginFailsUntilTheLastStatementIsClosed() throws Exception {
    try (Statement statement = tenant.login().createStatement()) {
      statement.executeQuery("SELECT * FROM t");
      assertThatThrownBy(tenant::login).hasMessage(ERROR_101);
    }
    tenant.login();
    assertThat(tenant.events()).containsOnlyOnce("'finding':'C'");
  }

  @Test
  void aQueryThatComesAndGoesDuringALoginBreaksIt() throws Exception {
    Connection connection = tenant.login();
    Future<Connection> login = heldLogin();
    query(connection, "SELECT 1");
    tenant.write("faults", "{'id':'h','action':'release'}");
    assertThatThrownBy(login::get).hasRootCauseMessage(ERROR_101);
  }

  @Test
  void aFaultFiresAtItsRowAsOftenAsItSays() throws Exception {
    tenant.write(
        "faults", "{'id':'f','on':'row','action':'kill','table':'T','row':3,'skip':1,'times':1}");
    Connection connection = tenant.login();
    assertThat(query(connection, "SELECT * FROM t")).hasSize(10);
    assertThatThrownBy(() -> query(connection, "SELECT * FROM t"))
        .hasMessage("Data Lake is not available");
    assertThat(tenant.events()).contains("'rows':3,");
    assertThat(connection.isValid(1)).isFalse();
    assertThat(query(tenant.login(), "SELECT * FROM t")).hasSize(10);
  }

  @Test
  void cancelFreesAHeldReaderUnlessItIsIgnored() throws Exception {
    tenant.write("faults", "{'id':'h','on':'query','action':'hold','times':1}");
    tenant.write("faults", "{'id':'i','on':'cancel','action':'ignore','times':1}");
    Statement statement = tenant.login().createStatement();
    Future<ResultSet> reader = inBackground(() -> statement.executeQuery("SELECT 1"));
    tenant.awaitEvent("'fault':'h'");
    statement.cancel();
    assertThat(tenant.events()).doesNotContain("query_end");
    statement.cancel();
    assertThatThrownBy(reader::get).hasMessageContaining("cancelled");
  }

  @Test
  void theRateLimitIsForTheWholeAccount() throws Exception {
    tenant.set("'queries_per_minute':1");
    query(tenant.login(), "SELECT 1");
    assertThatThrownBy(() -> query(tenant.login(), "SELECT 1")).hasMessageContaining("too many");
  }

  @Test
  void aBadStartLastsAsLongAsTheClassLoader(@TempDir Path staged) throws Exception {
    try (URLClassLoader early = loader(staged);
        URLClassLoader late = loader(staged)) {
      Driver driver = driver(early);
      String ionapi = "{\"ti\":\"A_TST\",\"simulator\":\"" + tenant.folder() + "\"}";
      Files.writeString(staged.resolve("Infor Compass JDBC Driver.ionapi"), ionapi);
      assertThatThrownBy(() -> driver.connect(URL, null)).hasMessage(ERROR_101);
      assertThat(query(driver(late).connect(URL, null), "SELECT COUNT(*) FROM t"))
          .containsExactly("10");
    }
  }

  private Future<Connection> heldLogin() throws Exception {
    tenant.write("faults", "{'id':'h','on':'login','action':'hold','times':1}");
    Future<Connection> login = inBackground(tenant::login);
    tenant.awaitEvent("'fault':'h'");
    return login;
  }

  private static <T> Future<T> inBackground(Callable<T> work) {
    var task = new FutureTask<>(work);
    new Thread(task).start();
    return task;
  }

  private static URLClassLoader loader(Path staged) throws Exception {
    var path = new ArrayList<URL>(List.of(staged.toUri().toURL()));
    for (Class<?> type :
        List.of(DriverStart.class, org.h2.Driver.class, com.google.gson.Gson.class)) {
      path.add(type.getProtectionDomain().getCodeSource().getLocation());
    }
    return new URLClassLoader(path.toArray(URL[]::new), ClassLoader.getPlatformClassLoader());
  }

  private static Driver driver(ClassLoader loader) {
    return ServiceLoader.load(Driver.class, loader).findFirst().orElseThrow();
  }
}
