package landfall.simulator.sql;

import java.sql.SQLException;

/** The errors of Compass. None has an SQLState, since none is known to. */
public final class CompassErrors {
  private CompassErrors() {}

  public static SQLException invalidIonapi() {
    return new SQLException("JDBC Error 101 (.ionapi file is invalid)");
  }

  public static SQLException unavailable() {
    return new SQLException("Data Lake is not available");
  }

  static SQLException invalidProperty(String name) {
    return new SQLException(
        "Compass error 401: Invalid property name references in the query: " + name, null, 401);
  }

  // The wording of the rest is the simulator's own.

  static SQLException unknownObject(String name) {
    return new SQLException("Compass error: no data object is named " + name);
  }

  static SQLException unsupported(String what) {
    return new SQLException("Compass error: the query is not valid: " + what);
  }

  public static SQLException throttled() {
    return new SQLException("Compass error: too many queries were submitted in one minute");
  }

  public static SQLException cancelled() {
    return new SQLException("Compass error: the query was cancelled");
  }
}
