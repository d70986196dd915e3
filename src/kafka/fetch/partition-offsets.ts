import type { KafkaClient } from '../client/client.js';
import type { ClusterMetadata } from '../client/metadata-request.js';
import {
  type BrokerAddress,
  groupByTopic,
  type LogEnd,
  partitionName,
  type TopicPartition,
} from '../protocol/addresses.js';
import { ErrorCode, KafkaError, refusal } from '../protocol/errors.js';
import { WireReader, WireWriter } from '../protocol/wire.js';
import { UnsendableError, type VersionedRequest } from '../transport/kafkajs.js';
import type { Isolation } from './fetch-request.js';

const TIMESTAMPS = { earliest: -2, latest: -1 } as const;
const OFFSET_FOR_LEADER_EPOCH = 23;
/** The first version that a consumer's ACLs allow, from Kafka 2.3. */
const EPOCH_VERSION = 3;

/** An end of the log, or a time in milliseconds. A time gives the first record from then on, or -1 if there is none. */
type LogPlace = LogEnd | number;

export interface PartitionRoute {
  readonly leader: BrokerAddress;
  readonly leaderEpoch: number | undefined;
  readonly topicId: string | undefined;
}

/** What a leader says of each partition, by partition name. One partition's refusal leaves the others' answers whole. */
export type OffsetAnswers = Map<string, bigint | KafkaError>;

export function routeOf(
  { topics }: ClusterMetadata,
  { topic, partition }: TopicPartition,
): PartitionRoute | KafkaError {
  const route = topics.get(topic);
  if (route?.errorCode !== ErrorCode.NONE) {
    return refusal(route?.errorCode ?? ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, `describe the topic ${topic}`);
  }
  const leader = route.leaders[partition];
  if (leader) return { leader, leaderEpoch: route.leaderEpochs[partition], topicId: route.topicId };
  const code = leader === null ? ErrorCode.LEADER_NOT_AVAILABLE : ErrorCode.UNKNOWN_TOPIC_OR_PARTITION;
  return refusal(code, `serve ${partitionName({ topic, partition })}`);
}

/** Throws the partition's refusal, if that is its answer. */
export function offsetIn(answers: OffsetAnswers, name: string): bigint {
  const answer = answers.get(name) ?? refusal(ErrorCode.UNKNOWN_SERVER_ERROR, `answer for ${name}`);
  if (answer instanceof KafkaError) throw answer;
  return answer;
}

export async function askOffsets(
  client: KafkaClient,
  leader: BrokerAddress,
  partitions: readonly TopicPartition[],
  end: LogPlace,
  isolation: Isolation,
): Promise<OffsetAnswers> {
  const answers: OffsetAnswers = new Map();
  if (partitions.length === 0) return answers;
  const topics = [...groupByTopic(partitions)].map(([topic, members]) => ({
    topic,
    partitions: members.map(({ partition }) => ({
      partition,
      timestamp: typeof end === 'number' ? end : TIMESTAMPS[end],
    })),
  }));
  const isolationLevel = isolation === 'read_committed' ? 1 : 0;
  const { responses } = await client.shared.to(leader).call('ListOffsets', { isolationLevel, topics });
  for (const { topic, partitions: listed } of responses) {
    for (const { partition, errorCode, offset } of listed) {
      const name = partitionName({ topic, partition });
      const isMissing = BigInt(offset) < 0n && typeof end !== 'number';
      const code = errorCode === ErrorCode.NONE && isMissing ? ErrorCode.OFFSET_NOT_AVAILABLE : errorCode;
      answers.set(name, code === ErrorCode.NONE ? BigInt(offset) : refusal(code, `list the offsets of ${name}`));
    }
  }
  return answers;
}

interface EpochQuestion extends TopicPartition {
  readonly currentLeaderEpoch: number;
  readonly leaderEpoch: number;
}

/**
 * Where each partition's given epoch ends in the leader's log (KIP-320), or -1 if the leader knows only older epochs.
 * Null if the broker cannot tell.
 */
export async function askEpochEnds(
  client: KafkaClient,
  leader: BrokerAddress,
  questions: readonly EpochQuestion[],
): Promise<OffsetAnswers | null> {
  if (questions.length === 0) return null;
  const request: VersionedRequest<{ answers: OffsetAnswers }> = {
    apiKey: OFFSET_FOR_LEADER_EPOCH,
    minVersion: EPOCH_VERSION,
    maxVersion: EPOCH_VERSION,
    encode() {
      const consumerReplica = -1;
      const writer = new WireWriter().int32(consumerReplica);
      const write = (one: EpochQuestion): unknown =>
        writer.int32(one.partition).int32(one.currentLeaderEpoch).int32(one.leaderEpoch);
      return writer.groups(groupByTopic(questions), write).finish();
    },
    decode(payload) {
      const reader = new WireReader(payload);
      const throttleMs = reader.int32();
      const answers = reader.groups((topic): [string, bigint | KafkaError] => {
        const [code, partition, _epoch, end] = [reader.int16(), reader.int32(), reader.int32(), reader.int64()];
        const name = partitionName({ topic, partition });
        return [name, code === ErrorCode.NONE ? end : refusal(code, `check the position in ${name}`)];
      });
      return { throttleMs, answers: new Map(answers) };
    },
  };
  try {
    return (await client.shared.to(leader).send(request)).answers;
  } catch (error) {
    if (error instanceof UnsendableError) return null;
    throw error;
  }
}

/**
 * Makes one attempt, and puts each offset into `offsets` as soon as its leader answers. Once all have answered, it
 * throws if some partition has no offset.
 */
export async function collectOffsets(
  client: KafkaClient,
  partitions: readonly TopicPartition[],
  { end, isolation, offsets }: { end: LogPlace; isolation: Isolation; offsets: Map<string, bigint> },
  signal: AbortSignal,
): Promise<void> {
  if (partitions.length === 0) return;
  const metadata = await client.metadata([...groupByTopic(partitions).keys()], false, signal);
  const failures: unknown[] = [];
  const byLeader = new Map<BrokerAddress, TopicPartition[]>();
  for (const one of partitions) {
    const route = routeOf(metadata, one);
    if (route instanceof KafkaError) failures.push(route);
    else if (!byLeader.get(route.leader)?.push(one)) byLeader.set(route.leader, [one]);
  }
  const ask = async (leader: BrokerAddress, share: TopicPartition[]): Promise<void> => {
    const answers = await askOffsets(client, leader, share, end, isolation);
    for (const [name, answer] of answers) if (typeof answer === 'bigint') offsets.set(name, answer);
    for (const one of share) offsetIn(answers, partitionName(one));
  };
  await Promise.all([...byLeader].map(([leader, share]) => ask(leader, share).catch((error) => failures.push(error))));
  if (failures.length > 0) throw failures[0];
}

/**
 * Returns offsets by partition name, and waits out an outage. Under `read_committed`, the latest offset is where the
 * first open transaction begins.
 */
export async function listOffsets(
  client: KafkaClient,
  partitions: readonly TopicPartition[],
  end: LogPlace,
  signal: AbortSignal,
  isolation: Isolation = 'read_uncommitted',
): Promise<Map<string, bigint>> {
  const offsets = new Map<string, bigint>();
  const unanswered = (): TopicPartition[] => partitions.filter((one) => !offsets.has(partitionName(one)));
  await client.retrying(() => collectOffsets(client, unanswered(), { end, isolation, offsets }, signal), signal);
  return offsets;
}
