package penstock.host.wire;

import java.util.Map;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.header.ConnectHeaders;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.source.SourceRecord;

/**
 * Whole records. A method that reads one throws a DataException if a value does not fit its schema, and has then passed
 * over that record, so that the next can be read.
 */
public final class Records {
  private Records() {}

  /** Writes what sources' and sinks' records have in common, for the worker's `readRecord`. */
  public static void write(WireWriter out, ConnectRecord<?> record) {
    int start = out.beginLength();
    out.topic(record.topic()).plain(record.kafkaPartition()).plain(record.timestamp()).headers(record.headers());
    out.schemaAndValue(record.keySchema(), record.key()).schemaAndValue(record.valueSchema(), record.value());
    out.endLength(start);
  }

  /** Reads what the worker's `writeRecord` wrote. Such a record has no source partition or offset of its own. */
  public static SourceRecord readSource(WireReader in) {
    Parts parts = Parts.read(in);
    return new SourceRecord(Map.of(), Map.of(), parts.topic, parts.partition,
        parts.keySchema, parts.key, parts.valueSchema, parts.value, parts.timestamp, parts.headers);
  }

  /** Reads what the worker's `writeSinkRecord` wrote. */
  public static SinkRecord readSink(WireReader in) {
    String originalTopic = in.topic();
    int originalPartition = in.int32();
    long offset = in.int64();
    boolean isLogAppendTime = in.bool();
    Parts parts = Parts.read(in);
    TimestampType timestampType = isLogAppendTime ? TimestampType.LOG_APPEND_TIME : TimestampType.CREATE_TIME;
    return new SinkRecord(parts.topic, parts.partition == null ? originalPartition : parts.partition,
        parts.keySchema, parts.key, parts.valueSchema, parts.value, offset, parts.timestamp, timestampType,
        parts.headers, originalTopic, originalPartition, offset);
  }

  private record Parts(String topic, Integer partition, Long timestamp,
      Schema keySchema, Object key, Schema valueSchema, Object value, ConnectHeaders headers) {

    static Parts read(WireReader in) {
      int end = in.endOfLength();
      try {
        String topic = in.topic();
        Integer partition = in.plain();
        Long timestamp = in.plain();
        ConnectHeaders headers = in.headers();
        Schema keySchema = in.schema();
        Object key = in.value(keySchema);
        Schema valueSchema = in.schema();
        Object value = in.value(valueSchema);
        return new Parts(topic, partition, timestamp, keySchema, key, valueSchema, value, headers);
      } finally {
        in.skipTo(end);
      }
    }
  }
}
