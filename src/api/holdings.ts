// Optional: what a source connector keeps outside Kafka.
import type { ConnectorContext } from './connector.js';
import type { ConfigProblem } from './errors.js';
import type { Config } from './settings.js';

/** Something that a connector keeps at its source and that outlives the connector, such as a place in a log. */
export interface Holding {
  readonly name: string;
  /** What it costs to leave the holding there, and how to remove it by hand. */
  readonly description: string;
  /** How much of its log the source keeps for the connector. */
  readonly retainedBytes: number;
  /** How much of the source's log the connector has not confirmed. */
  readonly lagBytes: number;
}

export interface HoldingsSupport {
  /** Called for health checks, once a minute for the metrics, and before a deletion. Must change nothing. */
  holdings?(config: Config, context: ConnectorContext): Promise<readonly Holding[]>;

  /** For a validation: what the connector would hold that one of `others`, of the same class, holds already. */
  holdingConflicts?(config: Config, others: readonly Config[], context: ConnectorContext): Promise<ConfigProblem[]>;

  /**
   * Removes a deleted connector's holdings. Throws if another connector still uses them. `others` has the configs of
   * the remaining connectors of the same class.
   */
  releaseHoldings?(config: Config, others: readonly Config[], context: ConnectorContext): Promise<void>;
}
