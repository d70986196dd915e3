package penstock.host.connectors;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Map;
import org.apache.kafka.connect.json.JsonConverter;

/** Source partitions and offsets as Connect stores them. Its own converter writes them, since a key is found by its bytes. */
final class OffsetJson {
  private final JsonConverter converter = new JsonConverter();

  OffsetJson() {
    converter.configure(Map.of("schemas.enable", "false"), false);
  }

  /** Null for null. */
  synchronized String format(Map<String, ?> map) {
    return map == null ? null : new String(converter.fromConnectData("", null, map), UTF_8);
  }

  @SuppressWarnings("unchecked")
  synchronized Map<String, Object> parse(String json) {
    return (Map<String, Object>) converter.toConnectData("", json.getBytes(UTF_8)).value();
  }
}
