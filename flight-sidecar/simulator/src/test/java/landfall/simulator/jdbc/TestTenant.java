package landfall.simulator.jdbc;

import static java.nio.file.StandardOpenOption.APPEND;
import static java.nio.file.StandardOpenOption.CREATE;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import landfall.simulator.account.Account;

/** A tenant folder. JSON is written here with single quotes. */
record TestTenant(Path folder) {
  void set(String settings) throws IOException {
    String json = "{'login_ms':0,'query_ms':0" + (settings.isEmpty() ? "" : ",") + settings + "}";
    Files.writeString(folder.resolve("settings.json"), json.replace('\'', '"'));
  }

  void write(String journal, String entry) throws IOException {
    Files.writeString(
        folder.resolve(journal + ".jsonl"), entry.replace('\'', '"') + "\n", CREATE, APPEND);
  }

  void seed(String table, long rows, int columns, int deleted) throws IOException {
    write(
        "lake",
        "{'op':'create','table':'%s','seed':{'shape':'ln','rows':%d,'columns':%d,'deleted':%d}}"
            .formatted(table, rows, columns, deleted));
  }

  /** Each login has an Account of its own, so they share only the folder, as processes do. */
  Connection login() throws IOException, SQLException {
    return new CompassConnection(new Account(folder).login("secret")).jdbc;
  }

  String events() throws IOException {
    return Files.readString(folder.resolve("events.jsonl")).replace('"', '\'');
  }

  void awaitEvent(String text) throws IOException, InterruptedException {
    while (!Files.exists(folder.resolve("events.jsonl")) || !events().contains(text)) {
      Thread.sleep(5);
    }
  }

  static List<String> query(Connection connection, String sql) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      ResultSet result = statement.executeQuery(sql);
      var rows = new ArrayList<String>();
      while (result.next()) {
        var cells = new ArrayList<String>();
        for (int i = 1; i <= result.getMetaData().getColumnCount(); i++) {
          cells.add(result.getString(i));
        }
        rows.add(String.join("|", cells));
      }
      return rows;
    }
  }
}
