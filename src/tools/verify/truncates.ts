import type { KeyHistory } from './key-history.js';
import { ScratchFile } from './scratch-file.js';

const BLOCK_ENTRIES = 512;

/** Twice a truncate's index, plus one if it is late. */
type Entry = number;

/** The truncates of one scope, in ascending order. */
interface ScopeTruncates {
  /** The full blocks, which are in the file. */
  readonly blocks: { readonly position: number; readonly last: Entry }[];
  recent: Entry[];
}

/** The first index that `isReached` holds for, or `length`. */
function binarySearch(length: number, isReached: (index: number) => boolean): number {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isReached(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** The truncates in the order of their reading. They belong to no key, so they have a file of their own. */
export class Truncates {
  count = 0;
  private readonly byScope = new Map<number | null | undefined, ScopeTruncates>();
  private readonly file = new ScratchFile();
  private readonly block = new Float64Array(BLOCK_ENTRIES);
  private blockPosition = -1;

  add(scope: number, isLate: boolean): void {
    const own = this.byScope.get(scope) ?? { blocks: [], recent: [] };
    this.byScope.set(scope, own);
    const entry = 2 * this.count++ + Number(isLate);
    if (own.recent.push(entry) < BLOCK_ENTRIES) return;
    own.blocks.push({ position: this.file.size, last: entry });
    this.file.append(new Uint8Array(Float64Array.from(own.recent).buffer));
    own.recent = [];
  }

  /** Applies those that touch the history, from the one with the index `from` up to that with `to`. */
  apply(history: KeyHistory, from: number, to: number): void {
    for (let index = from; index < to; index++) {
      const own = this.firstIn(history.scope, index);
      const entry = Math.min(own, this.firstIn(history.tied?.scope, index));
      index = Math.floor(entry / 2);
      if (index >= to) return;
      history.truncate(entry % 2 === 1, (entry === own ? history.scope : history.tied?.scope) as number);
    }
  }

  close(): void {
    this.file.close();
  }

  private firstIn(scope: number | null | undefined, from: number): Entry {
    const own = this.byScope.get(scope);
    if (!own) return Number.POSITIVE_INFINITY;
    const { blocks, recent } = own;
    const block = blocks[binarySearch(blocks.length, (at) => (blocks[at]?.last as Entry) >= 2 * from)];
    const entries = block ? this.readBlock(block.position) : recent;
    return (
      entries[binarySearch(entries.length, (at) => (entries[at] as Entry) >= 2 * from)] ?? Number.POSITIVE_INFINITY
    );
  }

  private readBlock(position: number): Float64Array {
    const { block } = this;
    if (position !== this.blockPosition) this.file.read(Buffer.from(block.buffer), position, block.byteLength);
    this.blockPosition = position;
    return block;
  }
}
