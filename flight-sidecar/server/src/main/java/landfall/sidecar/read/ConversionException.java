package landfall.sidecar.read;

import java.io.IOException;
import java.nio.charset.CharacterCodingException;
import java.sql.SQLDataException;
import java.sql.SQLException;
import java.sql.SQLNonTransientConnectionException;
import java.sql.SQLRecoverableException;
import java.sql.SQLTransientException;
import java.util.regex.Pattern;
import org.apache.arrow.memory.OutOfMemoryException;

/** A cell that could not be read, or does not fit its column's type. */
public final class ConversionException extends SQLDataException {
  private static final long serialVersionUID = 1L;

  private static final String DATA_EXCEPTION = "22000";
  private static final Pattern BARE_KEY = Pattern.compile("[A-Za-z0-9_-]+");
  private static final int MAX_CAUSES = 16;

  /** The row counts from 1. */
  public ConversionException(String table, Column column, long row, Exception cause) {
    this(table, column, row, cause, column.type().name() != ColumnType.Name.TEXT);
  }

  private ConversionException(
      String table, Column column, long row, Exception cause, boolean textMayCure) {
    super(
        "table %s, column %s (%s), row %s: %s; %s"
            .formatted(
                table,
                column.name(),
                column.source(),
                row,
                reason(cause),
                cure(column, textMayCure)),
        DATA_EXCEPTION,
        cause);
  }

  /** For a cell that the driver will not give even as text. */
  public static ConversionException unreadable(
      String table, Column column, long row, Exception cause) {
    return new ConversionException(table, column, row, cause, false);
  }

  /**
   * Getters can reach the source, so they fail for lost connections and cancelled queries too.
   * Those, and a lack of memory, are thrown on as they are.
   */
  public static void rethrowUnlessAboutTheValue(Exception failure) throws SQLException {
    if (failure instanceof OutOfMemoryException memory) {
      throw memory;
    }
    Throwable cause = failure;
    for (int depth = 0; cause != null && depth < MAX_CAUSES; depth++, cause = cause.getCause()) {
      if (isAboutTheSession(cause)) {
        throw failure instanceof SQLException sql
            ? sql
            : new SQLRecoverableException(failure.getMessage(), "08006", failure);
      }
    }
  }

  private static boolean isAboutTheSession(Throwable failure) {
    if (failure instanceof SQLException sql && sql.getSQLState() != null) {
      // Class 08 is the connection; class 57 is a cancel or a shutdown.
      if (sql.getSQLState().startsWith("08") || sql.getSQLState().startsWith("57")) {
        return true;
      }
    }
    return failure instanceof SQLRecoverableException
        || failure instanceof SQLTransientException
        || failure instanceof SQLNonTransientConnectionException
        || failure instanceof InterruptedException
        || (failure instanceof IOException && !(failure instanceof CharacterCodingException));
  }

  private static String reason(Exception cause) {
    return cause instanceof Misfit ? cause.getMessage() : "the driver failed with " + cause;
  }

  private static String cure(Column column, boolean textMayCure) {
    String name = column.name();
    String quoted = '"' + name.replace("\\", "\\\\").replace("\"", "\\\"") + '"';
    if (!textMayCure) {
      return "leave the row out with `where`, or the column with exclude = [" + quoted + "]";
    }
    String key = BARE_KEY.matcher(name).matches() ? name : quoted;
    return "set types = { " + key + " = \"text\" } for this table, or another type that holds it";
  }
}
