package example;

import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.components.Versioned;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.transforms.Transformation;

/** Another version of the class in test/jvm/steps. It tells whether it can see that jar's other classes. */
public class Append<R extends ConnectRecord<R>> implements Transformation<R>, Versioned {
  @Override
  public String version() {
    return "0.9";
  }

  @Override
  public ConfigDef config() {
    return new ConfigDef();
  }

  @Override
  public void configure(Map<String, ?> config) {}

  @Override
  public R apply(R record) {
    ClassLoader loader = Thread.currentThread().getContextClassLoader();
    boolean isAlone = loader == getClass().getClassLoader() && loader.getResource("example/Base.class") == null;
    return record.newRecord(record.topic(), null, null, null, record.valueSchema(),
        record.value() + (isAlone ? " older, alone" : " older"), null);
  }

  @Override
  public void close() {}
}
