package penstock.host.connectors;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.connect.connector.Connector;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.sink.SinkTask;
import org.apache.kafka.connect.source.ConnectorTransactionBoundaries;
import org.apache.kafka.connect.source.ExactlyOnceSupport;
import org.apache.kafka.connect.source.SourceConnector;
import org.apache.kafka.connect.source.SourceTask;
import penstock.host.plugins.Plugins;
import penstock.host.session.Session;
import penstock.host.wire.WireReader;

/** The first call of a session that is about a connector or a task. Each begins with a location, a class and a config. */
public final class ConnectorService {
  private ConnectorService() {}

  @FunctionalInterface
  private interface Use<T> {
    boolean with(T plugin, Map<String, String> config, WireReader in) throws Exception;
  }

  public static void offer(Session session) {
    serve(session, "connector.create", Connector.class, (connector, config, in) -> {
      new ConnectorRun(session, connector, config).offer();
      return true;
    });
    serve(session, "task.create", Task.class, (task, config, in) -> {
      if (task instanceof SourceTask source) new SourceRun(session, source, config, in.plain()).offer();
      else new SinkRun(session, (SinkTask) task, config, in.plain()).offer();
      return true;
    });
    // As in Connect, these are put to an instance that is never started.
    serve(session, "connector.supportsExactlyOnce", SourceConnector.class,
        (connector, config, in) -> connector.exactlyOnceSupport(config) == ExactlyOnceSupport.SUPPORTED);
    serve(session, "connector.definesTransactions", SourceConnector.class, (connector, config, in) ->
        connector.canDefineTransactionBoundaries(config) == ConnectorTransactionBoundaries.SUPPORTED);
    serve(session, "connector.alterOffsets", Connector.class, ConnectorService::alterOffsets);
  }

  private static <T> void serve(Session session, String method, Class<T> type, Use<T> use) {
    session.serve(method, (in, out) -> {
      String location = in.string();
      T plugin = Plugins.create(location, in.string(), type);
      Map<String, String> config = in.plain();
      out.bool(Plugins.within(Plugins.loader(location), () -> use.with(plugin, config, in)));
    });
  }

  /** The offsets are pairs of JSON texts, a partition's and its offset's. */
  private static boolean alterOffsets(Connector connector, Map<String, String> config, WireReader in) {
    List<List<String>> pairs = in.plain();
    Map<Map<String, ?>, Map<String, ?>> offsets = new HashMap<>();
    for (List<String> pair : pairs) offsets.put(OffsetJson.parse(pair.get(0)), OffsetJson.parse(pair.get(1)));
    try {
      if (connector instanceof SourceConnector source) return source.alterOffsets(config, offsets);
      return ((SinkConnector) connector).alterOffsets(config, ofSink(offsets));
    } catch (UnsupportedOperationException refusal) {
      throw new ConnectException("Failed to modify offsets for connector " + config.get("name")
          + " because it doesn't support external modification of offsets", refusal);
    }
  }

  /** The REST API takes a sink's numbers as text too. */
  private static Map<TopicPartition, Long> ofSink(Map<Map<String, ?>, Map<String, ?>> offsets) {
    Map<TopicPartition, Long> converted = new HashMap<>();
    offsets.forEach((partition, offset) -> converted.put(
        new TopicPartition(
            (String) partition.get("kafka_topic"), Integer.parseInt(partition.get("kafka_partition").toString())),
        offset == null ? null : Long.valueOf(offset.get("kafka_offset").toString())));
    return converted;
  }
}
