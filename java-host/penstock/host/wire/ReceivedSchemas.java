package penstock.host.wire;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;
import org.apache.kafka.connect.data.ConnectSchema;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.errors.DataException;

/** The schemas that the worker has defined, by id. Only the thread that reads the socket uses it. */
public final class ReceivedSchemas {
  private static final int FIRST_CAPACITY = 64;

  /** Stands for a schema whose default Java refuses. Each record that uses it fails, and the session goes on. */
  static final class Refused extends ConnectSchema {
    final String reason;

    Refused(String reason) {
      super(Type.BYTES);
      this.reason = reason;
    }
  }

  /** An entry never changes, so a reader on another thread keeps the array that its frame arrived with. */
  private Schema[] byId = new Schema[FIRST_CAPACITY];
  private int count;

  public WireReader readerOf(ByteBuffer body) {
    return new WireReader(body, byId);
  }

  /** Takes the body of a schema frame. An empty one starts the ids anew. */
  public void define(ByteBuffer body) {
    if (!body.hasRemaining()) {
      byId = new Schema[FIRST_CAPACITY];
      count = 0;
      return;
    }
    Schema schema;
    try {
      schema = read(readerOf(body));
    } catch (DataException refusal) {
      schema = new Refused(refusal.getMessage());
    }
    if (count == byId.length) byId = Arrays.copyOf(byId, 2 * count);
    byId[count++] = schema;
  }

  private static Schema read(WireReader in) {
    Schema.Type type = Schema.Type.valueOf(in.string().toUpperCase(Locale.ROOT));
    boolean optional = in.bool();
    String name = in.string();
    Integer version = in.plain();
    String doc = in.string();
    Map<String, String> parameters = in.plain();
    Schema keys = type == Schema.Type.MAP ? in.schema() : null;
    Schema values = type == Schema.Type.MAP || type == Schema.Type.ARRAY ? in.schema() : null;
    List<Field> fields = type == Schema.Type.STRUCT ? fields(in) : null;
    Function<Object, Schema> withDefault =
        value -> new ConnectSchema(type, optional, value, name, version, doc, parameters, fields, keys, values);
    Schema bare = withDefault.apply(null);
    Object defaultValue = in.value(bare);
    return defaultValue == null ? bare : withDefault.apply(defaultValue);
  }

  private static List<Field> fields(WireReader in) {
    List<Field> fields = new ArrayList<>();
    for (int i = 0, count = in.int32(); i < count; i++) fields.add(new Field(in.string(), i, in.schema()));
    return fields;
  }
}
