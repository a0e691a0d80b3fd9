package landfall.simulator.jdbc;

import java.sql.ResultSetMetaData;
import java.sql.Types;
import java.util.List;
import org.h2.result.ResultInterface;
import org.h2.value.DataType;
import org.h2.value.TypeInfo;
import org.h2.value.Value;
import org.h2.value.ValueToObjectConverter;

/** A result's metadata. In bare mode labels come quoted, and precision and scale are zero. */
final class CompassColumns {
  private final String[] labels;
  private final TypeInfo[] types;
  private final boolean bare;

  CompassColumns(ResultInterface result, boolean bare) {
    this.bare = bare;
    labels = new String[result.getVisibleColumnCount()];
    types = new TypeInfo[labels.length];
    for (int i = 0; i < labels.length; i++) {
      labels[i] = result.getAlias(i);
      types[i] = result.getColumnType(i);
    }
  }

  List<String> labels() {
    return List.of(labels);
  }

  public int getColumnCount() {
    return labels.length;
  }

  public String getColumnLabel(int column) {
    return bare ? '"' + labels[column - 1] + '"' : labels[column - 1];
  }

  public String getColumnName(int column) {
    return getColumnLabel(column);
  }

  public int getColumnType(int column) {
    int type = DataType.convertTypeToSQLType(types[column - 1]);
    return type == Types.NUMERIC ? Types.DECIMAL : type;
  }

  public String getColumnTypeName(int column) {
    return getColumnType(column) == Types.DECIMAL
        ? "DECIMAL"
        : getColumnType(column) == Types.VARCHAR
            ? "VARCHAR"
            : Value.getTypeName(types[column - 1].getValueType());
  }

  public int getPrecision(int column) {
    return bare ? 0 : (int) Math.min(Integer.MAX_VALUE, types[column - 1].getPrecision());
  }

  public int getScale(int column) {
    return bare ? 0 : types[column - 1].getScale();
  }

  public int getColumnDisplaySize(int column) {
    return bare ? 0 : types[column - 1].getDisplaySize();
  }

  public int isNullable(int column) {
    return ResultSetMetaData.columnNullableUnknown;
  }

  public boolean isSigned(int column) {
    return DataType.isNumericType(types[column - 1].getValueType());
  }

  public String getColumnClassName(int column) {
    int type = types[column - 1].getValueType();
    return bare
        ? Object.class.getName()
        : ValueToObjectConverter.getDefaultClass(type, true).getName();
  }

  public String getTableName(int column) {
    return "";
  }

  public String getSchemaName(int column) {
    return "";
  }

  public String getCatalogName(int column) {
    return "";
  }
}
