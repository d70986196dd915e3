package example;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.errors.DataException;
import org.apache.kafka.connect.storage.Converter;
import org.apache.kafka.connect.storage.HeaderConverter;

/** Writes text backwards. For a key or value it adds a header, and reads no record without that. */
public class ReversingConverter implements Converter, HeaderConverter {
  @Override
  public String version() {
    return "2";
  }

  @Override
  public ConfigDef config() {
    return new ConfigDef();
  }

  @Override
  public void configure(Map<String, ?> config, boolean isKey) {}

  @Override
  public void configure(Map<String, ?> config) {}

  @Override
  public byte[] fromConnectData(String topic, Headers headers, Schema schema, Object value) {
    headers.add("reversed", "yes".getBytes(UTF_8));
    return fromConnectData(topic, schema, value);
  }

  @Override
  public SchemaAndValue toConnectData(String topic, Headers headers, byte[] bytes) {
    if (headers.lastHeader("reversed") == null) throw new DataException("The record is not marked as reversed");
    return toConnectData(topic, bytes);
  }

  @Override
  public byte[] fromConnectData(String topic, Schema schema, Object value) {
    return value == null ? null : reversed(value.toString()).getBytes(UTF_8);
  }

  @Override
  public SchemaAndValue toConnectData(String topic, byte[] bytes) {
    return new SchemaAndValue(Schema.OPTIONAL_STRING_SCHEMA, bytes == null ? null : reversed(new String(bytes, UTF_8)));
  }

  @Override
  public byte[] fromConnectHeader(String topic, String key, Schema schema, Object value) {
    return fromConnectData(topic, schema, value);
  }

  @Override
  public SchemaAndValue toConnectHeader(String topic, String key, byte[] bytes) {
    return toConnectData(topic, bytes);
  }

  @Override
  public void close() {}

  private static String reversed(String text) {
    return new StringBuilder(text).reverse().toString();
  }
}
