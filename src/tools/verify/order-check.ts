import type { SnapshotOrderFindings } from './report.js';
import { type Fold, Spill } from './spill.js';

const BLOCK_OFFSETS = 8192;
const BYTES_PER_OFFSET = 100;

type RankedOffset = [offset: number, rank: number];

export type OrderTally = {
  -readonly [Name in 'checked' | 'outOfOrder' | 'firstOutOfOrder']: SnapshotOrderFindings[Name];
};

/** A run of offsets in one partition. */
interface Block {
  readonly table: number;
  readonly partition: number;
  readonly first: RankedOffset;
  readonly lastRank: number;
  readonly offsets: number;
  readonly descents: number;
  readonly firstDescent: number | undefined;
}

class BlockFold implements Fold<RankedOffset> {
  readonly offsets = new Map<string | null, RankedOffset[]>();
  bytes = 0;

  get groups(): number {
    return this.offsets.size;
  }

  take(group: string | null, ranked: RankedOffset): void {
    if (!this.offsets.get(group)?.push(ranked)) this.offsets.set(group, [ranked]);
    this.bytes += BYTES_PER_OFFSET;
  }

  *blocks(): Generator<Block> {
    for (const [group, offsets] of this.offsets) {
      const [table = 0, partition = 0] = String(group).split(' ').map(Number);
      offsets.sort(([one], [other]) => one - other);
      const descents = offsets.filter(([, rank], at) => rank < (offsets[at - 1]?.[1] ?? 0));
      const [first, last] = [offsets[0], offsets.at(-1)] as [RankedOffset, RankedOffset];
      const counts = { offsets: offsets.length, descents: descents.length, firstDescent: descents[0]?.[0] };
      yield { table, partition, first, lastRank: last[1], ...counts };
    }
  }
}

/** Tells whether ranks rise with offsets in each partition. They may be added in any order. */
export class OrderCheck {
  private readonly spill: Spill<RankedOffset>;

  constructor(limitBytes: number) {
    this.spill = new Spill(limitBytes);
  }

  add(table: number, partition: number, offset: number, rank: number): void {
    this.spill.add(`${table} ${partition} ${Math.floor(offset / BLOCK_OFFSETS)}`, [offset, rank]);
  }

  /** Gives a tally for each table's index. */
  async tallies(): Promise<Map<number, OrderTally>> {
    const blocks: Block[] = [];
    for await (const fold of this.spill.folds(() => new BlockFold()))
      for (const block of fold.blocks()) blocks.push(block);
    blocks.sort((a, b) => a.table - b.table || a.partition - b.partition || a.first[0] - b.first[0]);
    const tallies = new Map<number, OrderTally>();
    for (const [at, { table, partition, first, offsets, descents, firstDescent }] of blocks.entries()) {
      const tally = tallies.get(table) ?? { checked: 0, outOfOrder: 0, firstOutOfOrder: null };
      tallies.set(table, tally);
      const previous = blocks[at - 1];
      const descendsAtStart =
        previous?.table === table && previous.partition === partition && first[1] < previous.lastRank;
      const offset = descendsAtStart ? first[0] : firstDescent;
      tally.checked += offsets;
      tally.outOfOrder += descents + Number(descendsAtStart);
      if (offset !== undefined) tally.firstOutOfOrder ??= { partition, offset };
    }
    return tallies;
  }

  close(): void {
    this.spill.close();
  }
}
