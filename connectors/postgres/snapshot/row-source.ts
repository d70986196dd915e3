import type { Tuple } from '../protocol/tuple.js';
import type { TableProgress } from './progress.js';

/** A table that is being read. */
export interface OpenTable {
  readonly progress: TableProgress;
  /** The server's time when the reading began. */
  readonly micros: number;
  /** Whether the row that was taken last is the table's last. */
  readonly isDrained: boolean;
  /** Only once a row has come. */
  cellNames(): string[];
}

/** The rows of several tables. It marks a table with no rows as finished; the others are for its reader to mark. */
export interface RowSource {
  /** Waits until `next` has a row. False when there are no more. */
  ready(): Promise<boolean>;
  /** Null when no row is waiting. */
  next(): Tuple | null;
  /** The table of the row that `next` returned last. */
  readonly table: OpenTable;
  /** Lets its connections be closed. */
  abandon(): void;
}
