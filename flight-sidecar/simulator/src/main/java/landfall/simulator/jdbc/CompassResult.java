package landfall.simulator.jdbc;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigDecimal;
import java.sql.Date;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.Time;
import java.sql.Timestamp;
import java.time.LocalDate;
import java.time.LocalTime;
import java.time.ZoneId;
import java.util.Calendar;
import java.util.List;
import landfall.simulator.account.Job;
import landfall.simulator.folder.Settings;
import org.h2.result.ResultInterface;
import org.h2.tools.SimpleResultSet;
import org.h2.util.JSR310Utils;
import org.h2.value.Value;
import org.h2.value.ValueNull;
import org.h2.value.ValueVarchar;

/** A job's rows. It is no {@link Facade}, because its getters are called for every cell. */
final class CompassResult extends SimpleResultSet {
  private final Job job;
  private final Settings settings;
  private final CompassColumns columns;
  private Value[] row;
  private boolean wasNull;
  private volatile boolean closed;

  CompassResult(Job job, ResultInterface result) {
    this.job = job;
    settings = job.settings();
    columns = new CompassColumns(result, settings.bare);
  }

  @Override
  public boolean next() throws SQLException {
    if (closed) {
      throw new SQLException("The result is closed");
    }
    row = job.next();
    return row != null;
  }

  @Override
  public ResultSetMetaData getMetaData() {
    return Facade.of(ResultSetMetaData.class, columns);
  }

  @Override
  public int findColumn(String label) throws SQLException {
    List<String> labels = columns.labels();
    for (int i = 0; i < labels.size(); i++) {
      if (labels.get(i).equalsIgnoreCase(label)) {
        return i + 1;
      }
    }
    throw new SQLException("The result has no column " + label);
  }

  @Override
  public boolean wasNull() {
    return wasNull;
  }

  @Override
  public Object getObject(int column) throws SQLException {
    Value value = cell(column);
    return switch (value.getValueType()) {
      case Value.NULL -> null;
      case Value.BOOLEAN -> value.getBoolean();
      case Value.TINYINT, Value.SMALLINT, Value.INTEGER -> value.getInt();
      case Value.BIGINT -> value.getLong();
      case Value.NUMERIC, Value.DECFLOAT -> value.getBigDecimal();
      case Value.REAL, Value.DOUBLE -> value.getDouble();
      case Value.VARBINARY -> value.getBytes();
      case Value.DATE -> Date.valueOf(JSR310Utils.valueToLocalDate(value, null));
      case Value.TIME -> JSR310Utils.valueToLocalTime(value, null);
      case Value.TIMESTAMP -> Times.as(timestampClass(column, "Timestamp"), value);
      case Value.TIMESTAMP_TZ -> Times.as(timestampClass(column, "OffsetDateTime"), value);
      default -> value.getString();
    };
  }

  @Override
  public <T> T getObject(int column, Class<T> type) throws SQLException {
    refuseIf(settings.bare, "getObject with a class");
    Value value = typed(column);
    if (wasNull) {
      return null;
    } else if (type == String.class) {
      return type.cast(getString(column));
    } else if (type == LocalDate.class && value.getValueType() == Value.DATE) {
      return type.cast(JSR310Utils.valueToLocalDate(value, null));
    }
    boolean asTime = Times.isTimestamp(value) && Times.CLASSES.contains(type.getSimpleName());
    Object object = asTime ? Times.as(type.getSimpleName(), value) : getObject(column);
    if (!type.isInstance(object)) {
      throw new SQLException("Column " + column + " cannot be read as " + type.getName());
    }
    return type.cast(object);
  }

  @Override
  public String getString(int column) throws SQLException {
    Value value = cell(column);
    if (value instanceof ValueVarchar text) {
      return text.getString();
    }
    return Times.isTimestamp(value) ? (String) Times.as("String", value) : value.getString();
  }

  @Override
  public double getDouble(int column) throws SQLException {
    Value value = cell(column);
    return wasNull ? 0 : value.getDouble();
  }

  @Override
  public float getFloat(int column) throws SQLException {
    Value value = typed(column);
    return wasNull ? 0 : value.getFloat();
  }

  @Override
  public boolean getBoolean(int column) throws SQLException {
    Value value = typed(column);
    return !wasNull && value.getBoolean();
  }

  @Override
  public short getShort(int column) throws SQLException {
    Value value = typed(column);
    return wasNull ? 0 : value.getShort();
  }

  @Override
  public int getInt(int column) throws SQLException {
    Value value = typed(column);
    return wasNull ? 0 : value.getInt();
  }

  @Override
  public long getLong(int column) throws SQLException {
    Value value = typed(column);
    return wasNull ? 0 : value.getLong();
  }

  @Override
  public BigDecimal getBigDecimal(int column) throws SQLException {
    Value value = typed(column);
    return wasNull ? null : value.getBigDecimal();
  }

  @Override
  public byte[] getBytes(int column) throws SQLException {
    Value value = typed(column);
    if (wasNull || value.getValueType() == Value.VARBINARY) {
      return wasNull ? null : value.getBytes();
    }
    refuseIf(settings.bare, "getBytes on text");
    return getString(column).getBytes(UTF_8);
  }

  @Override
  public Date getDate(int column) throws SQLException {
    Value value = typed(column);
    return wasNull ? null : Date.valueOf(JSR310Utils.valueToLocalDate(value, null));
  }

  @Override
  public Time getTime(int column) throws SQLException {
    Value value = typed(column);
    LocalTime time = wasNull ? null : JSR310Utils.valueToLocalTime(value, null);
    return wasNull ? null : new Time(Time.valueOf(time).getTime() + time.getNano() / 1_000_000);
  }

  @Override
  public Timestamp getTimestamp(int column) throws SQLException {
    return getTimestamp(column, null);
  }

  @Override
  public Timestamp getTimestamp(int column, Calendar calendar) throws SQLException {
    Value value = typed(column);
    ZoneId zone = calendar == null ? ZoneId.systemDefault() : calendar.getTimeZone().toZoneId();
    return wasNull ? null : Times.timestamp(value, zone);
  }

  @Override
  public void close() {
    closed = true;
    try {
      job.close();
    } catch (SQLException e) {
      throw new IllegalStateException(e.getMessage(), e);
    }
  }

  @Override
  public boolean isClosed() {
    return closed;
  }

  private String timestampClass(int column, String usual) {
    if (settings.timestampClass != null) {
      return settings.timestampClass;
    }
    return settings.bare ? Times.CLASSES.get(column % Times.CLASSES.size()) : usual;
  }

  private Value typed(int column) throws SQLException {
    refuseIf(settings.bareGetters, "This getter");
    return cell(column);
  }

  private Value cell(int column) throws SQLException {
    if (row == null || column < 1 || column > columns.getColumnCount()) {
      throw new SQLException("There is no current row, or it has no column " + column);
    }
    Value value = row[column - 1];
    wasNull = value == ValueNull.INSTANCE;
    return value;
  }

  private static void refuseIf(boolean refused, String call) throws SQLException {
    if (refused) {
      throw new SQLFeatureNotSupportedException(call + " is not supported");
    }
  }
}
