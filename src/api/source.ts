import type { ConfigProblem } from './errors.js';
import type { Logger } from './logger.js';
import type { ConnectRecord } from './record.js';
import type { Config, SettingsDefinition } from './settings.js';
import type { LiveSource } from './verification.js';

/** A source partition or offset: a flat map. An integer is a `bigint`; a `number` is stored as a float. */
export type OffsetMap = Readonly<Record<string, string | boolean | bigint | number | null>>;

export interface SourceOffset {
  readonly partition: OffsetMap;
  /** Null removes the partition's stored offset. */
  readonly offset: OffsetMap | null;
}

/** A piece of a connector's state that is too big for an offset. Keep each under half a megabyte. */
export interface StateEntry {
  readonly key: string;
  /** Null removes it. Called when the entry is stored, which a later entry with the same key may make needless. */
  readonly value: (() => Uint8Array) | null;
}

/** A batch ends between source events. It may carry offsets and no records. */
export interface SourceBatch {
  readonly records: readonly ConnectRecord[];
  /** Where to resume once these records, and all before them, are acknowledged. */
  readonly offsets: readonly SourceOffset[];
  /**
   * Stored in a compacted topic with the offsets: in their transaction under exactly-once, and otherwise just before
   * them, so that a crash may leave it ahead of them but never ahead of the acknowledged records.
   */
  readonly state?: readonly StateEntry[];
  /** Asks for the offsets to be stored before the next poll, instead of at the next flush interval. */
  readonly storeNow?: boolean;
  /** With `transaction.boundary=connector`, the Kafka transaction is committed after this batch. */
  readonly endsTransaction?: boolean;
}

/** Facts for people, served as JSON. */
export type Report = { readonly [name: string]: ReportValue | undefined };
export type ReportValue = string | number | boolean | null | Report | readonly ReportValue[];

export interface ConnectorContext {
  readonly connectorName: string;
  readonly log: Logger;
  /** Aborts when the work is no longer wanted. Every wait must end with it. */
  readonly signal: AbortSignal;
  /** The latest stored offset of one of this connector's partitions. */
  storedOffset(partition: OffsetMap): Promise<OffsetMap | null>;
  /** The Kafka config that a topic has, or would be created with. Keys that the worker may not see are missing. */
  topicConfig(topic: string): Promise<Config>;
}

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

export interface SourceTaskContext extends ConnectorContext {
  readonly taskId: number;
  /** How many starts in a row have ended in a `RetriableError` before any record was polled. */
  readonly retries: number;
  /** Whether records and offsets are stored in one transaction. */
  readonly exactlyOnce: boolean;
  /** The state that this connector's tasks have stored. It outlives a reset of the offsets. */
  storedState(): Promise<ReadonlyMap<string, Uint8Array>>;
  /** Reads a topic's first partition until it is closed, waiting for the topic if need be. It commits nothing. */
  followTopic(options: FollowOptions, onRecord: (record: FollowedRecord) => void): { close(): Promise<void> };
  /**
   * Says what holds up the pending start or poll, so that the task shows as stalled instead of idle. The text
   * continues "The task waits for". It holds until that call settles, or null withdraws it.
   */
  reportWait?(what: string | null): void;
}

export interface SourceTask {
  /**
   * Waits for the next batch; keep it to about a megabyte of source data. The worker polls again only when it has
   * room, and not while paused. Once the context's signal aborts, a pending poll must settle promptly, and it may
   * reject.
   */
  poll(): Promise<SourceBatch>;

  /** These offsets are now stored in Kafka. May be called during a poll, and after the signal aborts. */
  committed?(offsets: readonly SourceOffset[]): void | Promise<void>;

  /** What the task is doing, for `/penstock/connectors/{name}`. May be called at any time, and must not wait. */
  report?(): Report;

  /** The last call. The signal has aborted only if the task was asked to stop, not if it failed or will retry. */
  stop(): Promise<void>;
}

/** A way in which this connector and the JVM's differ at their defaults. Unlike a risk, it does not fail a check. */
export interface ChangedDefault {
  /** The key that is not set, or null if no key chooses between the two. */
  readonly key: string | null;
  /** The value that keeps things as they are before the move, if one does. */
  readonly value: string | null;
  readonly message: string;
}

/** What sources and sinks have in common. */
export interface Connector {
  readonly settings: SettingsDefinition;

  /** Checks that go beyond single settings, which have already passed. It may connect, but changes nothing. */
  validate?(config: Config, context: ConnectorContext): Promise<readonly ConfigProblem[]>;

  taskConfigs(config: Config, maxTasks: number, context: ConnectorContext): Promise<readonly Config[]>;

  /** What would change if the JVM's connector took over this config and these offsets, a sentence for each thing. */
  handBackRisks?(config: Config, offsets: readonly SourceOffset[]): readonly (string | ChangedDefault)[];

  /** The same for taking over a config that the JVM's connector runs. Without it, `handBackRisks` serves both ways. */
  takeoverRisks?(config: Config): readonly (string | ChangedDefault)[];
}

/** Something that a connector keeps at its source, and that outlives it, such as a replication slot. */
export interface Holding {
  readonly name: string;
  /** What it costs to leave it there, and how to remove it by hand. */
  readonly description: string;
  /** Of the source's log: what is kept for the connector, and what the connector has not confirmed. */
  readonly retainedBytes: number;
  readonly lagBytes: number;
}

export interface SourceConnector extends Connector {
  /** A start that throws has released whatever it opened. */
  startTask(config: Config, context: SourceTaskContext): Promise<SourceTask>;

  /** Throws if offsets that a user wants to store, or remove, make no sense to this connector. */
  checkOffsets?(config: Config, offsets: readonly SourceOffset[]): void;

  /** Whether a task that starts from any batch's offsets sends exactly the records after that batch. */
  resumesExactly?(config: Config): boolean;

  /** Opens the tables for `penstock verify`, which runs in a process of its own. */
  openLiveSource?(config: Config, context: ConnectorContext): Promise<LiveSource>;

  /**
   * A config under which a task gives the same first records and changes nothing at the source, or null if there is
   * none. Such a task is never told of stored offsets, and may end the preview by reporting the phase `finished`.
   */
  previewConfig?(config: Config): Config | null;

  /** Asked at each scrape of the metrics, and before a deletion. It changes nothing. */
  holdings?(config: Config, context: ConnectorContext): Promise<readonly Holding[]>;

  /** Removes a deleted connector's holdings. It throws if one of `others`, its class's remaining configs, needs them. */
  releaseHoldings?(config: Config, others: readonly Config[], context: ConnectorContext): Promise<void>;

  /** Whether its batches set `endsTransaction`. */
  readonly definesTransactions?: boolean;
}
