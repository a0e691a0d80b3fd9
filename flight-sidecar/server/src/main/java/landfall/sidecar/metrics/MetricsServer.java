package landfall.sidecar.metrics;

import com.google.common.net.HostAndPort;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import io.prometheus.metrics.exporter.httpserver.MetricsHandler;
import io.prometheus.metrics.instrumentation.jvm.JvmBufferPoolMetrics;
import io.prometheus.metrics.instrumentation.jvm.JvmMemoryMetrics;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.InetSocketAddress;
import java.util.function.BooleanSupplier;
import landfall.sidecar.threads.Background;

/** Plain HTTP for Prometheus, and for probes that cannot speak gRPC or TLS. */
public final class MetricsServer implements AutoCloseable {
  private final HttpServer http;

  public MetricsServer(HostAndPort address, Metrics metrics, BooleanSupplier ready)
      throws IOException {
    JvmMemoryMetrics.builder().register(metrics.registry);
    JvmBufferPoolMetrics.builder().register(metrics.registry);
    http = HttpServer.create(new InetSocketAddress(address.getHost(), address.getPort()), 0);
    http.setExecutor(Background::run);
    http.createContext("/metrics", new MetricsHandler(metrics.registry));
    http.createContext("/healthz", exchange -> answer(exchange, true));
    http.createContext("/readyz", exchange -> answer(exchange, ready.getAsBoolean()));
    http.start();
  }

  public int port() {
    return http.getAddress().getPort();
  }

  private static void answer(HttpExchange exchange, boolean well) throws IOException {
    try (exchange) {
      exchange.sendResponseHeaders(
          well ? HttpURLConnection.HTTP_OK : HttpURLConnection.HTTP_UNAVAILABLE, -1);
    }
  }

  @Override
  public void close() {
    http.stop(0);
  }
}
