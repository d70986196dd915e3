import { type Config, splitList, withPrefix } from '../../api/index.js';
import type { CompactedTopic } from '../../storage/compacted-topic.js';
import { storageSettings } from '../settings/worker-settings.js';
import { producerConfig, type WorkerEnvironment } from './environment.js';

type Worker = Pick<WorkerEnvironment, 'config' | 'settings'>;

/** The keys under `<store>.storage.` that are not configs of the topic. */
const NOT_TOPIC_CONFIGS = ['topic', 'partitions', 'replication.factor', 'file.filename'];

/**
 * A task reads the whole state topic as it starts, and Kafka never compacts the segment that it is writing, which by
 * default grows to 1 GiB. Confluent Cloud refuses a smaller one than this.
 */
const STATE_SEGMENT_BYTES = 50 * 1024 * 1024;

export function internalTopic(config: Config, store: 'config' | 'offset' | 'status'): CompactedTopic {
  // A standalone worker has no such topic of its own, and may well have a single broker.
  const standalone: Config = config['group.id'] === undefined ? { 'offset.storage.replication.factor': '-1' } : {};
  const settings = storageSettings.read({ ...standalone, ...config });
  const nested = Object.entries(withPrefix(config, `${store}.storage.`));
  return {
    setting: `${store}.storage.topic`,
    replicationSetting: `${store}.storage.replication.factor`,
    name: config[`${store}.storage.topic`]?.trim() ?? '',
    partitions: store === 'config' ? 1 : settings[`${store}.storage.partitions`],
    replicationFactor: settings[`${store}.storage.replication.factor`],
    configs: Object.fromEntries(nested.filter(([key]) => !NOT_TOPIC_CONFIGS.includes(key))),
    singlePartition: store === 'config',
    createIfMissing: settings['internal.topics.automatic.creation.enable'],
  };
}

export function stateTopic({ config, settings }: Worker): CompactedTopic {
  const offsets = internalTopic(config, 'offset');
  const name = settings['penstock.state.topic'] ?? `${offsets.name || 'penstock'}-state`;
  const configs = { 'segment.bytes': String(STATE_SEGMENT_BYTES), ...offsets.configs };
  return { ...offsets, setting: 'penstock.state.topic', name, partitions: 1, configs };
}

export function isExactlyOnce({ settings }: Worker): boolean {
  return settings['exactly.once.source.support'] === 'enabled';
}

/**
 * The topic for a connector's offsets on the cluster that it produces to, or null if the worker's serves. A transaction
 * cannot span clusters, so exactly-once needs one there even if the connector names none.
 */
export function ownOffsetsTopic(worker: Worker, connector: Config): CompactedTopic | null {
  const shared = internalTopic(worker.config, 'offset');
  const brokers = (config: Config): string =>
    splitList(config['bootstrap.servers'] ?? '')
      .sort()
      .join();
  const elsewhere = brokers(producerConfig(worker, connector, '')) !== brokers(worker.config);
  const name = connector['offsets.storage.topic']?.trim() || (elsewhere && isExactlyOnce(worker) ? shared.name : null);
  if (name === null || (name === shared.name && !elsewhere)) return null;
  return { ...shared, setting: 'offsets.storage.topic', name };
}

export function taskTransactionalId({ config }: Worker, connector: string, task: number): string {
  return `${config['group.id']?.trim()}-${connector}-${task}`;
}
