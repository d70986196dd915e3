package org.apache.kafka.connect.file;

import java.io.FileWriter;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;

/** Appends each value to a file, under a name that Penstock also knows, so that both workers can run one config. */
public class FileStreamSinkConnector extends SinkConnector {
  private Map<String, String> config;

  public String version() { return "4.4.0"; }
  public ConfigDef config() { return new ConfigDef(); }
  public void start(Map<String, String> config) { this.config = config; }
  public Class<? extends Task> taskClass() { return AppendingTask.class; }
  public List<Map<String, String>> taskConfigs(int count) { return Collections.nCopies(count, config); }
  public void stop() {}

  public static class AppendingTask extends SinkTask {
    private String file;

    public String version() { return "4.4.0"; }
    public void start(Map<String, String> config) { file = config.get("file"); }
    public void stop() {}

    public void put(Collection<SinkRecord> records) {
      try (FileWriter out = new FileWriter(file, true)) {
        for (SinkRecord record : records) out.write(record.value() + "\n");
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }
  }
}
