import { isDeepStrictEqual } from 'node:util';
import { sleep } from '../../api/index.js';
import type { KafkaClient } from '../client/client.js';
import { checkIntervalMs } from '../client/settings.js';
import { ErrorCode, isOutage, refusal } from '../protocol/errors.js';

const CHECK_INTERVAL_MS = 30_000;
/** A sink is often created just before its topics are. */
const EAGER_CHECK_INTERVAL_MS = 1000;
const EAGER_CHECKS = 60;

export type TopicSelection = readonly string[] | RegExp;

export interface TopicShape {
  readonly partitions: number;
  readonly topicId: string | undefined;
}

export type TopicShapes = ReadonlyMap<string, TopicShape>;

/**
 * The topics that exist, in the order of their names. Looking does not create any. A topic that Kafka cannot describe
 * just now counts as it is in `known`, so that it holds up no other.
 */
export async function describeTopics(
  client: KafkaClient,
  topics: TopicSelection,
  known: TopicShapes,
  signal: AbortSignal,
): Promise<TopicShapes> {
  const names = topics instanceof RegExp ? null : topics;
  const metadata = await client.retrying(() => client.metadata(names, false, signal), signal);
  const wanted = [...metadata.topics].filter(
    ([name, { isInternal }]) => !(topics instanceof RegExp) || (!isInternal && topics.test(name)),
  );
  const shapes = wanted.flatMap(([name, { errorCode, leaders, topicId }]): [string, TopicShape][] => {
    if (errorCode === ErrorCode.NONE) return [[name, { partitions: leaders.length, topicId }]];
    if (errorCode === ErrorCode.UNKNOWN_TOPIC_OR_PARTITION) return [];
    const error = refusal(errorCode, `describe the topic ${name}`);
    if (!isOutage(error)) throw error;
    const shape = known.get(name);
    return shape ? [[name, shape]] : [];
  });
  return new Map(shapes.sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Resolves when a topic has come, gone or been made again, or has more partitions. */
export async function untilTopicsChange(
  client: KafkaClient,
  topics: TopicSelection,
  known: TopicShapes,
  signal: AbortSignal,
): Promise<void> {
  for (let checks = 0; ; checks++) {
    const intervalMs = checks < EAGER_CHECKS ? EAGER_CHECK_INTERVAL_MS : CHECK_INTERVAL_MS;
    await sleep(checkIntervalMs(client.settings, intervalMs), signal);
    if (!isDeepStrictEqual(await describeTopics(client, topics, known, signal), known)) return;
  }
}
