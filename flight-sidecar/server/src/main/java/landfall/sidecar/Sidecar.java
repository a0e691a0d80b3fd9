package landfall.sidecar;

import io.grpc.netty.NettyServerBuilder;
import java.io.IOException;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import landfall.proto.v1.SidecarInfo;
import landfall.sidecar.admission.AdmissionService;
import landfall.sidecar.admission.Gate;
import landfall.sidecar.driver.DriverLoader;
import landfall.sidecar.flight.Actions;
import landfall.sidecar.flight.Pump;
import landfall.sidecar.flight.SidecarProducer;
import landfall.sidecar.session.Growth;
import landfall.sidecar.session.Lender;
import landfall.sidecar.session.Login;
import landfall.sidecar.session.SessionPool;
import landfall.sidecar.source.Dialect;
import landfall.sidecar.threads.Background;
import org.apache.arrow.flight.FlightServer;
import org.apache.arrow.flight.Location;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;

/** The parts of a sidecar, put together. */
final class Sidecar implements AutoCloseable {
  static final String VERSION =
      Objects.requireNonNullElse(Sidecar.class.getPackage().getImplementationVersion(), "unknown");

  private static final int MAX_REQUEST_BYTES = 1 << 20;
  private static final int MAX_HEADER_BYTES = 16 << 10;
  private static final Duration STOPPING = Duration.ofSeconds(5);

  final BufferAllocator allocator;
  final SessionPool pool;

  private final Options options;
  private final DriverLoader drivers;
  private final Gate gate;
  private final FlightServer server;

  Sidecar(Options options) {
    this.options = options;
    Dialect dialect = options.dialect();
    allocator = new RootAllocator(options.memory);
    drivers = new DriverLoader(options.driver());
    gate = new Gate(options.gate(), Background::nowMs);
    pool = new SessionPool(gate, options.maxSessions, options.cancelTimeout);
    var login = new Login(gate, drivers, dialect, options.login());
    var growth = new Growth(gate, pool, login, options.growth());
    var lender = new Lender(gate, pool, options.lending());
    var actions = new Actions(this::info, dialect, growth, lender);
    var pumping = new Pump.Settings(allocator, options.batchBytes(), options.readerTimeout);
    var location = Location.forGrpcInsecure(options.listen.getHost(), options.listen.getPort());
    server =
        FlightServer.builder(
                allocator, location, new SidecarProducer(gate, actions, lender, pumping))
            .maxInboundMessageSize(MAX_REQUEST_BYTES)
            .setMaxHeaderListSize(MAX_HEADER_BYTES)
            .backpressureThreshold((int) pumping.batchBytes())
            .transportHint("grpc.builderConsumer", (Consumer<NettyServerBuilder>) this::configure)
            .build();
  }

  private void configure(NettyServerBuilder grpc) {
    grpc.addService(new AdmissionService(gate, this::info))
        // Clients may ping every 5 seconds, and their pings do not arrive evenly.
        .permitKeepAliveTime(2, TimeUnit.SECONDS)
        .permitKeepAliveWithoutCalls(true)
        .keepAliveTime(1, TimeUnit.MINUTES)
        .keepAliveTimeout(1, TimeUnit.MINUTES);
  }

  /** Returns the port. The driver loads meanwhile, or is reported as not ready. */
  int start() throws IOException {
    server.start();
    Background.run(drivers::notReady);
    return server.getPort();
  }

  private SidecarInfo info() {
    return options
        .dialect()
        .info()
        .setVersion(VERSION)
        .setNotReady(drivers.notReady())
        .setMaxSessions(options.maxSessions)
        .setQueriesPerMinute(options.gate().queriesPerMinute())
        .setLoginTimeoutMs((int) options.loginTimeout.toMillis())
        .setCancelTimeoutMs((int) options.cancelTimeout.toMillis())
        .setAttachedOnly(options.attachedOnly)
        .build();
  }

  @Override
  public void close() throws IOException {
    try (drivers;
        pool) {
      gate.stop(STOPPING);
      server.shutdown();
      // Long enough for the calls' last statuses to be written.
      server.awaitTermination(500, TimeUnit.MILLISECONDS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }
}
