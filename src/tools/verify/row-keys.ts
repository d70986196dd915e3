// The keys by which a database knows its rows: taking them from rows, batching them, and looking them up.
import { DataError, type LiveRow, type RowKey, type TableLayout } from '../../api/index.js';
import { batchesOf } from './spilled-list.js';

const MAX_BATCH_BYTES = 8 * 1024 * 1024;
/** Keeps a batch to a thousand rows. */
const MIN_ROW_BYTES = MAX_BATCH_BYTES / 1000;
/** Keeps a batch's keys below the size of a request. */
const BYTES_PER_KEY_CHARACTER = 64;

export interface WantedRow {
  readonly key: RowKey;
  /** How large the row was when it was last read. */
  readonly bytes: number;
}

/** Batches of a thousand small rows, or of fewer that are large or have long keys. */
export function lookupBatches<Row extends { readonly key: RowKey | string; readonly bytes: number }>(
  rows: Iterable<Row>,
): Generator<Row[]> {
  const sizeOf = ({ key, bytes }: Row): number =>
    Math.max(MIN_ROW_BYTES, bytes, BYTES_PER_KEY_CHARACTER * String(key).length);
  return batchesOf(rows, MAX_BATCH_BYTES, sizeOf);
}

export function sourceKeyOf({ key }: TableLayout, { cells }: LiveRow): RowKey {
  return key.map(({ cell, kind }) => {
    if (!cells || cells.start(cell) < 0) return null;
    const text = cells.bytes.toString(kind === 'rawBytes' ? 'hex' : 'utf8', cells.start(cell), cells.end(cell));
    return kind === 'rawBytes' ? `\\x${text}` : text;
  });
}

/** Looks keys up, and halves them until those that the database cannot read are found. No row has such a key. */
export async function findReadable<Row>(
  keys: readonly RowKey[],
  find: (keys: readonly RowKey[]) => Promise<readonly Row[]>,
  onUnreadable?: (key: RowKey) => void,
): Promise<readonly Row[]> {
  if (keys.length === 0) return [];
  try {
    return await find(keys);
  } catch (error) {
    if (!(error instanceof DataError)) throw error;
    if (keys.length === 1) onUnreadable?.(keys[0] as RowKey);
    if (keys.length === 1) return [];
    const half = keys.length >> 1;
    const first = await findReadable(keys.slice(0, half), find, onUnreadable);
    return [...first, ...(await findReadable(keys.slice(half), find, onUnreadable))];
  }
}
