// Optional: a connector that keeps offsets outside Kafka too, and follows a user's change to them.
import type { ConnectorContext } from './connector.js';
import type { SourceOffset } from './record.js';
import type { Config } from './settings.js';

export interface OffsetAlteration {
  /**
   * Called while the connector is stopped, before the worker changes or removes these offsets, which it does not do if
   * this rejects. A sink's have the REST API's shape: `kafka_topic`, `kafka_partition` and `kafka_offset`. May be
   * repeated. Resolves to true if nothing is left for the user to change by hand.
   */
  alterOffsets?(config: Config, offsets: readonly SourceOffset[], context: ConnectorContext): Promise<boolean>;
}
