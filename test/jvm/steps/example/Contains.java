package example;

import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.metrics.Monitorable;
import org.apache.kafka.common.metrics.PluginMetrics;
import org.apache.kafka.common.metrics.Sensor;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.transforms.predicates.Predicate;

public class Contains<R extends ConnectRecord<R>> implements Predicate<R>, Monitorable {
  private String text;
  private Sensor tests;

  @Override
  public void withPluginMetrics(PluginMetrics metrics) {
    tests = metrics.addSensor("tests");
  }

  @Override
  public ConfigDef config() {
    return new ConfigDef().define("text", ConfigDef.Type.STRING, ConfigDef.Importance.HIGH, "What the value must contain.");
  }

  @Override
  public void configure(Map<String, ?> config) {
    text = (String) config.get("text");
  }

  @Override
  public boolean test(R record) {
    tests.record();
    return String.valueOf(record.value()).contains(text);
  }

  @Override
  public void close() {}
}
