import type { Layout } from '../layout.js';
import type { TableState } from '../progress.js';
import type { Row } from '../row.js';

const MOST_PER_SEGMENT = 2048;

/** Where a row stands in a mode's order: its time or transaction, then its id. */
export interface Rank {
  readonly major: number;
  readonly minor: number;
}

/** Entries are only ever appended to a segment, so its length at one moment is a snapshot of it. */
interface Segment {
  readonly number: number;
  /** An identity, then a version. */
  readonly pairs: number[];
  /** The highest rank among its rows. */
  top: Rank;
}

export interface Ranking {
  major(row: Row): number;
  minor(row: Row): number;
  /** Rows up to this rank will not be read again, so they need not be remembered. */
  readonly settled: Rank;
}

export const isAbove = (one: Rank, other: Rank): boolean =>
  one.major > other.major || (one.major === other.major && one.minor > other.minor);

/** For each row that polls will read again, a hash of the version that was sent last. */
export class SeenRows {
  /** Set when a row had to be held back. Whoever acts on it clears it. */
  overflowed = false;
  private readonly versions = new Map<number, number>();
  private segments: Segment[] = [];
  private readonly changed = new Set<Segment>();
  private nextNumber = 0;

  constructor(
    private readonly state: TableState,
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

  /** A filter for the rows of one scan. It drops those already sent, and holds back those it has no room for. */
  sifter({ keyCells, versionCells }: Layout, ranking: Ranking): (rows: Row[]) => Row[] {
    const { versions } = this;
    const { settled } = ranking;
    // Without a key, equal rows are told apart by counting them.
    const copies = new Map<number, number>();
    const admit = (row: Row): boolean => {
      const major = ranking.major(row);
      const isOpen = major > settled.major || (major === settled.major && ranking.minor(row) > settled.minor);
      if (!isOpen && versions.size === 0) return true;
      const identity = row.hash(keyCells.length > 0 ? keyCells : versionCells);
      const copy = copies.get(identity) ?? 0;
      const sent = versions.get(identity - copy);
      if (sent === undefined && !isOpen) return true;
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

  forgetUpTo(floor: Rank): void {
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

  private remember(identity: number, version: number, rank: Rank): void {
    let segment = this.segments.at(-1);
    // Segments are forgotten whole, so each is a small part of the capacity.
    if (!segment || segment.pairs.length >= 2 * Math.min(MOST_PER_SEGMENT, this.capacity / 8)) {
      segment = { number: this.nextNumber++, pairs: [], top: rank };
      this.segments.push(segment);
    }
    segment.pairs.push(identity, version);
    if (isAbove(rank, segment.top)) segment.top = rank;
    this.versions.set(identity, version);
    this.changed.add(segment);
  }
}
