package penstock.host.chain;

import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.header.ConnectHeaders;
import org.apache.kafka.connect.header.Header;
import org.apache.kafka.connect.storage.Converter;
import org.apache.kafka.connect.storage.HeaderConverter;
import penstock.host.wire.Serialized;

/** Converters as steps. Each replaces one part of a record, to or from bytes under {@link Serialized#SCHEMA}. */
final class Conversions {
  private Conversions() {}

  /** The converter sees the headers that are serialized already, and may change them, as to add a schema's id. */
  static <R extends ConnectRecord<R>> Step<R> serialize(Converter converter, boolean isKey) {
    return record -> {
      Headers headers = serializedHeaders(record);
      byte[] bytes = isKey
          ? converter.fromConnectData(record.topic(), headers, record.keySchema(), record.key())
          : converter.fromConnectData(record.topic(), headers, record.valueSchema(), record.value());
      return withPart(record, isKey, Serialized.SCHEMA, bytes, replaceSerialized(record, headers));
    };
  }

  /** The converter may change the headers here too, as to remove one that was meant only for it. */
  static <R extends ConnectRecord<R>> Step<R> deserialize(Converter converter, boolean isKey) {
    return record -> {
      byte[] bytes = (byte[]) (isKey ? record.key() : record.value());
      Headers headers = serializedHeaders(record);
      SchemaAndValue read = converter.toConnectData(record.topic(), headers, bytes);
      return withPart(record, isKey, read.schema(), read.value(), replaceSerialized(record, headers));
    };
  }

  static <R extends ConnectRecord<R>> Step<R> serializeHeaders(HeaderConverter converter) {
    return record -> {
      if (record.headers().isEmpty()) return record;
      ConnectHeaders headers = new ConnectHeaders();
      for (Header header : record.headers()) {
        byte[] bytes = converter.fromConnectHeader(record.topic(), header.key(), header.schema(), header.value());
        headers.add(header.key(), bytes, Serialized.SCHEMA);
      }
      return withPart(record, true, record.keySchema(), record.key(), headers);
    };
  }

  static <R extends ConnectRecord<R>> Step<R> deserializeHeaders(HeaderConverter converter) {
    return record -> {
      if (record.headers().isEmpty()) return record;
      ConnectHeaders headers = new ConnectHeaders();
      for (Header header : record.headers()) {
        headers.add(header.key(), converter.toConnectHeader(record.topic(), header.key(), (byte[]) header.value()));
      }
      return withPart(record, true, record.keySchema(), record.key(), headers);
    };
  }

  private static Headers serializedHeaders(ConnectRecord<?> record) {
    Headers headers = new RecordHeaders();
    for (Header header : record.headers()) {
      if (header.schema() == Serialized.SCHEMA) headers.add(header.key(), (byte[]) header.value());
    }
    return headers;
  }

  private static ConnectHeaders replaceSerialized(ConnectRecord<?> record, Headers serialized) {
    ConnectHeaders all = new ConnectHeaders();
    for (Header header : record.headers()) if (header.schema() != Serialized.SCHEMA) all.add(header);
    serialized.forEach(header -> all.add(header.key(), header.value(), Serialized.SCHEMA));
    return all;
  }

  private static <R extends ConnectRecord<R>> R withPart(
      R record, boolean isKey, Schema schema, Object value, Iterable<Header> headers) {
    return record.newRecord(record.topic(), record.kafkaPartition(),
        isKey ? schema : record.keySchema(), isKey ? value : record.key(),
        isKey ? record.valueSchema() : schema, isKey ? record.value() : value, record.timestamp(), headers);
  }
}
