package probe;

import java.util.Locale;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.errors.DataException;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.transforms.Transformation;

/** Makes a value upper-case. Beside a source task it sees the record's offset, and adds its line. */
public class Shout<R extends ConnectRecord<R>> implements Transformation<R> {
  @Override
  public R apply(R record) {
    String value = (String) record.value();
    if (value.equals("quiet")) return null;
    if (value.equals("untransformed")) throw new DataException("Not this one.");
    String line = record instanceof SourceRecord source ? "#" + source.sourceOffset().get("line") : "";
    return record.newRecord(record.topic(), record.kafkaPartition(), record.keySchema(), record.key(),
        record.valueSchema(), value.toUpperCase(Locale.ROOT) + line, record.timestamp());
  }

  @Override
  public ConfigDef config() {
    return new ConfigDef();
  }

  @Override
  public void configure(Map<String, ?> config) {}

  @Override
  public void close() {}
}
