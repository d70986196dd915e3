import type { Schema } from './schema.js';
import type { Value } from './values.js';

export interface Header {
  readonly key: string;
  readonly schema: Schema | null;
  readonly value: Value;
}

/** Marks a source's record that is about all the rows of its topic, such as a truncate. */
export interface Broadcast {
  /** Compaction keeps the last broadcast with each id. The id goes into the key, so it must hold nothing secret. */
  readonly id: string;
  /** The key schema of the topic's other records, as the source sends them. */
  readonly keySchema: Schema | null;
  /** A sentence on how to do without the record, for the error if it cannot be transformed or converted. */
  readonly remedy: string;
}

/** Records are immutable, and own whatever bytes they view: a transform returns a changed copy. */
export interface ConnectRecord {
  readonly topic: string;
  /** Null leaves the choice to the partitioner. */
  readonly partition: number | null;
  /** Milliseconds since the epoch. Null means the time of sending. */
  readonly timestamp: number | null;
  readonly keySchema: Schema | null;
  readonly key: Value;
  readonly valueSchema: Schema | null;
  readonly value: Value;
  /** Consecutive records that share this very array have it encoded once. */
  readonly headers: readonly Header[];
  /**
   * Sends the record to every partition of the topic that the transforms give it. Its own partition and key are
   * ignored: it has no key, except in a compacted topic, where the worker makes one. Only a source sets this.
   */
  readonly broadcast?: Broadcast;
  /**
   * Sends the record to the topic's first partition, unless it has a key or a partition once it is transformed. A source
   * sets this for records with no key that must keep their order.
   */
  readonly keepsOrder?: boolean;
}

/** A source partition or offset: a flat map. An integer is a `bigint`; a `number` is stored as a float. */
export type OffsetMap = Readonly<Record<string, string | boolean | bigint | number | null>>;

export interface SourceOffset {
  readonly partition: OffsetMap;
  /** Null removes the partition's stored offset. */
  readonly offset: OffsetMap | null;
  /** The JSON to store for the two, where it must be a Java connector's. By default, members are in a HashMap's order. */
  readonly json?: { readonly partition: string; readonly offset: string | null };
}
