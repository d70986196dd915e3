import type { KeysetPosition } from '../scan/scanner.js';
import type { Bookmark, PollingTableState } from './progress.js';
import { NO_ROWS, type RowSet, RowSetBuilder, SKETCH_BYTES, sketchOf, union } from './row-set.js';
import { joinRuns, type RunHashes } from './run-hashes.js';

/** What the tables of a task may hold together, and what one may hold however many there are. */
const TASK_BYTES = 16 * 1024 * 1024;
const MIN_TABLE_BYTES = 256 * 1024;
/** A range is one entry of the stored state, which must stay under half a megabyte. */
const MAX_RANGE_BYTES = 384 * 1024;
const MIN_RANGE_ROWS = 4096;
/** The piece that is cut off a range takes this part of the numbers that are free below the range. */
const CUT_FRACTION = 1 / 1024;

/** The stored members of a range. */
interface RangeTraits {
  /** The range begins after that of the range before. Null for the last range, which ends where polls begin. */
  upTo: Bookmark | null;
  /** Whether the fingerprints are of whole rows, rather than of their tracked and key columns. */
  wholeRows: boolean;
  /** Its rows were read before fingerprints were kept, so those that are there at the first look count as sent. */
  isAssumed: boolean;
  runs?: RunHashes;
}

/** The rows that were sent from one stretch of the polls' order. */
export interface SentRange extends RangeTraits {
  /** Orders the ranges, and names the stored entry. */
  readonly number: number;
  rows: RowSetBuilder;
  /** The server's count and checksum at the last look, if all the rows that it covered have been sent. */
  verified: { readonly count: number; readonly sum: bigint } | null;
  /** Set if it may have too many rows for one statement. */
  mayBeLarge: boolean;
  /** When it is looked at next, in looks. Null until it is scheduled. */
  turn: number | null;
  /** How many looks in a row have found every row changed. */
  allChangedLooks: number;
  /** Whether it has outgrown a sketch before, and so should be the last to become one. */
  isChanging: boolean;
}

function newRange(number: number, traits: RangeTraits, rows = NO_ROWS): SentRange {
  const { upTo, wholeRows, isAssumed, runs } = traits;
  const unseen = { verified: null, mayBeLarge: isAssumed, turn: null, allChangedLooks: 0, isChanging: false };
  return { number, upTo, wholeRows, isAssumed, runs, rows: new RowSetBuilder(rows), ...unseen };
}

const storable = (rows: RowSet): RowSet => (rows.bytes.length > MAX_RANGE_BYTES ? sketchOf(rows) : rows);

function encode({ upTo, wholeRows, isAssumed, runs, rows }: SentRange): () => Buffer {
  const snapshot = rows.snapshot();
  return () => {
    const { bytes, ...set } = storable(snapshot());
    return Buffer.concat([Buffer.from(`${JSON.stringify({ upTo, wholeRows, isAssumed, runs, ...set })}\n`), bytes]);
  };
}

function decode([name, entry]: [string, Buffer]): SentRange {
  const end = entry.indexOf('\n');
  const head = JSON.parse(entry.toString('utf8', 0, end)) as RangeTraits & RowSet;
  return newRange(Number(name), head, { count: head.count, isExact: head.isExact, bytes: entry.subarray(end + 1) });
}

/**
 * Fingerprints of all the rows that polls have passed, in a bounded number of bytes. Neighbouring ranges are merged as
 * the table grows, and the oldest become sketches.
 *
 * A crash may store some ranges and not others. That can only repeat rows: each range begins where the one before
 * ends, so none of the table is left out, and no range holds a row that was not sent.
 */
export class SentRanges {
  /** False if nothing was stored. */
  readonly wasRestored: boolean;
  private ranges: SentRange[];
  private readonly changed = new Set<SentRange>();
  private hasGrown = false;

  constructor(
    private readonly state: PollingTableState,
    private readonly tableCount: () => number,
  ) {
    this.ranges = state
      .take('range')
      .map(decode)
      .sort((one, other) => one.number - other.number);
    this.wasRestored = this.ranges.length > 0;
    if (this.ranges.at(-1)?.upTo !== null) this.open();
  }

  get all(): readonly SentRange[] {
    return this.ranges;
  }

  get last(): SentRange {
    return this.ranges.at(-1) as SentRange;
  }

  get rowCount(): number {
    return this.ranges.reduce((sum, { rows }) => sum + rows.count, 0);
  }

  get byteCount(): number {
    return this.ranges.reduce((sum, { rows, runs }) => sum + rows.size + 8 * (runs?.hashes.length ?? 0), 0);
  }

  /** How many rows a new range should have. */
  get rangeRows(): number {
    return Math.max(MIN_RANGE_ROWS, Math.ceil((2 * this.rowCount) / this.maxRanges));
  }

  /** The first range whose end passes the test, or the last. */
  find(endsAtOrAfter: (end: KeysetPosition) => boolean): SentRange {
    let from = 0;
    for (let to = this.ranges.length - 1; from < to; ) {
      const middle = (from + to) >> 1;
      if (endsAtOrAfter(((this.ranges[middle] as SentRange).upTo as Bookmark).at)) to = middle;
      else from = middle + 1;
    }
    return this.ranges[from] as SentRange;
  }

  /** Call this after a change to a range's rows or traits. */
  touch(range: SentRange): void {
    range.verified = null;
    this.changed.add(range);
    this.hasGrown ||= range.upTo !== null;
  }

  /** Replaces a range's rows. A sketch stays one, so that the memory for lists goes to the newest rows. */
  replace(range: SentRange, rows: RowSet): void {
    const before = range.rows.build();
    const isWorthListing = before.isExact || rows.bytes.length <= SKETCH_BYTES;
    const after = isWorthListing ? storable(rows) : sketchOf(rows);
    range.rows = new RowSetBuilder(after);
    if (after.isExact !== before.isExact || Buffer.compare(after.bytes, before.bytes) !== 0) this.touch(range);
  }

  /** Ends the last range, and begins another. */
  close(upTo: Bookmark): void {
    const { last } = this;
    last.upTo = upTo;
    last.rows = new RowSetBuilder(storable(last.rows.build()));
    this.touch(last);
    this.open(last.wholeRows);
    this.compact();
  }

  /**
   * Makes two ranges of one, each with all its fingerprints until the next look. `smallPart` says which of them will
   * not be cut again. Null if there is no number left between the range and the one before.
   */
  cut(range: SentRange, at: Bookmark, smallPart: 'lower' | 'upper'): SentRange | null {
    const index = this.ranges.indexOf(range);
    const below = this.ranges[index - 1]?.number ?? range.number - 1;
    const step = (range.number - below) * CUT_FRACTION;
    const number = smallPart === 'lower' ? below + step : range.number - step;
    if (number <= below || number >= range.number) return null;
    const lower = newRange(number, { ...range, upTo: at }, range.rows.build());
    lower.mayBeLarge = smallPart === 'upper';
    range.mayBeLarge = smallPart === 'lower';
    this.ranges.splice(index, 0, lower);
    this.touch(lower);
    this.touch(range);
    return smallPart === 'lower' ? lower : range;
  }

  /** Removes the ranges after this one, or all of them. */
  dropAfter(range: SentRange | null): void {
    for (const dropped of this.ranges.splice(range ? this.ranges.indexOf(range) + 1 : 0)) this.remove(dropped);
    if (this.ranges.at(-1)?.upTo !== null) this.open();
  }

  /** Brings the ranges back within their limits. It must not be called during a look, whose range it could merge. */
  compact(): void {
    if (!this.hasGrown) return;
    while (this.ranges.length > this.maxRanges && this.mergeSmallestPair());
    let excess = this.byteCount - this.maxBytes;
    const inOrder =
      excess > 0 ? this.ranges.toSorted((one, other) => Number(one.isChanging) - Number(other.isChanging)) : [];
    for (const range of inOrder) {
      if (excess <= 0) break;
      if (range.rows.size <= SKETCH_BYTES || range.mayBeLarge) continue;
      excess -= range.rows.size - SKETCH_BYTES;
      range.rows = new RowSetBuilder(sketchOf(range.rows.build()));
      this.changed.add(range);
    }
    this.hasGrown = false;
  }

  save(): void {
    for (const range of this.changed) this.state.set('range', range.number, encode(range));
    this.changed.clear();
  }

  private get maxBytes(): number {
    return Math.max(MIN_TABLE_BYTES, TASK_BYTES / this.tableCount());
  }

  /** If every range were a sketch, they would take half of the bytes, and their runs an eighth or so. */
  private get maxRanges(): number {
    return Math.floor(this.maxBytes / 2 / SKETCH_BYTES);
  }

  private open(wholeRows = false): void {
    const range = newRange(Math.floor(this.ranges.at(-1)?.number ?? 0) + 1, {
      upTo: null,
      wholeRows,
      isAssumed: false,
    });
    this.ranges.push(range);
    this.changed.add(range);
  }

  private remove(range: SentRange): void {
    this.changed.delete(range);
    this.state.set('range', range.number, null);
  }

  private mergeSmallestPair(): boolean {
    const { ranges } = this;
    let [best, fewest] = [-1, Number.POSITIVE_INFINITY];
    for (let index = 0; index < ranges.length - 2; index++) {
      const [lower, upper] = [ranges[index], ranges[index + 1]] as [SentRange, SentRange];
      const count = lower.rows.count + upper.rows.count;
      const isApart = lower.isAssumed || upper.isAssumed || lower.mayBeLarge || upper.mayBeLarge;
      if (count < fewest && !isApart && lower.wholeRows === upper.wholeRows) [best, fewest] = [index, count];
    }
    if (best < 0) return false;
    const [lower, upper] = [ranges.splice(best, 1)[0], ranges[best]] as [SentRange, SentRange];
    upper.rows = new RowSetBuilder(storable(union(lower.rows.build(), upper.rows.build())));
    // The next look makes runs of the right length. Until then, those that there are still hold.
    upper.verified = null;
    upper.runs = joinRuns(lower.runs, upper.runs);
    upper.turn = lower.turn === null || upper.turn === null ? null : Math.min(lower.turn, upper.turn);
    this.changed.add(upper);
    this.remove(lower);
    return true;
  }
}
