import type { SnapshotOrderFindings } from './report.js';
import { type GroupReader, Spill, type SpillEntry, SpillKey } from './spill.js';

const BLOCK_OFFSETS = 8192;
const NO_RANK = -1;
// The numbers of an entry.
const [TABLE, PARTITION, OFFSET, RANK] = [0, 1, 2, 3];

export type OrderTally = {
  -readonly [Name in 'checked' | 'outOfOrder' | 'firstOutOfOrder']: SnapshotOrderFindings[Name];
};

/** A run of offsets in one partition. */
interface Block {
  readonly table: number;
  readonly partition: number;
  readonly firstOffset: number;
  readonly firstRank: number;
  lastRank: number;
  offsets: number;
  outOfOrder: number;
  firstOutOfOrder: number | undefined;
}

class BlockReader implements GroupReader {
  readonly blocks: Block[] = [];
  /** By an offset's place in its block. */
  private readonly ranks = new Float64Array(BLOCK_OFFSETS).fill(NO_RANK);

  constructor(private readonly signal: AbortSignal) {}

  pause(): void {
    this.signal.throwIfAborted();
  }

  take(entry: SpillEntry): void {
    const offset = entry.number(OFFSET);
    this.ranks[offset - BLOCK_OFFSETS * Math.floor(offset / BLOCK_OFFSETS)] = entry.number(RANK);
  }

  finish(entry: SpillEntry): void {
    const { ranks } = this;
    const base = BLOCK_OFFSETS * Math.floor(entry.number(OFFSET) / BLOCK_OFFSETS);
    const first = ranks.findIndex((rank) => rank !== NO_RANK);
    const block: Block = {
      table: entry.number(TABLE),
      partition: entry.number(PARTITION),
      firstOffset: base + first,
      firstRank: ranks[first] as number,
      lastRank: NO_RANK,
      offsets: 0,
      outOfOrder: 0,
      firstOutOfOrder: undefined,
    };
    for (let at = first; at < BLOCK_OFFSETS; at++) {
      const rank = ranks[at] as number;
      if (rank === NO_RANK) continue;
      if (rank < block.lastRank && block.outOfOrder++ === 0) block.firstOutOfOrder = base + at;
      block.offsets++;
      block.lastRank = rank;
    }
    ranks.fill(NO_RANK);
    this.blocks.push(block);
  }
}

/** Tells whether ranks rise with offsets in each partition. They may be added in any order. */
export class OrderCheck {
  private readonly spill: Spill;
  private readonly key = new SpillKey();
  private readonly block = new Uint32Array(3);
  private readonly blockBytes = new Uint8Array(this.block.buffer);
  private readonly numbers = new Float64Array(4);

  constructor(limitBytes?: number) {
    this.spill = new Spill(limitBytes);
  }

  add(table: number, partition: number, offset: number, rank: number): void {
    const { block, numbers } = this;
    block[TABLE] = numbers[TABLE] = table;
    block[PARTITION] = numbers[PARTITION] = partition;
    block[OFFSET] = offset / BLOCK_OFFSETS;
    numbers[OFFSET] = offset;
    numbers[RANK] = rank;
    this.spill.add(this.key.clear().addBytes(this.blockBytes), numbers);
  }

  /** Gives a tally for each table's index. */
  async tallies(signal: AbortSignal): Promise<Map<number, OrderTally>> {
    const reader = new BlockReader(signal);
    await this.spill.read(reader);
    const blocks = reader.blocks.sort(
      (a, b) => a.table - b.table || a.partition - b.partition || a.firstOffset - b.firstOffset,
    );
    const tallies = new Map<number, OrderTally>();
    for (const [
      at,
      { table, partition, firstOffset, firstRank, offsets, outOfOrder, firstOutOfOrder },
    ] of blocks.entries()) {
      const tally = tallies.get(table) ?? { checked: 0, outOfOrder: 0, firstOutOfOrder: null };
      tallies.set(table, tally);
      const previous = blocks[at - 1];
      const startsOutOfOrder =
        previous?.table === table && previous.partition === partition && firstRank < previous.lastRank;
      const offset = startsOutOfOrder ? firstOffset : firstOutOfOrder;
      tally.checked += offsets;
      tally.outOfOrder += outOfOrder + Number(startsOutOfOrder);
      if (offset !== undefined) tally.firstOutOfOrder ??= { partition, offset };
    }
    return tallies;
  }

  close(): void {
    this.spill.close();
  }
}
