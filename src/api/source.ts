// What a source must do. Its optional abilities come in through `extends`, and have a file each.
import type { Acknowledgements } from './acknowledgements.js';
import type { Connector, ConnectorContext } from './connector.js';
import type { ExactlyOnceContext, ExactlyOnceSupport, TransactionBoundary } from './exactly-once.js';
import type { TopicFollowing } from './follow-topic.js';
import type { HoldingsSupport } from './holdings.js';
import type { PreviewSupport } from './preview.js';
import type { ConnectRecord, SourceOffset } from './record.js';
import type { ReportingTask, WaitReporting } from './report.js';
import type { ResendingTask } from './resend.js';
import type { Config } from './settings.js';
import type { StateChanges, StateContext } from './state.js';
import type { TableListing } from './table-list.js';
import type { VerifySupport } from './verify.js';

export interface SourceConnector
  extends Connector,
    ExactlyOnceSupport,
    HoldingsSupport,
    PreviewSupport,
    TableListing,
    VerifySupport {
  /** A start that throws must have released whatever it opened. */
  startTask(config: Config, context: SourceTaskContext): Promise<SourceTask>;

  /** Throws if offsets that a user wants to store, or remove, make no sense to this connector. */
  checkOffsets?(config: Config, offsets: readonly SourceOffset[]): void;
}

export interface SourceTaskContext
  extends ConnectorContext,
    ExactlyOnceContext,
    StateContext,
    TopicFollowing,
    WaitReporting {
  readonly taskId: number;
  /** How many starts in a row have ended in a `RetriableError` before any record was polled. */
  readonly retries: number;
  /** False once another worker may have the task. Ask just before changing anything at the source. */
  holdsLease?(): boolean;
}

export interface SourceTask extends ReportingTask, Acknowledgements, ResendingTask {
  /**
   * Waits for the next batch, of about a megabyte of source data at most. The worker polls again only when it has room,
   * and not while paused. Once the context's signal aborts, a pending poll must settle promptly, and may reject.
   */
  poll(): Promise<SourceBatch>;

  /** These offsets are now stored in Kafka. May be called during a poll, and after the signal aborts. */
  committed?(offsets: readonly SourceOffset[]): void | Promise<void>;

  /**
   * Called under at-least-once delivery when a run ends with all its records acknowledged, with the offsets of the last
   * batch. The offsets that it returns are stored in their place, and can tell the next run that no record follows them.
   */
  markCleanStop?(offsets: readonly SourceOffset[]): readonly SourceOffset[];

  /**
   * The last call. By now the signal has aborted only if the task was asked to stop. If the task failed or will retry,
   * it aborts once this call has settled.
   */
  stop(): Promise<void>;
}

/** A batch ends between source events, and may carry offsets without records. */
export interface SourceBatch extends StateChanges, TransactionBoundary {
  readonly records: readonly ConnectRecord[];
  /** Where to resume once these records, and all before them, are acknowledged. */
  readonly offsets: readonly SourceOffset[];
  /** Asks for the offsets to be stored before the next poll, instead of at the next flush interval. */
  readonly storeNow?: boolean;
}
