package penstock.host.wire;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.errors.DataException;

/** Gives each schema an id, so that it crosses once. Equal schemas share one, since many plugins build one per record. */
public final class SentSchemas {
  private static final int MAX_REMEMBERED_OBJECTS = 4096;
  private static final int MAX_DEFINITION_BYTES = 4 << 20;
  private static final int MAX_DEPTH = 200;

  private final Map<Schema, Integer> idsByObject = new IdentityHashMap<>();
  private final Map<ByteBuffer, Integer> idsByDefinition = new HashMap<>();
  private List<ByteBuffer> unsent = new ArrayList<>();
  private int definitionBytes;
  private int openWriters;
  private int depth;

  /**
   * The bodies of the schema frames that must go before the next frame. An empty one tells the worker to forget every
   * schema.
   */
  public synchronized List<ByteBuffer> takeUnsent() {
    List<ByteBuffer> taken = unsent;
    unsent = new ArrayList<>();
    return taken;
  }

  /** Ids are given anew only while no frame that is being written has one in it. */
  synchronized void retain() {
    if (openWriters++ > 0 || definitionBytes <= MAX_DEFINITION_BYTES) return;
    idsByObject.clear();
    idsByDefinition.clear();
    definitionBytes = 0;
    unsent.add(ByteBuffer.allocate(0));
  }

  synchronized void release() {
    openWriters--;
  }

  synchronized int idOf(Schema schema) {
    Integer id = idsByObject.get(schema);
    if (id != null) return id;
    ByteBuffer definition = define(schema);
    id = idsByDefinition.get(definition);
    if (id == null) {
      id = idsByDefinition.size();
      idsByDefinition.put(definition, id);
      definitionBytes += definition.capacity();
      unsent.add(definition.duplicate());
    }
    if (idsByObject.size() >= MAX_REMEMBERED_OBJECTS) idsByObject.clear();
    idsByObject.put(schema, id);
    return id;
  }

  private ByteBuffer define(Schema schema) {
    depth++;
    try (WireWriter out = WireWriter.forDefinition(this)) {
      if (depth > MAX_DEPTH) {
        throw new DataException("The schema " + schema.name() + " contains itself, or is over " + MAX_DEPTH + " deep.");
      }
      out.string(schema.type().getName()).bool(schema.isOptional()).string(schema.name());
      out.plain(schema.version()).string(schema.doc()).plain(schema.parameters());
      switch (schema.type()) {
        case ARRAY -> out.schema(schema.valueSchema());
        case MAP -> out.schema(schema.keySchema()).schema(schema.valueSchema());
        case STRUCT -> {
          out.int32(schema.fields().size());
          for (Field field : schema.fields()) out.string(field.name()).schema(field.schema());
        }
        default -> {}
      }
      return out.value(schema, schema.defaultValue()).written();
    } finally {
      depth--;
    }
  }
}
