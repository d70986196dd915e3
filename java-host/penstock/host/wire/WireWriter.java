package penstock.host.wire;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import org.apache.kafka.connect.data.Date;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.data.Time;
import org.apache.kafka.connect.errors.DataException;
import org.apache.kafka.connect.header.Header;

/** Builds the body of one frame. One thread uses it at a time, and closes it once the frame is sent or given up. */
public final class WireWriter implements AutoCloseable {
  private final SentSchemas schemas;
  private ByteBuffer buffer = ByteBuffer.allocate(256);
  private boolean usesSchemas;
  /** A struct's default is written within the definition of its schema, which has no id yet. */
  private boolean inDefinition;
  private String lastTopic;
  private int lastHeadersStart;
  private int lastHeadersEnd;

  public WireWriter(SentSchemas schemas) {
    this.schemas = schemas;
  }

  static WireWriter forDefinition(SentSchemas schemas) {
    WireWriter writer = new WireWriter(schemas);
    writer.inDefinition = true;
    return writer;
  }

  public WireWriter int8(int value) {
    room(1).put((byte) value);
    return this;
  }

  public WireWriter bool(boolean value) {
    return int8(value ? 1 : 0);
  }

  public WireWriter int32(int value) {
    room(4).putInt(value);
    return this;
  }

  public WireWriter int64(long value) {
    room(8).putLong(value);
    return this;
  }

  /** Takes null too. */
  public WireWriter bytes(byte[] value) {
    if (value == null) return int32(-1);
    room(4 + value.length).putInt(value.length).put(value);
    return this;
  }

  /** Takes null too. */
  public WireWriter string(String value) {
    return bytes(value == null ? null : value.getBytes(UTF_8));
  }

  /** A value with no schema. Maps, lists, strings and numbers arrive as the worker's `reader.plain()`. */
  public WireWriter plain(Object value) {
    return value(null, value);
  }

  public WireWriter schema(Schema schema) {
    if (schema == null) return int32(Tag.NO_SCHEMA);
    if (schema == Serialized.SCHEMA) return int32(Tag.SERIALIZED);
    if (!usesSchemas) schemas.retain();
    usesSchemas = true;
    return int32(schemas.idOf(schema));
  }

  public WireWriter schemaAndValue(Schema schema, Object value) {
    return schema(schema).value(schema, value);
  }

  /** Throws a DataException for an object that Connect's data model does not have. */
  public WireWriter value(Schema schema, Object value) {
    if (value == null) return int8(Tag.NULL);
    if (value instanceof String text) return int8(Tag.STRING).string(text);
    if (value instanceof Long number) return int8(Tag.INT64).int64(number);
    if (value instanceof Integer number) return int8(Tag.INT32).int32(number);
    if (value instanceof Struct struct) return struct(schema, struct);
    if (value instanceof Boolean flag) return int8(flag ? Tag.TRUE : Tag.FALSE);
    if (value instanceof byte[] bytes) return int8(Tag.BYTES).bytes(bytes);
    if (value instanceof Double number) return int8(Tag.FLOAT64).int64(Double.doubleToRawLongBits(number));
    if (value instanceof Float number) return int8(Tag.FLOAT32).int32(Float.floatToRawIntBits(number));
    if (value instanceof Short number) return int8(Tag.INT16).int32(number);
    if (value instanceof Byte number) return int8(Tag.INT8).int32(number);
    if (value instanceof BigDecimal decimal) {
      return int8(Tag.DECIMAL).int32(decimal.scale()).bytes(decimal.unscaledValue().toByteArray());
    }
    if (value instanceof java.util.Date date) return date(schema, date);
    if (value instanceof ByteBuffer view) return value(schema, remaining(view));
    if (value instanceof Collection<?> items) return array(schema, items);
    if (value instanceof Map<?, ?> map) return map(schema, map);
    throw new DataException("A " + value.getClass().getName() + " is not a type of Kafka Connect's data model.");
  }

  /** Records in a row mostly share their topic, which is then written once. */
  WireWriter topic(String topic) {
    boolean isRepeated = topic != null && topic.equals(lastTopic);
    lastTopic = topic;
    return isRepeated ? bool(true) : bool(false).string(topic);
  }

  /** Headers that come out as the bytes of those before are taken back, so that the worker encodes them once. */
  WireWriter headers(Iterable<Header> headers) {
    int start = beginLength();
    for (Header header : headers) string(header.key()).schemaAndValue(header.schema(), header.value());
    byte[] bytes = buffer.array();
    if (lastHeadersEnd > 0 && Arrays.equals(bytes, start, size(), bytes, lastHeadersStart, lastHeadersEnd)) {
      buffer.position(start).putInt(start - 4, Tag.SAME_HEADERS);
      return this;
    }
    lastHeadersStart = start;
    lastHeadersEnd = size();
    return endLength(start);
  }

  /** Makes room at once for about this many bytes, and a little more. */
  public void expect(int bytes) {
    room(bytes + bytes / 4);
  }

  public int size() {
    return buffer.position();
  }

  /** Takes back what was written since the writer had this size. */
  public void truncate(int size) {
    buffer.position(size);
    lastTopic = null;
    lastHeadersEnd = 0;
  }

  /** Leaves room for the length of what follows, which {@link #endLength} fills in. */
  int beginLength() {
    return int32(0).size();
  }

  WireWriter endLength(int start) {
    buffer.putInt(start - 4, size() - start);
    return this;
  }

  /** A view of what has been written. */
  public ByteBuffer written() {
    return buffer.duplicate().flip();
  }

  @Override
  public void close() {
    if (usesSchemas) schemas.release();
    usesSchemas = false;
  }

  private WireWriter date(Schema schema, java.util.Date date) {
    String name = schema == null ? null : schema.name();
    if (Date.LOGICAL_NAME.equals(name)) return int8(Tag.INT32).int32(Date.fromLogical(schema, date));
    if (Time.LOGICAL_NAME.equals(name)) return int8(Tag.INT32).int32(Time.fromLogical(schema, date));
    return int8(Tag.INT64).int64(date.getTime());
  }

  private WireWriter array(Schema schema, Collection<?> items) {
    Schema itemSchema = schema != null && schema.type() == Schema.Type.ARRAY ? schema.valueSchema() : null;
    int start = int8(Tag.ARRAY).beginLength();
    for (Object item : items) value(itemSchema, item);
    return endLength(start);
  }

  private WireWriter map(Schema schema, Map<?, ?> map) {
    boolean isTyped = schema != null && schema.type() == Schema.Type.MAP;
    int start = int8(Tag.MAP).beginLength();
    for (Map.Entry<?, ?> entry : map.entrySet()) {
      value(isTyped ? schema.keySchema() : null, entry.getKey());
      value(isTyped ? schema.valueSchema() : null, entry.getValue());
    }
    return endLength(start);
  }

  private WireWriter struct(Schema declared, Struct struct) {
    int start = int8(Tag.STRUCT).beginLength();
    if (inDefinition || struct.schema() == declared) int32(Tag.AS_DECLARED);
    else schema(struct.schema());
    List<Field> fields = struct.schema().fields();
    for (int i = 0; i < fields.size(); i++) {
      Field field = fields.get(i);
      // `get` is the quicker of the two, but would turn a null into the field's default.
      boolean hasDefault = field.schema().defaultValue() != null;
      value(field.schema(), hasDefault ? struct.getWithoutDefault(field.name()) : struct.get(field));
    }
    return endLength(start);
  }

  private static byte[] remaining(ByteBuffer view) {
    byte[] bytes = new byte[view.remaining()];
    view.duplicate().get(bytes);
    return bytes;
  }

  private ByteBuffer room(int bytes) {
    if (buffer.remaining() < bytes) {
      buffer = ByteBuffer.allocate(Math.max(2 * buffer.capacity(), size() + bytes)).put(buffer.flip());
    }
    return buffer;
  }
}
