package landfall.sidecar.sql;

import java.sql.SQLException;
import java.util.Objects;
import landfall.proto.v1.TableId;
import landfall.sidecar.source.SourceConnection;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The connection's catalog and default schema. A {@link TableId} leaves both out, and SQL clients
 * want them spelled.
 *
 * @param catalog null where a table's name cannot start with one
 * @param schemasAreCatalogs whether JDBC calls a schema a catalog, as it does for MariaDB
 */
record Namespace(String catalog, String defaultSchema, boolean schemasAreCatalogs) {
  private static final Logger LOG = LoggerFactory.getLogger(Namespace.class);

  static Namespace of(SourceConnection source) {
    if (source.dialect().info().getDialect().equals("compass")) {
      return new Namespace(null, "default", false);
    }
    try {
      String catalog = source.jdbc().getCatalog();
      String schema = source.jdbc().getSchema();
      return schema == null
          ? new Namespace(null, Objects.requireNonNullElse(catalog, ""), catalog != null)
          : new Namespace(catalog, schema, false);
    } catch (SQLException | RuntimeException | LinkageError e) {
      LOG.debug("the driver does not name its catalog and schema", e);
      return new Namespace(null, "", false);
    }
  }

  String schemaOf(TableId table) {
    return table.getSchema().isEmpty() ? defaultSchema : table.getSchema();
  }

  TableId table(String schema, String name) {
    boolean isDefault = schema == null || schema.equals(defaultSchema);
    return TableId.newBuilder().setSchema(isDefault ? "" : schema).setName(name).build();
  }

  /** An empty catalog in a request is taken to mean any. */
  boolean isIn(String askedCatalog) {
    return askedCatalog.isEmpty() || askedCatalog.equals(catalog);
  }
}
