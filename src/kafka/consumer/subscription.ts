import { isDeepStrictEqual } from 'node:util';
import { sleep } from '../../api/index.js';
import type { KafkaClient } from '../client/client.js';
import { ErrorCode, throwIfRefused } from '../protocol/errors.js';

const CHECK_INTERVAL_MS = 30_000;
/** A sink is often created just before its topics are. */
const EAGER_CHECK_INTERVAL_MS = 1000;
const EAGER_CHECKS = 60;
const MIN_INTERVAL_MS = 100;

export type TopicSelection = readonly string[] | RegExp;
export type PartitionCounts = ReadonlyMap<string, number>;

/** `metadata.max.age.ms` may shorten the usual interval. */
export function checkIntervalMs(client: KafkaClient, usualMs: number): number {
  return Math.min(usualMs, Math.max(client.settings['metadata.max.age.ms'], MIN_INTERVAL_MS));
}

/** The topics that exist, in the order of their names. Looking does not create any. */
export function partitionCounts(
  client: KafkaClient,
  topics: TopicSelection,
  signal: AbortSignal,
): Promise<PartitionCounts> {
  return client.retrying(async () => {
    const metadata = await client.metadata(topics instanceof RegExp ? null : topics, false, signal);
    const wanted = [...metadata.topics].filter(([name, { isInternal }]) =>
      topics instanceof RegExp ? !isInternal && topics.test(name) : topics.includes(name),
    );
    const counts = wanted.flatMap(([name, { errorCode, leaders }]): [string, number][] => {
      if (errorCode === ErrorCode.UNKNOWN_TOPIC_OR_PARTITION) return [];
      throwIfRefused(errorCode, `describe the topic ${name}`);
      return [[name, leaders.length]];
    });
    return new Map(counts.sort(([a], [b]) => (a < b ? -1 : 1)));
  }, signal);
}

/** Resolves when a topic has come or gone, or has more partitions. */
export async function untilTopicsChange(
  client: KafkaClient,
  topics: TopicSelection,
  known: PartitionCounts,
  signal: AbortSignal,
): Promise<void> {
  for (let checks = 0; ; checks++) {
    const intervalMs = checks < EAGER_CHECKS ? EAGER_CHECK_INTERVAL_MS : CHECK_INTERVAL_MS;
    await sleep(checkIntervalMs(client, intervalMs), signal);
    if (!isDeepStrictEqual(await partitionCounts(client, topics, signal), known)) return;
  }
}
