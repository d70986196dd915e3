package penstock.host.wire;

import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaBuilder;

/** Marks a key, value or header as the bytes that Kafka holds: a converter has written them, or has yet to read them. */
public final class Serialized {
  /** Compared by identity. */
  public static final Schema SCHEMA = SchemaBuilder.bytes().optional().name("penstock.Serialized").build();

  private Serialized() {}
}
