// Optional: a source task that reads a Kafka topic, such as one of signals.
import type { Config } from './settings.js';

export interface FollowOptions {
  readonly topic: string;
  /** Kafka's client keys, `bootstrap.servers` among them. */
  readonly clientConfig: Config;
  readonly groupId: string;
  /** Null is the offset that the consumer group has committed, or else the earliest. */
  readonly fromOffset: bigint | null;
}

export interface FollowedRecord {
  readonly offset: bigint;
  readonly key: Uint8Array | null;
  readonly value: Uint8Array | null;
}

export interface TopicFollowing {
  /** Reads a topic's first partition until `close`, and waits for the topic if need be. Commits nothing. */
  followTopic(options: FollowOptions, onRecord: (record: FollowedRecord) => void): { close(): Promise<void> };
}
