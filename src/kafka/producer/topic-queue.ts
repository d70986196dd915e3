import type { TopicRoute } from '../client/metadata-request.js';
import { type ProducerSettings, usesRoundRobin } from '../client/settings.js';
import { KafkaError } from '../protocol/errors.js';
import { BatchField, type Bytes, type EncodedHeaders, MAX_RECORD_OVERHEAD } from '../records/batch-format.js';
import type { AckTracker, PendingAck } from './ack-tracker.js';
import { PartitionQueue, type Receipt } from './partition-queue.js';

const SEED = 0x9747b28c;
const MULTIPLIER = 0x5bd1e995;

/** The partition that Java's client gives a key: Appleby's MurmurHash2, with Kafka's seed. */
export function partitionOfKey(key: Uint8Array, partitions: number): number {
  const { length } = key;
  const byte = (index: number): number => key[index] ?? 0;
  let hash = SEED ^ length;
  let at = 0;
  for (; at + 4 <= length; at += 4) {
    const word = Math.imul(byte(at) | (byte(at + 1) << 8) | (byte(at + 2) << 16) | (byte(at + 3) << 24), MULTIPLIER);
    hash = Math.imul(hash, MULTIPLIER) ^ Math.imul(word ^ (word >>> 24), MULTIPLIER);
  }
  if (at < length) {
    for (let shift = 0; at < length; at++, shift += 8) hash ^= byte(at) << shift;
    hash = Math.imul(hash, MULTIPLIER);
  }
  hash = Math.imul(hash ^ (hash >>> 13), MULTIPLIER);
  return ((hash ^ (hash >>> 15)) & 0x7fffffff) % partitions;
}

/** What a held record's objects cost beyond its bytes. */
const HELD_RECORD_BYTES = 400;

/** Stands for the partition of a held record that goes to all of them. */
const EVERY_PARTITION = -1;

type HeldRecord = [
  partition: number | null,
  timestamp: number,
  key: Bytes,
  value: Bytes,
  headers: EncodedHeaders,
  receipt?: Receipt,
];

interface TopicListener {
  /** A partition has a new batch. `sealed` says that the one before it is complete. */
  onBatch(queue: PartitionQueue, sealed: boolean): void;
  onRouteNeeded(topic: TopicQueue): void;
  /** A further limit on the size of a batch that is begun now. */
  maxBatchBytes(queue: PartitionQueue): number;
}

export function recordSizeBound(key: Bytes, value: Bytes, headers: EncodedHeaders): number {
  return MAX_RECORD_OVERHEAD + (key?.length ?? 0) + (value?.length ?? 0) + headers.length;
}

/** Places a topic's records in its partitions, and holds them back until those are known. */
export class TopicQueue {
  routedAt = 0;
  private topicId: string | undefined;
  private readonly partitions: PartitionQueue[] = [];
  private held: { readonly pending: PendingAck; readonly records: HeldRecord[]; bytes: number } | null = null;
  /** The pending acknowledgement of the held records, while they are being placed. */
  private inherited: PendingAck | null = null;
  private turn = Math.floor(Math.random() * 2 ** 16);
  private readonly roundRobin: boolean;
  private readonly hashesKeys: boolean;

  constructor(
    readonly name: string,
    private readonly settings: ProducerSettings,
    private readonly acks: AckTracker,
    private readonly listener: TopicListener,
  ) {
    this.roundRobin = usesRoundRobin(settings);
    this.hashesKeys = !this.roundRobin && !settings['partitioner.ignore.keys'];
  }

  append(
    partition: number | null,
    timestamp: number,
    key: Bytes,
    value: Bytes,
    headers: EncodedHeaders,
    receipt?: Receipt,
  ): void {
    const size = recordSizeBound(key, value, headers);
    const queue = this.held ? undefined : this.partitions[partition ?? this.choose(key, size)];
    if (queue === undefined) {
      this.hold([partition, timestamp, key, value, headers, receipt]);
      return;
    }
    const isNew = !queue.fits(size);
    const sealed = isNew && queue.startBatch(this.inherited, this.listener.maxBatchBytes(queue));
    queue.append(timestamp, key, value, headers, receipt);
    if (isNew) this.listener.onBatch(queue, sealed);
  }

  /** Holds the record, and so all later ones, until fresh metadata says which partitions there are. */
  appendToAll(timestamp: number, key: Bytes, value: Bytes, headers: EncodedHeaders): void {
    this.hold([EVERY_PARTITION, timestamp, key, value, headers]);
  }

  /** Takes fresh metadata. Throws if records are, or could be, bound for a partition that the topic does not have. */
  route({ leaders, topicId }: TopicRoute): void {
    // Fewer partitions in the same topic are only a broker's stale view of it.
    if (leaders.length < this.partitions.length && (topicId === undefined || topicId !== this.topicId)) {
      const problem = `The topic ${this.name} had ${this.partitions.length} partitions, and now has ${leaders.length}`;
      throw new KafkaError(
        'KAFKA_PARTITION_MISSING',
        `${problem}, so it was deleted and created again. Restart the task.`,
      );
    }
    const batchBytes = Math.min(this.settings['batch.size'], this.settings['max.request.size']) - BatchField.RECORDS;
    for (const [partition, leader] of leaders.entries()) {
      const queue = this.partitions[partition] ?? new PartitionQueue(this.name, partition, batchBytes, this.acks);
      this.partitions[partition] = queue;
      queue.leader = leader;
    }
    [this.routedAt, this.topicId] = [performance.now(), topicId];
    const { held } = this;
    if (!held) return;
    const [missing] = held.records.find(([partition]) => (partition ?? 0) >= this.partitions.length) ?? [];
    if (missing !== undefined) {
      const problem = `A record names partition ${missing} of the topic ${this.name}, which has ${leaders.length}.`;
      throw new KafkaError('KAFKA_PARTITION_MISSING', `${problem} Add partitions, or correct what chooses them.`);
    }
    this.held = null;
    this.inherited = held.pending;
    for (const [partition, ...content] of held.records) {
      if (partition !== EVERY_PARTITION) this.append(partition, ...content);
      else for (const each of this.partitions.keys()) this.append(each, ...content);
    }
    this.inherited = null;
    this.acks.acknowledge(held.pending, held.bytes);
  }

  partitionOf(key: Uint8Array): number | null {
    return this.partitions.length === 0 ? null : partitionOfKey(key, this.partitions.length);
  }

  /** Returns a test of whether the records with these keys are acknowledged. Null while their partitions are unknown. */
  watch(keys: readonly Uint8Array[]): (() => boolean) | null {
    if (this.held) return null;
    const queues = new Set(keys.map((key) => this.partitions[this.partitionOf(key) ?? 0]));
    const tests = [...queues].flatMap((queue) => queue?.watch() ?? []);
    return () => tests.every((test) => test());
  }

  private choose(key: Bytes, size: number): number {
    const count = this.partitions.length;
    if (count <= 1) return 0;
    if (key !== null && this.hashesKeys) return partitionOfKey(key, count);
    if (!this.roundRobin && this.partitions[this.turn % count]?.fits(size)) return this.turn % count;
    // After a whole round with no partition available, the turn has moved on by one.
    for (let tried = 0; !this.partitions[++this.turn % count]?.isAvailable && tried < count; ) tried++;
    return this.turn % count;
  }

  private hold([partition, timestamp, key, value, headers, receipt]: HeldRecord): void {
    const size = recordSizeBound(key, value, headers);
    this.held ??= { pending: this.acks.track(null), records: [], bytes: 0 };
    this.held.records.push([
      partition,
      timestamp,
      key && Buffer.from(key),
      value && Buffer.from(value),
      headers,
      receipt,
    ]);
    this.held.bytes += size + HELD_RECORD_BYTES;
    this.acks.bytes += size + HELD_RECORD_BYTES;
    if (this.held.records.length === 1) this.listener.onRouteNeeded(this);
  }
}
