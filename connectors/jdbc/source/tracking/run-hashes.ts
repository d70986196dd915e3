import { mix, type RowSet, RowSetBuilder } from './row-set.js';

/** A range has about half this many runs, or fewer. */
const MAX_RUNS = 256;
const MIN_RUN_ROWS = 16;

/**
 * Hashes of runs of neighbouring rows that were all sent. When a purge takes too many rows out of a range for its
 * sketch, these still vouch for the rest. A row's own fingerprint says whether a run ends at it, so runs that lose no
 * row stay as they were. The names of the members are stored.
 */
export interface RunHashes {
  /** The usual length of a run, which is a power of two. */
  readonly runRows: number;
  readonly hashes: readonly number[];
}

/** Keeps as many of two neighbours' runs as one range may have. */
export function joinRuns(lower: RunHashes | undefined, upper: RunHashes | undefined): RunHashes | undefined {
  if (!lower || lower.runRows !== upper?.runRows) return lower ?? upper;
  return { runRows: lower.runRows, hashes: [...lower.hashes, ...upper.hashes].slice(0, MAX_RUNS) };
}

/** Takes fingerprints in the order of their rows. */
export class RunSplitter {
  private run: number[] = [];
  private readonly hashes: number[] = [];
  private readonly known: Set<number>;
  private readonly vouched = new RowSetBuilder();
  private readonly runRows: number;

  /** Give it the `earlier` runs to compare with, or the number of rows to expect. */
  constructor(earlier: RunHashes | number) {
    const isNew = typeof earlier === 'number';
    this.known = new Set(isNew ? [] : earlier.hashes);
    this.runRows = isNew
      ? Math.max(MIN_RUN_ROWS, 2 ** Math.ceil(Math.log2((2 * earlier) / MAX_RUNS)))
      : earlier.runRows;
  }

  add(fingerprint: number): void {
    this.run.push(fingerprint);
    if (mixed(fingerprint, 1) % this.runRows === 0) this.endRun();
  }

  /** `vouched` has the rows of the runs that were among the earlier ones. */
  finish(): { runs: RunHashes; vouched: RowSet } {
    if (this.run.length > 0) this.endRun();
    return { runs: { runRows: this.runRows, hashes: this.hashes.slice(0, MAX_RUNS) }, vouched: this.vouched.build() };
  }

  private endRun(): void {
    let [low, high] = [0, 0];
    for (const fingerprint of this.run) {
      low = (low + mixed(fingerprint, 2)) >>> 0;
      high = (high + mixed(fingerprint, 3)) & 0xffff;
    }
    const hash = high * 2 ** 32 + low;
    this.hashes.push(hash);
    if (this.known.delete(hash)) for (const fingerprint of this.run) this.vouched.add(fingerprint);
    this.run = [];
  }
}

const mixed = (fingerprint: number, seed: number): number =>
  mix((fingerprint | 0) ^ mix(((fingerprint / 2 ** 32) | 0) + (seed << 16))) >>> 0;
