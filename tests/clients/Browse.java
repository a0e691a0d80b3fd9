import java.lang.reflect.Method;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Timestamp;
import java.util.ArrayList;
import java.util.List;

/** Makes the calls that a tool like DBeaver makes, and prints each answer after a label. */
public final class Browse {
  public static void main(String[] urls) throws Exception {
    try (Connection erp = DriverManager.getConnection(urls[0])) {
      askEverything(erp.getMetaData());
      browse("erp", erp, "public", "orders");
      foreignKeys(erp.getMetaData());
      String sql =
          "SELECT id, amount FROM orders WHERE id <= ? AND note <> ? AND placed > ? ORDER BY 1";
      try (PreparedStatement prepared = erp.prepareStatement(sql)) {
        prepared.setLong(1, 4);
        prepared.setString(2, "note 3");
        prepared.setTimestamp(3, Timestamp.valueOf("2026-01-01 01:30:00"));
        print("prepared", prepared.executeQuery(), "id", "amount");
      }
      erp.setReadOnly(false);
      try (Statement update = erp.createStatement()) {
        update.executeUpdate("DELETE FROM order_lines");
      } catch (SQLException refused) {
        System.out.println("update\t" + refused.getMessage());
      }
    }
    try (Connection lake = DriverManager.getConnection(urls[1])) {
      browse("lake", lake, "default", "ln_orders");
    }
  }

  /** Any of these that throws ends the program. */
  private static void askEverything(DatabaseMetaData metadata) throws Exception {
    for (Method method : DatabaseMetaData.class.getMethods()) {
      Class<?> type = method.getReturnType();
      if (method.getParameterCount() == 0 && (type.isPrimitive() || type == String.class)) {
        System.out.println(method.getName() + "\t" + method.invoke(metadata));
      }
    }
    metadata.getTypeInfo().close();
  }

  private static void browse(String name, Connection connection, String schema, String table)
      throws SQLException {
    DatabaseMetaData metadata = connection.getMetaData();
    print(name + " catalogs", metadata.getCatalogs(), "TABLE_CAT");
    print(name + " schemas", metadata.getSchemas(), "TABLE_SCHEM");
    print(name + " types", metadata.getTableTypes(), "TABLE_TYPE");
    String[] types = {"TABLE"};
    print(name + " tables", metadata.getTables(null, schema, "%", types), "TABLE_NAME");
    ResultSet columns = metadata.getColumns(null, schema, table.replace("_", "\\_"), "%");
    print(name + " columns", columns, "COLUMN_NAME", "TYPE_NAME");
    print(name + " key", metadata.getPrimaryKeys(null, schema, table), "COLUMN_NAME");
    print(name + " imported", metadata.getImportedKeys(null, schema, table), "FK_NAME");
    String count = "SELECT COUNT(*) AS \"n\" FROM \"%s\".\"%s\"".formatted(schema, table);
    try (Statement statement = connection.createStatement()) {
      print(name + " count", statement.executeQuery(count), "n");
    }
  }

  private static void foreignKeys(DatabaseMetaData metadata) throws SQLException {
    String[] labels = {"FKTABLE_NAME", "FKCOLUMN_NAME", "PKTABLE_NAME", "PKCOLUMN_NAME"};
    print("imported", metadata.getImportedKeys(null, "public", "order_lines"), labels);
    print("exported", metadata.getExportedKeys(null, "public", "orders"), labels);
    ResultSet between =
        metadata.getCrossReference(null, "public", "orders", null, "public", "order_lines");
    print("between", between, labels);
  }

  private static void print(String label, ResultSet rows, String... columns) throws SQLException {
    try (rows) {
      while (rows.next()) {
        List<String> cells = new ArrayList<>();
        for (String column : columns) {
          cells.add(rows.getString(column));
        }
        System.out.println(label + "\t" + String.join(" ", cells));
      }
    }
  }
}
