import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.concurrent.Executors;

/** Reads each table on one of eight threads that log in whenever they like: URL TABLE... */
public final class Ungated {
  public static void main(String[] args) {
    var threads = Executors.newFixedThreadPool(8);
    for (int i = 1; i < args.length; i++) {
      String table = args[i];
      threads.execute(() -> read(args[0], table));
    }
    threads.shutdown();
  }

  private static void read(String url, String table) {
    try (Connection connection = DriverManager.getConnection(url)) {
      ResultSet rows = connection.createStatement().executeQuery("SELECT * FROM " + table);
      while (rows.next()) {
        rows.getObject(1);
      }
    } catch (SQLException e) {
      System.out.println(table + ": " + e.getMessage());
    }
  }
}
