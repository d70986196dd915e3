// Optional: reading a sink's destination, so that `penstock verify --copy` can compare it with the source's tables.
import type { ConnectorContext } from './connector.js';
import type { RowKey } from './resend.js';
import type { Schema } from './schema.js';
import type { Config } from './settings.js';
import type { SinkRecord } from './sink.js';
import type { Value } from './values.js';
import type { RowCells, StoredColumn } from './verify.js';

export interface CopySupport {
  /** Called outside any task. `consumerGroup` is as in a task's assignment. */
  openCopy?(config: Config, context: ConnectorContext & { readonly consumerGroup: string }): Promise<LiveCopy>;
}

/** A sink's destination as it is now. Reading it must change nothing. */
export interface LiveCopy {
  /** Where the sink would write a record. Null if it would change no row. Throws a `DataError` if it would refuse it. */
  locate(record: SinkRecord): Promise<Placement | null>;
  /** Forgets what is known of the tables, which the sink may have created or altered since. */
  refresh(): void;
  close(): Promise<void>;
}

export interface Placement {
  readonly table: CopyTable;
  /** An `insert` adds a row whatever the table has, and an `update` adds none. */
  readonly action: 'insert' | 'upsert' | 'update' | 'delete';
  readonly fields: readonly PlacedField[];
}

export interface PlacedField {
  readonly name: string;
  readonly schema: Schema | null;
  readonly value: Value;
  /** Whether the sink finds the row by it. */
  readonly isKey: boolean;
  /** Null if the table lacks it. */
  readonly column: CopyColumn | null;
}

export interface CopyColumn extends StoredColumn {
  /** Gives the text that the sink would write for a value, and throws a `DataError` if that does not fit. */
  encoder(schema: Schema | null): (value: Value) => string;
  /** The zone in which the sink turns instants into local times and back, in milliseconds. Absent for UTC. */
  readonly zone?: { toLocal(instant: number): number; toInstant(local: number): number };
}

export interface CopyTable {
  readonly name: string;
  readonly exists: boolean;
  /** Whether the sink writes rows of several sources to it. */
  readonly isShared: boolean;
  /** Whether a source's truncate empties it. */
  readonly takesTruncates: boolean;
  /** The columns of each unique index that covers all its rows. */
  readonly uniqueColumns: readonly (readonly string[])[];
  /** Every row, in batches of about a megabyte at most. */
  read(columns: readonly CopyColumn[]): AsyncIterable<readonly RowCells[]>;
  /** The rows whose first columns are one of the keys. Throws a `DataError` if a key is not of their types. */
  find(columns: readonly CopyColumn[], keys: readonly RowKey[]): Promise<readonly RowCells[]>;
}
