import { messageOf, type OffsetMap, type SourceBatch, type SourceOffset, type StateEntry } from '../../api/index.js';
import { internalTopic, ownOffsetsTopic, stateTopic } from '../../config/effective/storage-topics.js';
import { Admin, NO_HEADERS, type Producer, partitionOfKey } from '../../kafka/index.js';
import { ensureCompactedTopic } from '../../storage/compacted-topic.js';
import { partitionIdentity } from '../../storage/offset-codec.js';
import { offsetRecords } from '../../storage/offset-store.js';
import { formatStateKey, StateReader } from '../../storage/state-records.js';
import { abortable } from '../../support/waiting.js';
import type { ConnectorKafkaClients } from '../task/kafka-clients.js';
import { withinFlushTimeout } from '../task/task-control.js';
import type { TaskRunnerOptions } from '../task/task-runner.js';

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

/** The worker's own offset store, which lives on the main thread. */
export interface WorkerOffsets {
  read(partition: OffsetMap): Promise<OffsetMap | null>;
  store(offsets: readonly SourceOffset[]): Promise<void>;
  keysOf(partitions: readonly OffsetMap[]): Promise<string[][]>;
}

interface TaskStorageOptions extends Pick<TaskRunnerOptions, 'environment' | 'connectorConfig' | 'log'> {
  readonly connectorName: string;
  readonly kafka: ConnectorKafkaClients;
  readonly workerOffsets: WorkerOffsets;
}

/** Where a task's offsets and state are kept. A connector's own offsets topic comes first, and the worker's gets a copy. */
export class TaskStorage {
  /** The topic that the task's offsets go to first. */
  readonly offsetsTopic: string;
  private readonly hasOwnTopic: boolean;
  private offsetPartitions: number | null = null;
  private stateReader: StateReader | null = null;
  private stateTopicExists = false;
  private uncopied = new Positions();
  private copying = false;

  constructor(private readonly options: TaskStorageOptions) {
    const own = ownOffsetsTopic(options.environment, options.connectorConfig);
    this.hasOwnTopic = own !== null;
    this.offsetsTopic = (own ?? internalTopic(options.environment.config, 'offset')).name;
  }

  async readOffset(partition: OffsetMap, signal: AbortSignal): Promise<OffsetMap | null> {
    const { kafka, connectorName, workerOffsets } = this.options;
    const own = await kafka.ownOffsets(signal);
    return (await own?.read(connectorName, partition, signal)) ?? abortable(workerOffsets.read(partition), signal);
  }

  readState(signal: AbortSignal): Promise<Map<string, Uint8Array>> {
    const { kafka, environment, connectorName } = this.options;
    this.stateReader ??= new StateReader(kafka.producerClient, stateTopic(environment).name, connectorName);
    return this.stateReader.read(signal);
  }

  /**
   * The state is durable before the offsets are written. Its wait has no time limit: under a quota, giving up would
   * only queue the same state again, and the offsets would never be stored.
   */
  async store({ offsets, state }: Positions, producer: Producer, signal: AbortSignal): Promise<void> {
    if (state.length > 0) {
      await this.appendState(state, producer, signal);
      await producer.flush(signal);
    }
    if (offsets.length === 0) return;
    await withinFlushTimeout(this.options.environment.settings, (limit) => this.storeOffsets(offsets, limit), signal);
  }

  private async storeOffsets(offsets: readonly SourceOffset[], signal: AbortSignal): Promise<void> {
    const { kafka, connectorName, workerOffsets } = this.options;
    const own = await kafka.ownOffsets(signal);
    if (!own) return workerOffsets.store(offsets);
    await this.removeFromWorker(offsets);
    await own.write(connectorName, offsets, signal);
    this.copyToWorker(offsets);
  }

  async addToTransaction({ offsets, state }: Positions, producer: Producer, signal: AbortSignal): Promise<void> {
    const { kafka, connectorName: connector } = this.options;
    if (state.length > 0) await this.appendState(state, producer, signal);
    if (offsets.length === 0) return;
    if (await kafka.ownOffsets(signal)) await this.removeFromWorker(offsets);
    this.offsetPartitions ??= await new Admin(kafka.producerClient).partitionCount(this.offsetsTopic, signal);
    const known = await this.knownKeys(offsets, signal);
    for (const record of offsets.flatMap((one, index) => offsetRecords(connector, one, known[index] ?? []))) {
      const key = Buffer.from(record.key);
      const value = record.value === null ? null : Buffer.from(record.value);
      // The task's partitioner may ignore keys, so the partition is chosen here.
      const target = this.offsetPartitions && partitionOfKey(key, this.offsetPartitions);
      producer.append(this.offsetsTopic, target, Date.now(), key, value, NO_HEADERS);
    }
  }

  /** A connector that spells its own keys may have an offset under another spelling, which must not fall behind. */
  private async knownKeys(offsets: readonly SourceOffset[], signal: AbortSignal): Promise<string[][]> {
    if (!offsets.some(({ json }) => json)) return [];
    const { kafka, connectorName, workerOffsets } = this.options;
    const partitions = offsets.map(({ partition }) => partition);
    const own = await kafka.ownOffsets(signal);
    if (own) return partitions.map((partition) => own.keysOf(connectorName, partition));
    return abortable(workerOffsets.keysOf(partitions), signal);
  }

  /** Copies in the background, since only a connector that loses its own topic would read the copy. */
  copyToWorker(offsets: readonly SourceOffset[]): void {
    if (!this.hasOwnTopic) return;
    this.uncopied.add({ offsets });
    if (!this.copying) void this.copyAll();
  }

  private async copyAll(): Promise<void> {
    const { workerOffsets, log } = this.options;
    this.copying = true;
    while (!this.uncopied.isEmpty) {
      const { offsets } = this.uncopied;
      this.uncopied = new Positions();
      await workerOffsets.store(offsets).catch((error: unknown) => {
        log.debug(`Could not copy offsets to the worker's topic: ${messageOf(error)}`);
      });
    }
    this.copying = false;
  }

  /** A removed offset would otherwise come back from the worker's copy. */
  private async removeFromWorker(offsets: readonly SourceOffset[]): Promise<void> {
    const removals = offsets.filter(({ offset }) => offset === null);
    this.uncopied.add({ offsets: removals });
    if (removals.length > 0) await this.options.workerOffsets.store(removals);
  }

  private async appendState(entries: readonly StateEntry[], producer: Producer, signal: AbortSignal): Promise<void> {
    const { kafka, environment, connectorName } = this.options;
    const topic = stateTopic(environment);
    if (!this.stateTopicExists) await ensureCompactedTopic(kafka.admin, topic, signal);
    this.stateTopicExists = true;
    for (const { key, value } of entries) {
      if (producer.full) await producer.room(signal);
      producer.append(topic.name, 0, Date.now(), formatStateKey(connectorName, key), value?.() ?? null, NO_HEADERS);
    }
  }
}
