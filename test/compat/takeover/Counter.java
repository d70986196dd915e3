package example;

import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.source.SourceConnector;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;

/** A connector that only the JVM has. It counts up from its stored offset. */
public class Counter extends SourceConnector {
  private static final Map<String, String> PARTITION = Map.of("counter", "only");
  private Map<String, String> config;

  public String version() { return "1"; }
  public void start(Map<String, String> config) { this.config = config; }
  public Class<? extends Task> taskClass() { return Counting.class; }
  public List<Map<String, String>> taskConfigs(int maxTasks) { return List.of(config); }
  public ConfigDef config() { return new ConfigDef(); }
  public void stop() {}

  public static class Counting extends SourceTask {
    private String topic;
    private long last;

    public String version() { return "1"; }

    public void start(Map<String, String> config) {
      topic = config.get("topic");
      Map<String, Object> stored = context.offsetStorageReader().offset(PARTITION);
      last = stored == null ? 0 : (Long) stored.get("last");
    }

    public List<SourceRecord> poll() throws InterruptedException {
      Thread.sleep(50);
      last++;
      return List.of(new SourceRecord(PARTITION, Map.of("last", last), topic, Schema.INT64_SCHEMA, last));
    }

    public void stop() {}
  }
}
