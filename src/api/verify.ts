// Optional: listing a source's rows, so that `penstock verify` can compare them with the topics or a copy.
import type { ConnectorContext } from './connector.js';
import type { ConnectRecord } from './record.js';
import type { RowKey } from './resend.js';
import type { Config } from './settings.js';

export interface VerifySupport {
  /** Called outside any task, and perhaps in the process of `penstock verify`. */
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
  /** Empty if the connector cannot send a delete. */
  readonly removal: readonly ConnectRecord[];
}

/** How to read a column's text. A `timestamp` has no zone, an `instant` is in UTC, and `hexBytes` may begin with `\x`. */
export type ValueKind =
  | 'text'
  | 'paddedText'
  | 'boolean'
  | 'integer'
  | 'decimal'
  | 'float32'
  | 'float64'
  | 'date'
  | 'timestamp'
  | 'instant'
  | 'time'
  | 'interval'
  | 'json'
  | 'rawBytes'
  | 'hexBytes'
  | 'other';

export interface StoredColumn {
  readonly name: string;
  /** Of the elements, if the text is one of Postgres's arrays. */
  readonly kind: ValueKind;
  readonly isArray: boolean;
  /** The database and its name for the type. Columns with the same type write equal values in the same way. */
  readonly type: string;
}

export interface LiveColumn extends StoredColumn {
  /** The field of the records that has it. */
  readonly field: string;
  /** Its place in a row's `cells`. */
  readonly cell: number;
  /** Whether the connector is told to mask or cut it, so that the records' value counts in place of the database's. */
  readonly isMasked: boolean;
}

/** A row's texts as the database sent them. Cell `i` is `bytes` from `start(i)` to `end(i)`, or NULL if that is negative. */
export interface RowCells {
  readonly bytes: Buffer;
  start(cell: number): number;
  end(cell: number): number;
}

/** What it takes to compare a table with a copy, and to repair it. */
export interface TableLayout {
  readonly columns: readonly LiveColumn[];
  /** The columns that tell rows apart, in the order of a `RowKey`. */
  readonly key: readonly LiveColumn[];
  readonly isEmpty: boolean;
  readonly estimatedRows: number | null;
  /** Whether `resendRows` sends the deletion of a key that has no row. */
  readonly resendsDeletes: boolean;
  /** Whether `startSnapshot` sends a truncate before the rows. */
  readonly resendsWithTruncate: boolean;
}

export interface LiveTable {
  readonly name: string;
  /** An empty table gives a made-up row. */
  readonly samples: readonly [SampleRow, ...SampleRow[]];
  /** Whether the table's snapshot is meant to be in some order. */
  readonly isSorted: boolean;
  /** Why the topic may differ from the table by design, a sentence for each reason. */
  readonly caveats: readonly string[];
  /** If this is set, the rows have `cells`, and the source has `find`. */
  readonly layout?: TableLayout;
}

export interface LiveRow {
  /** The row as a snapshot reads it. */
  readonly record: ConnectRecord;
  /** The row's place in the order of a sorted table. Rows that tie have the same rank. */
  readonly rank: number;
  readonly cells?: RowCells;
  /** From `find`: a text that changes with each write of the row, even one that restores its values. */
  readonly version?: string;
}

/** A connector's tables as they are now. Reading them must change no data, and disturb no running task. */
export interface LiveSource {
  readonly tables: readonly LiveTable[];
  /** Whether a row's state between two polls may never be sent. `read` then need not be of one moment either. */
  readonly skipsVersions?: boolean;
  /**
   * All the rows of these tables as of one moment, which is after the call, in batches of about a megabyte at most. With
   * `isUnordered`, their ranks are not wanted.
   */
  read(
    tables: readonly LiveTable[],
    isUnordered?: boolean,
  ): AsyncIterable<{ readonly table: LiveTable; readonly rows: readonly LiveRow[] }>;
  /** The rows that have these keys now. Throws a `DataError` if a key is not of its columns' types. */
  find?(table: LiveTable, keys: readonly RowKey[]): Promise<readonly LiveRow[]>;
  /** Whether the stored offsets show that every change up to the last reading has been sent. */
  isDelivered(): Promise<boolean>;
  close?(): Promise<void>;
}
