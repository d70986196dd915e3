// Optional: a source's part in exactly-once delivery.
import type { Config } from './settings.js';

export interface ExactlyOnceSupport {
  /** Whether a task that starts from any batch's offsets sends exactly the records after that batch. */
  resumesExactly?(config: Config): boolean | Promise<boolean>;

  /** Whether the connector's batches set `endsTransaction`. */
  readonly definesTransactions?: boolean | ((config: Config) => boolean | Promise<boolean>);
}

export interface ExactlyOnceContext {
  /** Whether records and offsets are stored in one transaction. */
  readonly exactlyOnce: boolean;
}

export interface TransactionBoundary {
  /** With `transaction.boundary=connector`, the Kafka transaction is committed after this batch. */
  readonly endsTransaction?: boolean;
  /** Like `endsTransaction`, but the transaction's records are aborted. Its offsets are stored all the same. */
  readonly abortsTransaction?: boolean;
  /** The next batch is the rest of this one, so no transaction ends between them, whatever the boundary. */
  readonly isPartial?: boolean;
}
