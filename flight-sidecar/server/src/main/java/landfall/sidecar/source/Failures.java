package landfall.sidecar.source;

import com.google.common.base.Throwables;
import java.io.EOFException;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.sql.SQLException;
import java.sql.SQLInvalidAuthorizationSpecException;
import java.sql.SQLNonTransientConnectionException;
import java.sql.SQLRecoverableException;
import java.sql.SQLSyntaxErrorException;
import java.sql.SQLTransientConnectionException;
import java.util.List;
import java.util.Map;
import landfall.proto.v1.Failure;
import landfall.sidecar.failure.CallFailure;
import landfall.sidecar.read.ConversionException;
import org.apache.arrow.memory.OutOfMemoryException;

/** The one place where an error from the source is given its {@link Failure}. */
public final class Failures {
  /** By the start of the SQL state; the first match counts. Vendors' own states do not clash. */
  private static final List<Map.Entry<String, Failure>> BY_STATE =
      List.of(
          Map.entry("08", Failure.FAILURE_SESSION_LOST),
          Map.entry("57P0", Failure.FAILURE_SESSION_LOST),
          Map.entry("25P03", Failure.FAILURE_SESSION_LOST),
          Map.entry("28", Failure.FAILURE_DENIED),
          Map.entry("25006", Failure.FAILURE_DENIED),
          Map.entry("42501", Failure.FAILURE_DENIED),
          Map.entry("90096", Failure.FAILURE_DENIED),
          Map.entry("3F000", Failure.FAILURE_NOT_FOUND),
          Map.entry("42P01", Failure.FAILURE_NOT_FOUND),
          Map.entry("42703", Failure.FAILURE_NOT_FOUND),
          Map.entry("42S", Failure.FAILURE_NOT_FOUND),
          Map.entry("42X04", Failure.FAILURE_NOT_FOUND),
          Map.entry("42X05", Failure.FAILURE_NOT_FOUND),
          Map.entry("90079", Failure.FAILURE_NOT_FOUND),
          Map.entry("42", Failure.FAILURE_BAD_REQUEST));

  private Failures() {}

  public static CallFailure classify(Throwable error, Dialect dialect) {
    if (error instanceof CallFailure failure) {
      return failure;
    }
    Failure kind =
        Throwables.getCausalChain(error).stream()
            .map(cause -> kindOf(cause, dialect))
            .filter(found -> found != Failure.FAILURE_OTHER)
            .findFirst()
            .orElse(Failure.FAILURE_OTHER);
    return new CallFailure(
        kind, kind == Failure.FAILURE_MEMORY ? shortage(error) : message(error), error);
  }

  private static String shortage(Throwable error) {
    boolean ofBatches =
        Throwables.getCausalChain(error).stream().anyMatch(OutOfMemoryException.class::isInstance);
    String cure =
        ofBatches
            ? "raise landfall-sidecar's --memory, or LANDFALL_SIDECAR_MEMORY for a private sidecar"
            : "its heap is %d MiB, so raise -Xmx in JAVA_OPTS"
                .formatted(Runtime.getRuntime().maxMemory() >> 20);
    return "the sidecar ran out of memory (%s); %s".formatted(message(error), cure);
  }

  /** On one line. Only an SQLException's message can be trusted to make sense alone. */
  public static String message(Throwable error) {
    String text =
        error instanceof SQLException && error.getMessage() != null
            ? error.getMessage()
            : error.toString();
    return text.strip().replaceAll("\\s*\\R\\s*", " ");
  }

  private static Failure kindOf(Throwable error, Dialect dialect) {
    if (error instanceof OutOfMemoryException || error instanceof OutOfMemoryError) {
      return Failure.FAILURE_MEMORY;
    }
    if (error instanceof ConversionException) {
      return Failure.FAILURE_CONVERSION;
    }
    if (error instanceof SocketException
        || error instanceof SocketTimeoutException
        || error instanceof EOFException) {
      return Failure.FAILURE_SESSION_LOST;
    }
    return error instanceof SQLException sql ? dialect.classify(sql) : Failure.FAILURE_OTHER;
  }

  static Failure byStandard(SQLException error) {
    String state = String.valueOf(error.getSQLState());
    for (Map.Entry<String, Failure> rule : BY_STATE) {
      if (state.startsWith(rule.getKey())) {
        return rule.getValue();
      }
    }
    if (error instanceof SQLRecoverableException
        || error instanceof SQLNonTransientConnectionException
        || error instanceof SQLTransientConnectionException) {
      return Failure.FAILURE_SESSION_LOST;
    }
    if (error instanceof SQLInvalidAuthorizationSpecException) {
      return Failure.FAILURE_DENIED;
    }
    return error instanceof SQLSyntaxErrorException
        ? Failure.FAILURE_BAD_REQUEST
        : Failure.FAILURE_OTHER;
  }
}
