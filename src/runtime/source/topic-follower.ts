import { type FollowedRecord, type FollowOptions, type Logger, messageOf } from '../../api/index.js';
import { GroupOffsets, KafkaClient, TopicReader } from '../../kafka/index.js';
import { Backoff } from '../../support/backoff.js';

const RETRY_DELAY_MS = 2000;

/** Reads a topic for a plugin, such as one of signals, until the plugin closes it or its task ends. */
export function followTopic(
  { topic, clientConfig, groupId, fromOffset }: FollowOptions,
  onRecord: (record: FollowedRecord) => void,
  log: Logger,
  taskEnded: AbortSignal,
): { close(): Promise<void> } {
  const client = new KafkaClient(clientConfig, log);
  const group = new GroupOffsets(client, groupId);
  const closed = new AbortController();
  const { signal } = closed;
  let next = fromOffset;

  const follow = async (): Promise<void> => {
    next ??= (await group.read(signal)).find((one) => one.topic === topic && one.partition === 0)?.offset ?? 0n;
    const reader = new TopicReader(client, {
      topic,
      isolation: 'read_committed',
      startAt: new Map([[0, next]]),
      onRecords: (records) => {
        for (const record of records.filter(({ partition }) => partition === 0)) {
          next = record.offset + 1n;
          onRecord(record);
        }
      },
    });
    try {
      await reader.start(signal);
      await reader.untilFailure(signal);
    } finally {
      await reader.stop();
    }
  };
  const following = (async (): Promise<void> => {
    const backoff = new Backoff(RETRY_DELAY_MS, RETRY_DELAY_MS);
    while (!signal.aborted) {
      await follow().catch((error: unknown) => {
        if (!signal.aborted) log.warn(`Cannot read the topic ${topic}: ${messageOf(error)}`);
      });
      await backoff.wait(signal).catch(() => {});
    }
  })();
  const close = async (): Promise<void> => {
    taskEnded.removeEventListener('abort', close);
    closed.abort();
    await Promise.all([following, client.close()]);
  };
  if (taskEnded.aborted) void close();
  else taskEnded.addEventListener('abort', close);
  return { close };
}
