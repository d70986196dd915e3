const GAP_BYTES = 24;

/** Ids from `low` to `high` inclusive that were missing at `noticedAt`, though a higher one was there. */
export interface Gap {
  readonly low: bigint;
  readonly high: bigint;
  readonly noticedAt: number;
}

/** Disjoint gaps in ascending order, which is also the order in which they were noticed. */
export class GapList {
  constructor(private readonly gaps: Gap[] = []) {}

  static decode(bytes: Buffer): { cursor: bigint; list: GapList } {
    const gaps: Gap[] = [];
    for (let at = 8; at + GAP_BYTES <= bytes.length; at += GAP_BYTES) {
      gaps.push({
        low: bytes.readBigInt64LE(at),
        high: bytes.readBigInt64LE(at + 8),
        noticedAt: bytes.readDoubleLE(at + 16),
      });
    }
    return { cursor: bytes.readBigInt64LE(0), list: new GapList(gaps) };
  }

  get all(): readonly Gap[] {
    return this.gaps;
  }

  /** Returns a function that encodes the list as it is now. `cursor` is the id up to which the list is complete. */
  snapshot(cursor: bigint): () => Buffer {
    const gaps = this.gaps.slice();
    return () => {
      const bytes = Buffer.alloc(8 + GAP_BYTES * gaps.length);
      let at = bytes.writeBigInt64LE(cursor);
      for (const { low, high, noticedAt } of gaps) {
        at = bytes.writeDoubleLE(noticedAt, bytes.writeBigInt64LE(high, bytes.writeBigInt64LE(low, at)));
      }
      return bytes;
    };
  }

  /** The gap must lie above all the others. */
  add(gap: Gap): void {
    this.gaps.push(gap);
  }

  has(id: bigint): boolean {
    return this.indexOf(id) >= 0;
  }

  fill(id: bigint): void {
    const index = this.indexOf(id);
    const gap = this.gaps[index];
    if (!gap) return;
    const parts = [
      { ...gap, high: id - 1n },
      { ...gap, low: id + 1n },
    ];
    this.gaps.splice(index, 1, ...parts.filter(({ low, high }) => low <= high));
  }

  /** Removes and returns the oldest gaps, up to the first that is not `isOver`. */
  dropOldest(isOver: (gap: Gap, remaining: number) => boolean): Gap[] {
    const kept = this.gaps.findIndex((gap, index) => !isOver(gap, this.gaps.length - index));
    return this.gaps.splice(0, kept < 0 ? this.gaps.length : kept);
  }

  private indexOf(id: bigint): number {
    let from = 0;
    let to = this.gaps.length;
    while (from < to) {
      const middle = (from + to) >> 1;
      const { low, high } = this.gaps[middle] as Gap;
      if (id < low) to = middle;
      else if (id > high) from = middle + 1;
      else return middle;
    }
    return -1;
  }
}
