import type { SelectLayout } from '../scan/layout.js';
import type { JdbcRow } from '../scan/row.js';
import type { PollingTableState } from './progress.js';

const MAX_SEGMENT_ROWS = 2048;

/** A row's position in the mode's order. `major` is its timestamp or transaction, and `minor` is its id. */
export interface RowRank {
  readonly major: number;
  readonly minor: number;
}

/** Entries are only ever appended to a segment, so its length at one moment is a snapshot of it. */
interface Segment {
  readonly number: number;
  /** For each row, the hash of its key and then the hash of its version. */
  readonly pairs: number[];
  /** The highest rank among its rows. */
  top: RowRank;
}

export interface RowRanking {
  major(row: JdbcRow): number;
  minor(row: JdbcRow): number;
  /** Rows up to this rank will not be read again, so they need not be remembered. */
  readonly settled: RowRank;
}

export const isAbove = (one: RowRank, other: RowRank): boolean =>
  one.major > other.major || (one.major === other.major && one.minor > other.minor);

/** For each row that polls will read again, a hash of the version that was sent last. */
export class SentVersions {
  /** Set when a row had to be held back for lack of room. The tracker clears it before each poll. */
  overflowed = false;
  private readonly versions = new Map<number, number>();
  private segments: Segment[] = [];
  private readonly changed = new Set<Segment>();
  private nextNumber = 0;

  constructor(
    private readonly state: PollingTableState,
    private readonly capacity: number,
  ) {
    for (const [name, bytes] of state.take('seen').sort(([one], [other]) => Number(one) - Number(other))) {
      const values = Array.from({ length: bytes.length >> 3 }, (_, index) => bytes.readDoubleLE(8 * index));
      const [major = 0, minor = 0, ...pairs] = values;
      this.segments.push({ number: Number(name), top: { major, minor }, pairs });
      for (let at = 0; at < pairs.length; at += 2) this.versions.set(pairs[at] as number, pairs[at + 1] as number);
      this.nextNumber = Number(name) + 1;
    }
  }

  get size(): number {
    return this.versions.size;
  }

  /**
   * A filter for the rows of one scan. It drops the rows that were already sent, and holds back those that there is no
   * room to remember.
   */
  unsentFilter({ keyCells, versionCells }: SelectLayout, ranking: RowRanking): (rows: JdbcRow[]) => JdbcRow[] {
    const { versions } = this;
    const { settled } = ranking;
    // Without a key, equal rows are told apart by counting them.
    const copies = new Map<number, number>();
    const admit = (row: JdbcRow): boolean => {
      const major = ranking.major(row);
      const isUnsettled = major > settled.major || (major === settled.major && ranking.minor(row) > settled.minor);
      if (!isUnsettled && versions.size === 0) return true;
      const identity = row.hash(keyCells.length > 0 ? keyCells : versionCells);
      const copy = copies.get(identity) ?? 0;
      const sent = versions.get(identity - copy);
      if (sent === undefined && !isUnsettled) return true;
      if (sent === undefined && versions.size >= this.capacity) {
        this.overflowed = true;
        return false;
      }
      if (keyCells.length === 0) copies.set(identity, copy + 1);
      const version = row.hash(versionCells);
      if (sent !== version) this.remember(identity - copy, version, { major, minor: ranking.minor(row) });
      return sent !== version;
    };
    return (rows) => rows.filter(admit);
  }

  forgetUpTo(floor: RowRank): void {
    const passed = this.segments.filter(({ top }) => !isAbove(top, floor));
    this.segments = this.segments.filter(({ top }) => isAbove(top, floor));
    for (const segment of passed) {
      const { pairs } = segment;
      for (let at = 0; at < pairs.length; at += 2) {
        if (this.versions.get(pairs[at] as number) === pairs[at + 1]) this.versions.delete(pairs[at] as number);
      }
      this.changed.delete(segment);
      this.state.set('seen', segment.number, null);
    }
  }

  save(): void {
    for (const { number, pairs, top } of this.changed) {
      const { length } = pairs;
      this.state.set('seen', number, () => {
        const bytes = Buffer.alloc(16 + 8 * length);
        let at = bytes.writeDoubleLE(top.minor, bytes.writeDoubleLE(top.major));
        for (let index = 0; index < length; index++) at = bytes.writeDoubleLE(pairs[index] as number, at);
        return bytes;
      });
    }
    this.changed.clear();
  }

  private remember(identity: number, version: number, rank: RowRank): void {
    let segment = this.segments.at(-1);
    // Segments are forgotten whole, so each is a small part of the capacity.
    if (!segment || segment.pairs.length >= 2 * Math.min(MAX_SEGMENT_ROWS, this.capacity / 8)) {
      segment = { number: this.nextNumber++, pairs: [], top: rank };
      this.segments.push(segment);
    }
    segment.pairs.push(identity, version);
    if (isAbove(rank, segment.top)) segment.top = rank;
    this.versions.set(identity, version);
    this.changed.add(segment);
  }
}
