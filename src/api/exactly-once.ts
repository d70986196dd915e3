// Optional: a source's part in exactly-once delivery.
import type { Config } from './settings.js';

export interface ExactlyOnceSupport {
  /** Whether a task that starts from any batch's offsets sends exactly the records after that batch. */
  resumesExactly?(config: Config): boolean;

  /** Whether the connector's batches set `endsTransaction`. */
  readonly definesTransactions?: boolean;
}

export interface ExactlyOnceContext {
  /** Whether records and offsets are stored in one transaction. */
  readonly exactlyOnce: boolean;
}

export interface TransactionBoundary {
  /** With `transaction.boundary=connector`, the Kafka transaction is committed after this batch. */
  readonly endsTransaction?: boolean;
}
