import { MIN_ID } from '../tracking/ids.js';
import type { PollingTableState } from '../tracking/progress.js';

const RANGE_ROWS = 1024;

/** The rows sent with keys from `low` up to the next range's, in order of key. */
class KeyRange {
  count = 0;
  keys = new BigInt64Array(RANGE_ROWS);
  digests = new Float64Array(RANGE_ROWS);
  /** A snapshot holds the arrays, so they are copied before the next change. */
  private isShared = false;

  constructor(readonly low: bigint) {}

  /** The position of the first key that is not below this one. */
  seek(key: bigint): number {
    let from = 0;
    let to = this.count;
    while (from < to) {
      const middle = (from + to) >> 1;
      if ((this.keys[middle] as bigint) < key) from = middle + 1;
      else to = middle;
    }
    return from;
  }

  holds(index: number, key: bigint): boolean {
    return index < this.count && this.keys[index] === key;
  }

  put(index: number, key: bigint, digest: number): void {
    this.copyIfShared();
    if (!this.holds(index, key)) this.shift(index, 1);
    this.keys[index] = key;
    this.digests[index] = digest;
  }

  remove(index: number): void {
    this.copyIfShared();
    this.shift(index + 1, -1);
  }

  /** Moves the rows from `index` on into a new range. */
  split(index: number, low: bigint): KeyRange {
    const upper = new KeyRange(low);
    upper.keys.set(this.keys.subarray(index, this.count));
    upper.digests.set(this.digests.subarray(index, this.count));
    upper.count = this.count - index;
    this.count = index;
    return upper;
  }

  snapshot(): () => Buffer {
    const { keys, digests, count } = this;
    this.isShared = true;
    return () => {
      const bytes = Buffer.alloc(16 * count);
      for (let index = 0; index < count; index++) {
        bytes.writeDoubleLE(digests[index] as number, bytes.writeBigInt64LE(keys[index] as bigint, 16 * index));
      }
      return bytes;
    };
  }

  private shift(from: number, by: number): void {
    this.keys.copyWithin(from + by, from, this.count);
    this.digests.copyWithin(from + by, from, this.count);
    this.count += by;
  }

  private copyIfShared(): void {
    if (!this.isShared) return;
    this.keys = this.keys.slice();
    this.digests = this.digests.slice();
    this.isShared = false;
  }
}

interface RangeSummary {
  readonly low: bigint;
  /** Exclusive. Null for the last range. */
  readonly end: bigint | null;
  readonly keys: readonly bigint[];
  readonly sum: bigint;
}

/** The key and the server's digest of every row that was sent and not yet deleted. */
export class SentDigests {
  private readonly ranges: KeyRange[];
  private readonly changed = new Set<KeyRange>();

  constructor(private readonly state: PollingTableState) {
    const stored = new Map(state.take('sent').map(([name, bytes]) => [BigInt(name), bytes]));
    const lows = [...new Set([MIN_ID, ...stored.keys()])].sort((one, other) => (one < other ? -1 : 1));
    this.ranges = lows.map((low) => new KeyRange(low));
    for (const [low, bytes] of stored) {
      const range = this.ranges[this.indexOf(low)] as KeyRange;
      for (let at = 0; at < bytes.length; at += 16) {
        const key = bytes.readBigInt64LE(at);
        // A crash may have stored only the upper half of a split.
        if (this.ranges[this.indexOf(key)] === range) range.put(range.count, key, bytes.readDoubleLE(at + 8));
      }
    }
  }

  get size(): number {
    return this.ranges.reduce((sum, { count }) => sum + count, 0);
  }

  has(key: bigint): boolean {
    const range = this.ranges[this.indexOf(key)] as KeyRange;
    return range.holds(range.seek(key), key);
  }

  /** Returns false if this version of the row was already recorded. */
  record(key: bigint, digest: number): boolean {
    const rangeIndex = this.indexOf(key);
    const range = this.ranges[rangeIndex] as KeyRange;
    const index = range.seek(key);
    const isKnown = range.holds(index, key);
    if (isKnown && range.digests[index] === digest) return false;
    if (!isKnown && range.count === RANGE_ROWS) {
      // A key above all others starts a new range, so that ascending keys leave full ranges behind.
      const half = RANGE_ROWS / 2;
      const upper = index === RANGE_ROWS ? range.split(index, key) : range.split(half, range.keys[half] as bigint);
      this.ranges.splice(rangeIndex + 1, 0, upper);
      this.changed.add(upper).add(range);
      return this.record(key, digest);
    }
    range.put(index, key, digest);
    this.changed.add(range);
    return true;
  }

  remove(key: bigint): void {
    const rangeIndex = this.indexOf(key);
    const range = this.ranges[rangeIndex] as KeyRange;
    const index = range.seek(key);
    if (!range.holds(index, key)) return;
    range.remove(index);
    this.changed.add(range);
    if (range.count > 0 || rangeIndex === 0) return;
    this.ranges.splice(rangeIndex, 1);
    this.changed.delete(range);
    this.state.set('sent', range.low, null);
  }

  /** The range that a key falls in. */
  summary(key: bigint): RangeSummary {
    const rangeIndex = this.indexOf(key);
    const { low, keys, digests, count } = this.ranges[rangeIndex] as KeyRange;
    const sum = digests.subarray(0, count).reduce((total, digest) => total + BigInt(digest), 0n);
    return { low, end: this.ranges[rangeIndex + 1]?.low ?? null, keys: [...keys.subarray(0, count)], sum };
  }

  save(): void {
    for (const range of this.changed) this.state.set('sent', range.low, range.snapshot());
    this.changed.clear();
  }

  /** Removes every key, without a tombstone. */
  clear(): void {
    for (const { low } of this.ranges) this.state.set('sent', low, null);
  }

  private indexOf(key: bigint): number {
    let from = 0;
    let to = this.ranges.length - 1;
    while (from < to) {
      const middle = (from + to + 1) >> 1;
      if ((this.ranges[middle] as KeyRange).low <= key) from = middle;
      else to = middle - 1;
    }
    return from;
  }
}

/** Moves the stored keys and digests out, for a key that has become too wide for this form. */
export function* storedIntegerKeys(state: PollingTableState): Generator<[key: bigint, digest: number]> {
  for (const [name, bytes] of state.take('sent')) {
    for (let at = 0; at < bytes.length; at += 16) yield [bytes.readBigInt64LE(at), bytes.readDoubleLE(at + 8)];
    state.set('sent', name, null);
  }
}
