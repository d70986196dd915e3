import type { SelectLayout } from '../scan/layout.js';
import type { JdbcRow } from '../scan/row.js';
import type { ReadSteps, TableScanner } from '../scan/scanner.js';

/** The text of each column of a key. */
export type KeyCells = readonly (Buffer | null)[];

export const keyText = (cells: KeyCells): string =>
  JSON.stringify(cells.map((cell) => cell?.toString('latin1') ?? null));

export const cellsOf = (key: string): KeyCells =>
  (JSON.parse(key) as (string | null)[]).map((text) => (text === null ? null : Buffer.from(text, 'latin1')));

/** Stands for a version that is not known. */
export const UNKNOWN_DIGEST = 0;

/** Rows that may differ from what was sent, the keys of deleted rows, or the end of a round. */
export type ComparisonStep = { readonly rows: JdbcRow[] } | { readonly deleted: readonly KeyCells[] } | 'finished';

/** Knows what was sent of a table with one kind of key, and compares the table with that. */
export interface KeyComparison {
  /** How many rows are known. */
  readonly size: number;
  /** In the form of `keyText`. */
  keyOf(layout: SelectLayout, row: JdbcRow): string;
  /** Records that something may have been sent for the key, so that the next round sends its row or a tombstone. */
  doubt(key: string): void;
  has(layout: SelectLayout, row: JdbcRow): boolean;
  /** Returns false if this version of the row was already recorded. */
  record(layout: SelectLayout, row: JdbcRow): boolean;
  /** Compares the next part of the table. It may be abandoned at any yield, and is then repeated. */
  step(scanner: TableScanner): ReadSteps<ComparisonStep>;
  save(): void;
  /** Deletes the stored state. */
  discard(): void;
}

export const digestOf = ({ digest }: SelectLayout, row: JdbcRow): number => row.naturalNumber(digest?.cell ?? 0);
