import type { SourceBatch, SourceOffset, StateEntry } from '../../api/index.js';
import { partitionIdentity } from '../../storage/offset-codec.js';

export type BatchPositions = Pick<SourceBatch, 'offsets' | 'state'>;

/** Offsets and state that are yet to be stored: the latest of each partition and key. */
export class Positions implements BatchPositions {
  private readonly offsetsByPartition = new Map<string, SourceOffset>();
  private readonly stateByKey = new Map<string, StateEntry>();

  get isEmpty(): boolean {
    return this.offsetsByPartition.size + this.stateByKey.size === 0;
  }

  get offsets(): SourceOffset[] {
    return [...this.offsetsByPartition.values()];
  }

  get state(): StateEntry[] {
    return [...this.stateByKey.values()];
  }

  add({ offsets, state = [] }: BatchPositions): this {
    for (const offset of offsets) this.offsetsByPartition.set(partitionIdentity(offset.partition), offset);
    for (const entry of state) this.stateByKey.set(entry.key, entry);
    return this;
  }
}
