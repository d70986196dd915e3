package org.apache.kafka.connect.file;

import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;

/**
 * Kafka publishes no jar of a sink. This one discards its records, under a name that Penstock also knows, so that what
 * the two workers themselves say about sinks can be compared.
 */
public class FileStreamSinkConnector extends SinkConnector {
  private Map<String, String> config;

  public String version() { return "4.4.0"; }
  public ConfigDef config() { return new ConfigDef(); }
  public void start(Map<String, String> config) { this.config = config; }
  public Class<? extends Task> taskClass() { return DiscardingTask.class; }
  public List<Map<String, String>> taskConfigs(int count) { return Collections.nCopies(count, config); }
  public void stop() {}

  public static class DiscardingTask extends SinkTask {
    public String version() { return "4.4.0"; }
    public void start(Map<String, String> config) {}
    public void put(Collection<SinkRecord> records) {}
    public void stop() {}
  }
}
