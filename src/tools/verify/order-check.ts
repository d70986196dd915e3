import { type Fold, Spill } from './spill.js';

const BLOCK_OFFSETS = 8192;
const BYTES_PER_PLACE = 100;

type Place = [offset: number, rank: number];

/** Of a table's snapshot records whose rows have not changed since. */
export interface OrderTally {
  checked: number;
  /** Records that sort before the one that they follow in their partition. */
  outOfOrder: number;
  firstOutOfOrder: { readonly partition: number; readonly offset: number } | null;
}

/** A run of offsets in one partition. */
interface Block {
  readonly table: number;
  readonly partition: number;
  readonly first: Place;
  readonly lastRank: number;
  readonly places: number;
  readonly descents: number;
  readonly firstDescent: number | undefined;
}

class BlockFold implements Fold<Place> {
  readonly places = new Map<string | null, Place[]>();
  bytes = 0;

  get groups(): number {
    return this.places.size;
  }

  take(group: string | null, place: Place): void {
    if (!this.places.get(group)?.push(place)) this.places.set(group, [place]);
    this.bytes += BYTES_PER_PLACE;
  }

  *blocks(): Generator<Block> {
    for (const [group, places] of this.places) {
      const [table = 0, partition = 0] = String(group).split(' ').map(Number);
      places.sort(([one], [other]) => one - other);
      const descents = places.filter(([, rank], at) => rank < (places[at - 1]?.[1] ?? 0));
      const [first, last] = [places[0], places.at(-1)] as [Place, Place];
      const counts = { places: places.length, descents: descents.length, firstDescent: descents[0]?.[0] };
      yield { table, partition, first, lastRank: last[1], ...counts };
    }
  }
}

/** Tells whether ranks rise with offsets in each partition. It takes them in any order. */
export class OrderCheck {
  private readonly spill: Spill<Place>;

  constructor(limitBytes: number) {
    this.spill = new Spill(limitBytes);
  }

  add(table: number, partition: number, offset: number, rank: number): void {
    this.spill.add(`${table} ${partition} ${Math.floor(offset / BLOCK_OFFSETS)}`, [offset, rank]);
  }

  /** By table. */
  tallies(): Map<number, OrderTally> {
    const blocks: Block[] = [];
    for (const fold of this.spill.folds(() => new BlockFold())) for (const block of fold.blocks()) blocks.push(block);
    blocks.sort((a, b) => a.table - b.table || a.partition - b.partition || a.first[0] - b.first[0]);
    const tallies = new Map<number, OrderTally>();
    for (const [at, { table, partition, first, places, descents, firstDescent }] of blocks.entries()) {
      const tally = tallies.get(table) ?? { checked: 0, outOfOrder: 0, firstOutOfOrder: null };
      tallies.set(table, tally);
      const previous = blocks[at - 1];
      const opensLow = previous?.table === table && previous.partition === partition && first[1] < previous.lastRank;
      const offset = opensLow ? first[0] : firstDescent;
      tally.checked += places;
      tally.outOfOrder += descents + Number(opensLow);
      if (offset !== undefined) tally.firstOutOfOrder ??= { partition, offset };
    }
    return tallies;
  }

  close(): void {
    this.spill.close();
  }
}
