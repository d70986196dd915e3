import type { Schema } from './schema.js';
import type { Value } from './values.js';

export interface Header {
  readonly key: string;
  readonly schema: Schema | null;
  readonly value: Value;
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
}
