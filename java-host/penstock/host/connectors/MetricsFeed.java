package penstock.host.connectors;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import org.apache.kafka.common.MetricName;
import org.apache.kafka.common.metrics.KafkaMetric;
import org.apache.kafka.common.metrics.Metrics;
import org.apache.kafka.common.metrics.PluginMetrics;
import org.slf4j.LoggerFactory;
import penstock.host.plugins.MetricRegistry;
import penstock.host.session.Session;

/** The metrics that a plugin registers, which the worker is sent each second. A plugin that has none costs nothing. */
final class MetricsFeed {
  private static final long INTERVAL_MS = 1000;
  private static final String GROUP = "plugins";

  private final Session session;
  private Object pluginMetrics;

  MetricsFeed(Session session) {
    this.session = session;
  }

  synchronized PluginMetrics pluginMetrics() {
    if (pluginMetrics == null) pluginMetrics = open();
    return (PluginMetrics) pluginMetrics;
  }

  private Object open() {
    Metrics registry = new Metrics();
    ExecutorService thread = session.newThread("metrics");
    thread.execute(() -> feed(registry));
    session.onClose(registry);
    return MetricRegistry.over(registry);
  }

  private void feed(Metrics registry) {
    try {
      for (; !session.isClosed(); Thread.sleep(INTERVAL_MS)) {
        List<Map<String, Object>> series = new ArrayList<>();
        for (KafkaMetric metric : registry.metrics().values()) add(metric, series);
        session.notice("metrics", out -> out.plain(series));
      }
    } catch (InterruptedException sessionHasEnded) {
      Thread.currentThread().interrupt();
    }
  }

  private static void add(KafkaMetric metric, List<Map<String, Object>> series) {
    MetricName name = metric.metricName();
    if (!name.group().equals(GROUP)) return;
    try {
      Object value = metric.metricValue();
      if (value instanceof Boolean flag) value = flag ? 1 : 0;
      if (!(value instanceof Number number) || !Double.isFinite(number.doubleValue())) return;
      series.add(Map.of("name", name.name(), "tags", name.tags(), "value", number.doubleValue()));
    } catch (RuntimeException broken) {
      LoggerFactory.getLogger(MetricsFeed.class).debug("Could not read {}", name, broken);
    }
  }
}
