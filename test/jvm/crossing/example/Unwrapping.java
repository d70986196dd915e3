package example;

import java.util.Map;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.storage.Converter;

/** Reads a value's bytes as they are, and replaces the header `wrapped` with `unwrapped`. */
public class Unwrapping implements Converter {
  @Override
  public void configure(Map<String, ?> config, boolean isKey) {}

  @Override
  public byte[] fromConnectData(String topic, Schema schema, Object value) {
    return (byte[]) value;
  }

  @Override
  public SchemaAndValue toConnectData(String topic, Headers headers, byte[] bytes) {
    headers.add("unwrapped", headers.lastHeader("wrapped").value()).remove("wrapped");
    return toConnectData(topic, bytes);
  }

  @Override
  public SchemaAndValue toConnectData(String topic, byte[] bytes) {
    return new SchemaAndValue(Schema.OPTIONAL_BYTES_SCHEMA, bytes);
  }
}
