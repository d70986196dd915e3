package penstock.host.connectors;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.kafka.common.metrics.PluginMetrics;
import org.apache.kafka.connect.connector.Connector;
import org.apache.kafka.connect.connector.ConnectorContext;
import org.apache.kafka.connect.sink.SinkConnectorContext;
import org.apache.kafka.connect.source.SourceConnector;
import org.apache.kafka.connect.source.SourceConnectorContext;
import org.apache.kafka.connect.storage.OffsetStorageReader;
import penstock.host.session.Session;
import penstock.host.wire.Failures;

/** A connector's instance, from its start to its stop. */
final class ConnectorRun {
  private final Session session;
  private final Connector connector;
  private final Map<String, String> config;
  private final MetricsFeed metrics;
  private boolean isRunning;

  ConnectorRun(Session session, Connector connector, Map<String, String> config) {
    this.session = session;
    this.connector = connector;
    this.config = config;
    this.metrics = new MetricsFeed(session);
  }

  void offer() {
    PluginThread thread = new PluginThread(session, "connector", Thread.currentThread().getContextClassLoader());
    thread.serve("start", (in, out) -> {
      isRunning = true;
      connector.initialize(connector instanceof SourceConnector ? new OfSource() : new OfSink());
      connector.start(config);
    });
    thread.serve("taskConfigs", (in, out) -> out.plain(taskConfigs(in.int32())));
    thread.serve("stop", (in, out) -> stop());
    thread.onClose(this::stop);
  }

  /** A stored config has no nulls, and a task reads a missing key as null too. */
  private List<Map<String, String>> taskConfigs(int maxTasks) {
    List<Map<String, String>> configs = new ArrayList<>();
    for (Map<String, String> planned : connector.taskConfigs(maxTasks)) {
      Map<String, String> taskConfig = new LinkedHashMap<>(planned);
      taskConfig.values().removeIf(Objects::isNull);
      taskConfig.put("task.class", connector.taskClass().getName());
      configs.add(taskConfig);
    }
    return configs;
  }

  private void stop() {
    if (!isRunning) return;
    isRunning = false;
    connector.stop();
  }

  private abstract class Context implements ConnectorContext {
    @Override
    public void requestTaskReconfiguration() {
      session.notice("requestReconfiguration", out -> {});
    }

    @Override
    public void raiseError(Exception error) {
      session.notice("raiseError", out -> Failures.write(out, error));
    }

    public PluginMetrics pluginMetrics() {
      return metrics.pluginMetrics();
    }
  }

  private final class OfSink extends Context implements SinkConnectorContext {}

  private final class OfSource extends Context implements SourceConnectorContext {
    private final OffsetStorageReader offsets = new StoredOffsets(session);

    @Override
    public OffsetStorageReader offsetStorageReader() {
      return offsets;
    }
  }
}
