package landfall.sidecar;

import com.google.common.base.Throwables;
import com.google.common.net.HostAndPort;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.time.ZoneOffset;
import java.util.TimeZone;
import landfall.sidecar.failure.Secrets;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import picocli.CommandLine;

/** Parses, builds and serves. */
public final class Main {
  private static final int BAD_USAGE = 2;
  private static final int COULD_NOT_START = 3;

  private Main() {}

  public static void main(String[] flags) throws IOException, InterruptedException {
    // A java.sql.Timestamp is ambiguous in any zone that has daylight saving.
    TimeZone.setDefault(TimeZone.getTimeZone(ZoneOffset.UTC));
    Options options = parseOrExit(flags);
    Logging.start(options.logFormat, options.logLevel);
    // Whatever a driver prints must not be taken for a result.
    PrintStream results = System.out;
    System.setOut(System.err);

    int port = startOrExit(options);
    results.println("listening on grpc://" + HostAndPort.fromParts(options.listen.getHost(), port));
    results.flush();
    if (options.exitWithStdin) {
      System.in.transferTo(OutputStream.nullOutputStream());
      log().info("standard input has closed");
      System.exit(0);
    }
    Thread.currentThread().join();
  }

  private static Options parseOrExit(String[] flags) {
    var options = new Options();
    try {
      CommandLine command = options.parse(flags, System.getenv());
      command.getCommandSpec().version("landfall-sidecar " + Sidecar.VERSION);
      if (CommandLine.printHelpIfRequested(command.getParseResult())) {
        System.exit(0);
      }
    } catch (CommandLine.ParameterException e) {
      System.err.println("landfall-sidecar: " + Secrets.scrub(e.getMessage()));
      CommandLine.UnmatchedArgumentException.printSuggestions(e, System.err);
      System.err.println("Try 'landfall-sidecar --help'.");
      System.exit(BAD_USAGE);
    }
    return options;
  }

  private static int startOrExit(Options options) {
    try {
      var sidecar = new Sidecar(options);
      Runtime.getRuntime().addShutdownHook(new Thread(() -> stop(sidecar), "stop"));
      int port = sidecar.start();
      log()
          .info(
              "version {} serves the {} dialect on port {}, with up to {} sessions",
              Sidecar.VERSION,
              options.dialect().info().getDialect(),
              port,
              options.maxSessions);
      return port;
    } catch (IOException | IllegalArgumentException e) {
      String why = Throwables.getRootCause(e).toString();
      log().error("cannot listen on {} ({}); choose another --listen", options.listen, why);
      System.exit(COULD_NOT_START);
      throw new AssertionError(e);
    }
  }

  private static void stop(Sidecar sidecar) {
    log().info("stopping");
    try {
      sidecar.close();
    } catch (IOException e) {
      log().warn("the driver's private copy could not be removed", e);
    }
  }

  /** Not a field, so that --help and bad usage start no logging. */
  private static Logger log() {
    return LoggerFactory.getLogger(Main.class);
  }
}
