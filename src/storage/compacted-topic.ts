import { type Config, ConnectError, splitList } from '../api/index.js';
import type { Admin } from '../kafka/index.js';
import { storageError } from './error-codes.js';

export interface CompactedTopic {
  /** The keys that name the topic and set its replicas, for messages. */
  readonly setting: string;
  readonly replicationSetting: string;
  readonly name: string;
  readonly partitions: number;
  readonly replicationFactor: number;
  readonly configs: Config;
  /** The config topic is replayed in order, which only one partition gives. */
  readonly singlePartition: boolean;
  readonly createIfMissing: boolean;
}

const unfit = ({ name, setting }: CompactedTopic, problem: string): Error =>
  storageError.INTERNAL_TOPIC_UNFIT(`The topic ${name} (${setting}) ${problem}`);

/** Creates the topic, or checks that the one there is will keep what is stored in it. */
export async function ensureCompactedTopic(admin: Admin, topic: CompactedTopic, signal: AbortSignal): Promise<void> {
  const { name } = topic;
  const existing = await admin.partitionCount(name, signal);
  if (existing === null && (await create(admin, topic, signal))) return;

  const partitions = existing ?? (await admin.partitionCount(name, signal));
  if (topic.singlePartition && partitions !== 1) {
    throw unfit(
      topic,
      `has ${partitions} partitions, but configs must be kept in order in one. ` +
        'Name a topic with one partition, or a new one for the worker to create.',
    );
  }
  const policy = (await admin.topicConfig(name, signal))?.['cleanup.policy'];
  if (policy !== undefined && splitList(policy).some((part) => part !== 'compact')) {
    throw unfit(
      topic,
      `has cleanup.policy=${policy}, so Kafka would delete what the worker stores there. ` +
        'Set its cleanup.policy to compact.',
    );
  }
}

async function create(admin: Admin, topic: CompactedTopic, signal: AbortSignal): Promise<boolean> {
  const { setting, replicationSetting, name, partitions, replicationFactor, configs } = topic;
  if (!topic.createIfMissing) {
    throw unfit(
      topic,
      'does not exist, and internal.topics.automatic.creation.enable is false. Create it with cleanup.policy=compact.',
    );
  }
  try {
    const compacted = { ...configs, 'cleanup.policy': 'compact' };
    return await admin.createTopic({ name, partitions, replicationFactor, configs: compacted }, signal);
  } catch (error) {
    if (!(error instanceof ConnectError) || signal.aborted) throw error;
    throw storageError.INTERNAL_TOPIC_UNFIT(
      `${error.message} (The topic is ${setting}; ${replicationSetting} is ${replicationFactor}, and cannot exceed ` +
        'the number of brokers.)',
      { cause: error },
    );
  }
}
