package faults;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;

/** Keeps its records in memory until it is flushed, and forgets them if that fails, so an early commit loses rows. */
public class BufferingSink extends SinkConnector {
  private Map<String, String> config;

  @Override
  public void start(Map<String, String> given) {
    config = given;
  }

  @Override
  public List<Map<String, String>> taskConfigs(int maxTasks) {
    return Collections.nCopies(maxTasks, config);
  }

  @Override
  public Class<? extends Task> taskClass() {
    return Writer.class;
  }

  @Override
  public void stop() {}

  @Override
  public ConfigDef config() {
    return new ConfigDef();
  }

  @Override
  public String version() {
    return "1";
  }

  public static class Writer extends SinkTask {
    private final List<String> rows = new ArrayList<>();
    private Map<String, String> config;

    @Override
    public void start(Map<String, String> given) {
      config = given;
    }

    @Override
    public void put(Collection<SinkRecord> records) {
      for (SinkRecord record : records) rows.add("(" + ((Map<?, ?>) record.value()).get("n") + ")");
    }

    @Override
    public void flush(Map<TopicPartition, OffsetAndMetadata> offsets) {
      if (rows.isEmpty()) return;
      String insert = "INSERT INTO " + config.get("table") + " VALUES " + String.join(",", rows);
      rows.clear();
      try (Connection connection = DriverManager.getConnection(config.get("url"))) {
        connection.createStatement().execute(insert);
      } catch (SQLException outage) {
        throw new ConnectException(outage);
      }
    }

    @Override
    public void close(Collection<TopicPartition> partitions) {
      rows.clear();
    }

    @Override
    public void stop() {}

    @Override
    public String version() {
      return "1";
    }
  }
}
