// Optional: listing a source's rows, so that `penstock verify` can compare them with the topics.
import type { ConnectorContext } from './connector.js';
import type { ConnectRecord } from './record.js';
import type { Config } from './settings.js';

export interface VerifySupport {
  /** Called in the process of `penstock verify`, not in a worker. */
  openLiveSource?(config: Config, context: ConnectorContext): Promise<LiveSource>;
}

/** What the connector would send about one row, to show what transforms make of each kind of event. */
export interface SampleRow {
  /** The row as a snapshot reads it. */
  readonly read: ConnectRecord;
  /** The row's insert and update, each at another time and position. */
  readonly writes: readonly ConnectRecord[];
  /** An update with a placeholder in each column that an update may leave out. */
  readonly partialUpdate: ConnectRecord;
  readonly removal: readonly ConnectRecord[];
}

export interface LiveTable {
  readonly name: string;
  /** An empty table gives a made-up row. */
  readonly samples: readonly [SampleRow, ...SampleRow[]];
  /** Whether the table's snapshot is meant to be in some order. */
  readonly isSorted: boolean;
  /** Why the topic may differ from the table by design, a sentence for each reason. */
  readonly caveats: readonly string[];
}

export interface LiveRow {
  /** The row as a snapshot reads it. */
  readonly record: ConnectRecord;
  /** The row's place in the order of a sorted table. Rows that tie have the same rank. */
  readonly rank: number;
}

/** A connector's tables as they are now. Reading them must change no data, and disturb no running task. */
export interface LiveSource {
  readonly tables: readonly LiveTable[];
  /** All the rows of these tables as of one moment, which is after the call, in batches of about a megabyte at most. */
  read(tables: readonly LiveTable[]): AsyncIterable<{ readonly table: LiveTable; readonly rows: readonly LiveRow[] }>;
  /** After `read`: whether the stored offsets show that every change up to that moment has been sent. */
  isDelivered(): Promise<boolean>;
}
