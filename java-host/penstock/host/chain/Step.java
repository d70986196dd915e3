package penstock.host.chain;

import org.apache.kafka.connect.connector.ConnectRecord;

/** A transform, a predicate or a converter, as one step of a chain. */
@FunctionalInterface
interface Step<R extends ConnectRecord<R>> {
  /** Null drops the record. */
  R apply(R record);
}
