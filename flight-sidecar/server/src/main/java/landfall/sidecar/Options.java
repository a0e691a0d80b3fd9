package landfall.sidecar;

import com.google.common.net.HostAndPort;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import landfall.sidecar.admission.Gate;
import landfall.sidecar.driver.DriverLoader;
import landfall.sidecar.failure.Secrets;
import landfall.sidecar.session.Growth;
import landfall.sidecar.session.Lender;
import landfall.sidecar.session.Login;
import landfall.sidecar.session.Retries;
import landfall.sidecar.source.Dialect;
import org.slf4j.event.Level;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.Option;

/** The command line, and the settings that each part takes from it. */
@Command(
    name = "landfall-sidecar",
    mixinStandardHelpOptions = true,
    sortOptions = false,
    abbreviateSynopsis = true,
    usageHelpWidth = 100,
    description = "Serves a JDBC source over Arrow Flight, one login at a time.",
    footer = "%nEach flag has a variable: --max-sessions is LANDFALL_MAX_SESSIONS. The flag wins.")
final class Options {
  private static final int MOST_SESSIONS = 1024;
  private static final long SMALLEST_BATCH = 1 << 10;
  private static final long LARGEST_BATCH = 256 << 20;

  /**
   * One being filled, two on their way, and room for large rows. It is generous because many
   * streams at once run faster in smaller batches.
   */
  private static final int BATCHES_PER_STREAM = 8;

  // Source

  @Option(
      names = "--jdbc-url",
      paramLabel = "URL",
      description = "The source. With --ionapi it can be left out.")
  String jdbcUrl;

  @Option(
      names = "--driver-dir",
      paramLabel = "DIR",
      required = true,
      description = "The folder with the driver's jars. It is only read.")
  Path driverDir;

  @Option(
      names = "--driver-class",
      paramLabel = "NAME",
      description = "The driver's class, if it is not found by itself.")
  String driverClass;

  @Option(
      names = "--ionapi",
      paramLabel = "FILE",
      description = "Infor's credential file, under any name.")
  Path ionapi;

  @Option(
      names = "--user",
      paramLabel = "NAME",
      description = "The database user. The password comes from LANDFALL_PASSWORD or a file.")
  String user;

  @Option(
      names = "--password-file",
      paramLabel = "FILE",
      description = "A file that holds the password.")
  Path passwordFile;

  @Option(
      names = "--dialect",
      paramLabel = "NAME",
      defaultValue = "auto",
      description = "auto, compass, postgresql, mariadb or generic. Default: ${DEFAULT-VALUE}.")
  String dialectName;

  @Option(
      names = "--staging-dir",
      paramLabel = "DIR",
      defaultValue = "${sys:java.io.tmpdir}",
      description = "Where the private copy of the driver is made. Default: ${DEFAULT-VALUE}.")
  Path stagingDir;

  // Serving

  @Option(
      names = "--listen",
      paramLabel = "HOST:PORT",
      defaultValue = "127.0.0.1:47470",
      description = "Port 0 picks a free one. Default: ${DEFAULT-VALUE}.")
  HostAndPort listen;

  @Option(
      names = "--attached-only",
      description =
          "Work only while a run is attached, as each of several sidecars on one"
              + " account must.")
  boolean attachedOnly;

  @Option(
      names = "--allow-login-experiments",
      description = "Let `landfall doctor --logins` make logins collide on purpose.")
  boolean allowLoginExperiments;

  @Option(
      names = "--exit-with-stdin",
      description = "Stop when standard input closes, as it does when a parent process dies.")
  boolean exitWithStdin;

  @Option(
      names = "--log-format",
      paramLabel = "FORMAT",
      defaultValue = "text",
      description = "text or json. Default: ${DEFAULT-VALUE}.")
  Logging.Format logFormat;

  @Option(
      names = "--log-level",
      paramLabel = "LEVEL",
      defaultValue = "info",
      description = "error, warn, info or debug. Default: ${DEFAULT-VALUE}.")
  Level logLevel;

  @Option(
      names = "--metrics-listen",
      paramLabel = "HOST:PORT",
      description = "Serve /metrics, /healthz and /readyz here, over HTTP and without a token.")
  HostAndPort metricsListen;

  @Option(
      names = "--shutdown-grace",
      paramLabel = "TIME",
      defaultValue = "25s",
      description = "How long streams may go on after SIGTERM. Default: ${DEFAULT-VALUE}.")
  Duration shutdownGrace;

  @Mixin AccessOptions access = new AccessOptions();

  // Sessions

  @Option(
      names = "--prewarm",
      paramLabel = "N",
      defaultValue = "0",
      description = "Sessions to open at start. Default: ${DEFAULT-VALUE}.")
  int prewarm;

  @Option(
      names = "--max-sessions",
      paramLabel = "N",
      defaultValue = "8",
      description = "The most sessions open at once. Default: ${DEFAULT-VALUE}.")
  int maxSessions;

  @Option(
      names = "--session-lifetime",
      paramLabel = "TIME",
      defaultValue = "60m",
      description = "When an idle session is retired. Default: ${DEFAULT-VALUE}.")
  Duration sessionLifetime;

  @Option(
      names = "--session-jitter",
      paramLabel = "TIME",
      description = "How far a lifetime varies, either way. Default: a sixth of it.")
  Duration sessionJitter;

  @Option(
      names = "--login-attempts",
      paramLabel = "N",
      defaultValue = "8",
      description = "Tries for one login. Default: ${DEFAULT-VALUE}.")
  int loginAttempts;

  @Option(
      names = "--login-backoff",
      paramLabel = "TIME",
      defaultValue = "1s",
      description = "After n failures, the pause is this times 2^n. Default: ${DEFAULT-VALUE}.")
  Duration loginBackoff;

  @Option(
      names = "--login-backoff-cap",
      paramLabel = "TIME",
      defaultValue = "60s",
      description = "The longest pause, before jitter. Default: ${DEFAULT-VALUE}.")
  Duration loginBackoffCap;

  @Option(
      names = "--login-backoff-jitter",
      paramLabel = "TIME",
      description = "The most that is added to a pause. Default: the back-off.")
  Duration loginBackoffJitter;

  @Option(
      names = "--login-timeout",
      paramLabel = "TIME",
      defaultValue = "60s",
      description = "When a login counts as hung. Default: ${DEFAULT-VALUE}.")
  Duration loginTimeout;

  // Admission

  @Option(
      names = "--queries-per-minute",
      paramLabel = "N",
      description = "The account's rate limit; 0 for none. Default: 100 on Compass, else none.")
  Integer queriesPerMinute;

  @Option(
      names = "--cancel-timeout",
      paramLabel = "TIME",
      defaultValue = "10s",
      description =
          "When a query that ignores its cancel is abandoned. Default:" + " ${DEFAULT-VALUE}.")
  Duration cancelTimeout;

  @Option(
      names = "--drain-timeout",
      paramLabel = "TIME",
      defaultValue = "30s",
      description =
          "How long a login waits for streams to end while no run is attached, and a run for"
              + " sessions that outside clients have."
              + " Default: ${DEFAULT-VALUE}.")
  Duration drainTimeout;

  @Option(
      names = "--reader-timeout",
      paramLabel = "TIME",
      defaultValue = "60s",
      description =
          "When an outside client that reads nothing is cut off. Default:" + " ${DEFAULT-VALUE}.")
  Duration readerTimeout;

  @Option(
      names = "--max-waiting",
      paramLabel = "N",
      defaultValue = "256",
      description =
          "The most outside calls that may wait to be admitted. Default:" + " ${DEFAULT-VALUE}.")
  int maxWaiting;

  @Option(
      names = "--wait-timeout",
      paramLabel = "TIME",
      defaultValue = "10m",
      description =
          "How long an outside call may wait to be admitted. Default:" + " ${DEFAULT-VALUE}.")
  Duration waitTimeout;

  // Memory

  @Option(
      names = "--memory",
      paramLabel = "SIZE",
      defaultValue = "256MiB",
      description =
          "The budget for the Arrow batches of all streams. Default:" + " ${DEFAULT-VALUE}.")
  long memory;

  @Option(
      names = "--batch-bytes",
      paramLabel = "SIZE",
      defaultValue = "2MiB",
      description = "The size of a batch, lowered to fit the budget. Default: ${DEFAULT-VALUE}.")
  long batchBytes;

  @Option(
      names = "--fetch-size",
      paramLabel = "ROWS",
      defaultValue = "0",
      description =
          "Rows that the driver fetches at once. 0 follows their size, and on PostgreSQL allows"
              + " COPY. Default: ${DEFAULT-VALUE}.")
  int fetchSize;

  private String password;

  /** Throws picocli's ParameterException for bad usage. Help and version are left to the caller. */
  CommandLine parse(String[] flags, Map<String, String> environment) {
    var command =
        new CommandLine(this)
            .registerConverter(Duration.class, Quantities::duration)
            .registerConverter(long.class, Quantities::bytes)
            .registerConverter(HostAndPort.class, Quantities::address)
            .setCaseInsensitiveEnumValuesAllowed(true)
            .setExpandAtFiles(false)
            .setOverwrittenOptionsAllowed(true);
    List<String> arguments = flagsFrom(environment, command.getCommandSpec().options());
    // A flag that can be repeated would otherwise add to its variable.
    for (String flag : flags) {
      arguments.removeIf(variable -> variable.startsWith(flag.split("=", 2)[0] + "="));
    }
    arguments.addAll(List.of(flags));
    // Before anything can be quoted in an error.
    arguments.stream().filter(word -> word.contains("jdbc:")).forEach(Secrets::addFromUrl);
    password = environment.get("LANDFALL_PASSWORD");
    command.parseArgs(arguments.toArray(String[]::new));
    if (!command.isUsageHelpRequested() && !command.isVersionHelpRequested()) {
      try {
        check();
      } catch (IllegalArgumentException e) {
        throw new CommandLine.ParameterException(command, e.getMessage());
      }
    }
    return command;
  }

  private static List<String> flagsFrom(Map<String, String> environment, List<OptionSpec> options) {
    var flags = new ArrayList<String>();
    for (OptionSpec option : options) {
      String name = option.longestName();
      String variable = "LANDFALL_" + name.substring(2).replace('-', '_').toUpperCase(Locale.ROOT);
      String value = environment.getOrDefault(variable, "").strip();
      if (option.typeInfo().isBoolean()) {
        value = Map.of("1", "true", "0", "false").getOrDefault(value, value);
      }
      if (!value.isEmpty() && !option.usageHelp() && !option.versionHelp()) {
        flags.add(name + "=" + value);
      }
    }
    return flags;
  }

  private void check() {
    require(jdbcUrl != null || ionapi != null, "give --jdbc-url, or --ionapi for Infor Compass");
    require(jdbcUrl == null || jdbcUrl.startsWith("jdbc:"), "--jdbc-url must start with jdbc:");
    require(
        passwordFile == null || Files.isReadable(passwordFile),
        "--password-file " + passwordFile + " cannot be read");
    require(
        maxSessions >= 1 && maxSessions <= MOST_SESSIONS,
        "--max-sessions must be from 1 to " + MOST_SESSIONS);
    require(loginAttempts >= 1, "--login-attempts must be at least 1");
    require(maxWaiting >= 1, "--max-waiting must be at least 1");
    require(fetchSize >= 0, "--fetch-size cannot be negative");
    require(gate().queriesPerMinute() >= 0, "--queries-per-minute cannot be negative");
    require(!loginTimeout.isZero(), "--login-timeout cannot be zero");
    require(!cancelTimeout.isZero(), "--cancel-timeout cannot be zero");
    require(!readerTimeout.isZero(), "--reader-timeout cannot be zero");
    require(!waitTimeout.isZero(), "--wait-timeout cannot be zero");
    require(
        login().lifetimeJitter().compareTo(sessionLifetime) < 0,
        "--session-lifetime must be longer than --session-jitter");
    require(
        batchBytes >= SMALLEST_BATCH && batchBytes <= LARGEST_BATCH,
        "--batch-bytes must be from 1KiB to 256MiB");
    require(
        memory >= (long) maxSessions << 20,
        "--memory must be at least %dMiB, 1MiB for each of --max-sessions".formatted(maxSessions));
    require(prewarm >= 0 && prewarm <= maxSessions, "--prewarm must be from 0 to --max-sessions");
    require(prewarm == 0 || !attachedOnly, "with --attached-only, only a run can pre-warm");
    access.check(listen);
    dialect();
  }

  static void require(boolean condition, String otherwise) {
    if (!condition) {
      throw new IllegalArgumentException(otherwise);
    }
  }

  Dialect dialect() {
    return Dialect.choose(dialectName, jdbcUrl);
  }

  DriverLoader.Settings driver() {
    return new DriverLoader.Settings(driverDir, jdbcUrl, driverClass, ionapi, stagingDir);
  }

  Gate.Settings gate() {
    int rate = Objects.requireNonNullElse(queriesPerMinute, dialect().info().getQueriesPerMinute());
    return new Gate.Settings(attachedOnly, drainTimeout, rate);
  }

  Login.Settings login() {
    return new Login.Settings(
        new Login.Credentials(user, password, passwordFile),
        loginTimeout,
        sessionLifetime,
        Objects.requireNonNullElse(sessionJitter, sessionLifetime.dividedBy(6)),
        fetchSize);
  }

  Growth.Settings growth() {
    Duration jitter = Objects.requireNonNullElse(loginBackoffJitter, loginBackoff);
    return new Growth.Settings(
        new Retries(loginAttempts, loginBackoff, loginBackoffCap, jitter),
        dialect().pingsCheaply(),
        drainTimeout);
  }

  Lender.Settings lending() {
    return new Lender.Settings(cancelTimeout, maxWaiting, waitTimeout);
  }

  /** Arrow rounds an allocation up to a power of two, so a share of the budget is rounded down. */
  long batchBytes() {
    return Math.min(batchBytes, Long.highestOneBit(memory / maxSessions / BATCHES_PER_STREAM));
  }
}
