package penstock.host.plugins;

import java.lang.reflect.Method;
import java.util.Map;
import org.apache.kafka.common.metrics.Metrics;
import org.apache.kafka.connect.errors.ConnectException;

/** Where a plugin registers its own metrics. Kafka's types are named as text, since a Kafka before 4.1 lacks them. */
public final class MetricRegistry {
  private static final String IMPLEMENTATION = "org.apache.kafka.common.metrics.internals.PluginMetricsImpl";
  private static final String MONITORABLE = "org.apache.kafka.common.metrics.Monitorable";

  private MetricRegistry() {}

  /** Gives a `PluginMetrics`. */
  public static Object over(Metrics registry) {
    try {
      return Class.forName(IMPLEMENTATION).getConstructor(Metrics.class, Map.class).newInstance(registry, Map.of());
    } catch (ReflectiveOperationException missing) {
      throw new ConnectException("The Kafka in KAFKA_HOME has no plugin metrics", missing);
    }
  }

  /** A transform, converter or provider that wants metrics makes its sensors in this call, and would fail without it. */
  static void offerTo(Object plugin) throws ReflectiveOperationException {
    Class<?> monitorable;
    try {
      monitorable = Class.forName(MONITORABLE);
    } catch (ClassNotFoundException olderKafka) {
      return;
    }
    if (!monitorable.isInstance(plugin)) return;
    Class<?> pluginMetrics = Class.forName("org.apache.kafka.common.metrics.PluginMetrics");
    Method withPluginMetrics = monitorable.getMethod("withPluginMetrics", pluginMetrics);
    withPluginMetrics.invoke(plugin, over(new Metrics()));
  }
}
