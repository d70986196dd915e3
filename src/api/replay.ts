// Optional: a sink that takes its dead letters again, for `penstock dead-letters --replay`.
import type { Config } from './settings.js';
import type { SinkRecord } from './sink.js';

/** What a record does at the destination. `table` and the rows are any texts that tell them apart. */
export type RowEffect =
  | { readonly kind: 'append'; readonly table: string }
  /** Replaces or deletes a row. `lacks` names the fields that it leaves as they are. */
  | { readonly kind: 'write'; readonly table: string; readonly row: string; readonly lacks?: readonly string[] }
  /** Adds and removes rows that have no key, and so are known by all their values. */
  | { readonly kind: 'keyless'; readonly table: string; readonly added: string | null; readonly removed: string | null }
  | { readonly kind: 'truncate'; readonly table: string };

export interface ReplaySupport {
  /**
   * Tells which records supersede which. Null is for one that changes nothing. Without this, a record replaces the
   * earlier ones with its key in its topic, and one with no key is appended.
   */
  rowEffects?(config: Config): (record: SinkRecord) => RowEffect | null;
}

export interface ReplayedRecord {
  readonly record: SinkRecord;
  /** Rises through a batch. */
  readonly position: number;
  /** If set, later records change the row's other fields, so a row that exists must take only these. */
  readonly fields?: readonly string[] | undefined;
}

export interface ReplayingTask {
  /**
   * Writes records from before the partitions' present offsets, which must stay as they are. Never overlaps with `put`.
   * A batch that was cut short comes again under the same id. A task with neither this nor `open` gets them in `put`.
   */
  replay?(batchId: string, records: readonly ReplayedRecord[]): Promise<void>;
}
