import type { FetchedRecord } from '../kafka/index.js';

interface KeyHome {
  readonly partition: number;
  readonly timestamp: number;
  /** The partitions in which the key's last record is not a tombstone. */
  readonly liveIn: readonly number[];
}

/**
 * Where each key of a topic has its records. When the topic gets more partitions, keys move, and Kafka keeps no order
 * between a key's old partition and its new one. The records' timestamps decide there.
 */
export class KeyHomes {
  private readonly homes = new Map<string, KeyHome>();

  /** Returns false if the key has a newer record in another partition. */
  accept(key: string, { partition, timestamp, value }: FetchedRecord): boolean {
    const known = this.homes.get(key);
    const others = known?.liveIn.filter((other) => other !== partition) ?? [];
    const liveIn = value === null ? others : [...others, partition];
    const isStale = known !== undefined && known.partition !== partition && known.timestamp > timestamp;
    this.homes.set(key, isStale ? { ...known, liveIn } : { partition, timestamp, liveIn });
    return !isStale;
  }

  /** A tombstone must reach all of these, or an old value would come back once compaction has removed it. */
  partitionsWith(key: string): readonly number[] {
    return this.homes.get(key)?.liveIn ?? [];
  }
}
