package penstock.host.wire;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.connect.data.Date;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.data.Time;
import org.apache.kafka.connect.data.Timestamp;
import org.apache.kafka.connect.errors.DataException;
import org.apache.kafka.connect.header.ConnectHeaders;

/** Reads the body of one frame. */
public final class WireReader {
  private final ByteBuffer buffer;
  private final Schema[] schemas;
  private String lastTopic;
  private ConnectHeaders lastHeaders;

  WireReader(ByteBuffer buffer, Schema[] schemas) {
    this.buffer = buffer;
    this.schemas = schemas;
  }

  public int size() {
    return buffer.limit();
  }

  public boolean hasMore() {
    return buffer.hasRemaining();
  }

  public byte int8() {
    return buffer.get();
  }

  public boolean bool() {
    return buffer.get() != 0;
  }

  public int int32() {
    return buffer.getInt();
  }

  public long int64() {
    return buffer.getLong();
  }

  /** Null if null was written. */
  public byte[] bytes() {
    int length = int32();
    if (length < 0) return null;
    byte[] bytes = new byte[length];
    buffer.get(bytes);
    return bytes;
  }

  /** Null if null was written. */
  public String string() {
    int length = int32();
    if (length < 0) return null;
    int start = buffer.position();
    buffer.position(start + length);
    return new String(buffer.array(), buffer.arrayOffset() + start, length, UTF_8);
  }

  /** What the worker's `writer.plain()` wrote: an object is a Map, an array a List, and a bigint a Long. */
  @SuppressWarnings("unchecked")
  public <T> T plain() {
    return (T) value(null);
  }

  public Schema schema() {
    return schemaOf(int32(), null);
  }

  /** Throws a DataException if a struct's field does not fit its schema. */
  public Object value(Schema schema) {
    byte tag = int8();
    return switch (tag) {
      case Tag.NULL -> null;
      case Tag.FALSE -> Boolean.FALSE;
      case Tag.TRUE -> Boolean.TRUE;
      case Tag.INT8 -> Byte.valueOf((byte) int32());
      case Tag.INT16 -> Short.valueOf((short) int32());
      case Tag.INT32 -> logical(schema, int32());
      case Tag.INT64 -> isNamed(schema, Timestamp.LOGICAL_NAME) ? new java.util.Date(int64()) : Long.valueOf(int64());
      case Tag.FLOAT32 -> Float.valueOf(buffer.getFloat());
      case Tag.FLOAT64 -> Double.valueOf(buffer.getDouble());
      case Tag.STRING -> string();
      case Tag.BYTES -> bytes();
      case Tag.DECIMAL -> decimal();
      case Tag.ARRAY -> array(schema);
      case Tag.MAP -> map(schema);
      case Tag.STRUCT -> struct(schema);
      default -> throw new IllegalStateException("The worker sent the unknown tag " + tag);
    };
  }

  String topic() {
    if (!bool()) lastTopic = string();
    return lastTopic;
  }

  /** Each record gets headers of its own, since transforms change them in place. */
  ConnectHeaders headers() {
    int length = int32();
    if (length != Tag.SAME_HEADERS) {
      lastHeaders = new ConnectHeaders();
      for (int end = buffer.position() + length; isBefore(end); ) {
        String name = string();
        Schema schema = schema();
        lastHeaders.add(name, value(schema), schema);
      }
    }
    return new ConnectHeaders(lastHeaders);
  }

  /** Reads a length, and gives the position at which that many bytes end. */
  int endOfLength() {
    int length = int32();
    return buffer.position() + length;
  }

  private boolean isBefore(int position) {
    return buffer.position() < position;
  }

  void skipTo(int position) {
    buffer.position(position);
  }

  private Schema schemaOf(int id, Schema declared) {
    return switch (id) {
      case Tag.NO_SCHEMA -> null;
      case Tag.SERIALIZED -> Serialized.SCHEMA;
      case Tag.AS_DECLARED -> declared;
      default -> {
        if (schemas[id] instanceof ReceivedSchemas.Refused refused) throw new DataException(refused.reason);
        yield schemas[id];
      }
    };
  }

  private static boolean isNamed(Schema schema, String name) {
    return schema != null && name.equals(schema.name());
  }

  private static Object logical(Schema schema, int value) {
    if (isNamed(schema, Date.LOGICAL_NAME)) return Date.toLogical(schema, value);
    if (isNamed(schema, Time.LOGICAL_NAME)) return Time.toLogical(schema, value);
    return value;
  }

  private BigDecimal decimal() {
    int scale = int32();
    return new BigDecimal(new BigInteger(bytes()), scale);
  }

  private List<Object> array(Schema schema) {
    Schema itemSchema = schema != null && schema.type() == Schema.Type.ARRAY ? schema.valueSchema() : null;
    List<Object> items = new ArrayList<>();
    for (int end = endOfLength(); isBefore(end); ) items.add(value(itemSchema));
    return items;
  }

  private Map<Object, Object> map(Schema schema) {
    boolean isTyped = schema != null && schema.type() == Schema.Type.MAP;
    Map<Object, Object> map = new LinkedHashMap<>();
    for (int end = endOfLength(); isBefore(end); ) {
      map.put(value(isTyped ? schema.keySchema() : null), value(isTyped ? schema.valueSchema() : null));
    }
    return map;
  }

  private Struct struct(Schema declared) {
    endOfLength();
    Schema schema = schemaOf(int32(), declared);
    Struct struct = new Struct(schema);
    List<Field> fields = schema.fields();
    for (int i = 0; i < fields.size(); i++) {
      Field field = fields.get(i);
      Object value = value(field.schema());
      // A required field may be left null, and then reads as its default, but `put` refuses to set it so.
      if (value != null) struct.put(field, value);
    }
    return struct;
  }
}
