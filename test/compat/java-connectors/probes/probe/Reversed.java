package probe;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Map;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.errors.DataException;
import org.apache.kafka.connect.storage.Converter;

/** Text, backwards. */
public class Reversed implements Converter {
  @Override
  public void configure(Map<String, ?> config, boolean isKey) {}

  @Override
  public byte[] fromConnectData(String topic, Schema schema, Object value) {
    return new StringBuilder((String) value).reverse().toString().getBytes(UTF_8);
  }

  @Override
  public SchemaAndValue toConnectData(String topic, byte[] bytes) {
    String text = new String(bytes, UTF_8);
    if (text.equals("unreadable")) throw new DataException("Nor this one.");
    return new SchemaAndValue(Schema.STRING_SCHEMA, new StringBuilder(text).reverse().toString());
  }
}
