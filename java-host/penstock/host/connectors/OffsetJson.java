package penstock.host.connectors;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Map;
import org.apache.kafka.connect.json.JsonConverter;

/** Source partitions and offsets as Connect stores them. Its own converter writes them, since a key is found by its bytes. */
final class OffsetJson {
  /** With no schemas it keeps no state, so all tasks share it, as they do in Connect. */
  private static final JsonConverter CONVERTER = new JsonConverter();

  static {
    CONVERTER.configure(Map.of("schemas.enable", "false"), false);
  }

  private OffsetJson() {}

  /** Null for null. */
  static String formatOffset(Map<String, ?> offset) {
    return offset == null ? null : new String(CONVERTER.fromConnectData("", null, offset), UTF_8);
  }

  static String formatPartition(Map<String, ?> partition) {
    return partition == null ? "null" : formatOffset(partition);
  }

  @SuppressWarnings("unchecked")
  static Map<String, Object> parse(String json) {
    return (Map<String, Object>) CONVERTER.toConnectData("", json.getBytes(UTF_8)).value();
  }
}
