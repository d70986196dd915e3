import assert from 'node:assert/strict';
import { Admin, KafkaClient, NO_HEADERS, Producer, TopicReader } from '#src/kafka/index.js';
import { eventually, kafkaBootstrap, silentLog } from './servers.js';

const TIMEOUT_MS = 60_000;

async function withClient(bootstrap, work) {
  const client = new KafkaClient({ 'bootstrap.servers': bootstrap }, silentLog);
  try {
    return await work(client, AbortSignal.timeout(TIMEOUT_MS));
  } finally {
    await client.close();
  }
}

/** Every committed record of a topic, with key, value and headers as text. A topic that does not exist has none. */
export function readTopic(topic, bootstrap = kafkaBootstrap()) {
  return withClient(bootstrap, async (client, signal) => {
    if ((await new Admin(client).partitionCount(topic, signal)) === null) return [];
    const records = [];
    const text = (bytes) => (bytes === null ? null : Buffer.from(bytes).toString());
    const reader = new TopicReader(client, {
      topic,
      isolation: 'read_committed',
      onRecords: (batch) => {
        for (const { partition, offset, key, value, headers } of batch) {
          const headerPairs = headers.map((header) => [header.key, text(header.value)]);
          records.push({ partition, offset, key: text(key), value: text(value), headers: headerPairs });
        }
      },
    });
    try {
      await reader.start(signal);
      await reader.readToEnd(signal);
    } finally {
      await reader.stop();
    }
    return records;
  });
}

/** Waits until the topic has at least `count` records, and returns all that it has. */
export function awaitRecords(topic, count, bootstrap = kafkaBootstrap()) {
  return eventually(
    async () => {
      const records = await readTopic(topic, bootstrap);
      assert.ok(records.length >= count, `${topic} has ${records.length} of ${count} records`);
      return records;
    },
    { intervalMs: 200 },
  );
}

/** Writes `[key, value]` pairs of text. */
export function writeTopic(topic, pairs, bootstrap = kafkaBootstrap()) {
  return withClient(bootstrap, async (client, signal) => {
    const producer = new Producer(client, {}, { log: silentLog });
    const bytes = (text) => (text === null ? null : Buffer.from(text));
    for (const [key, value] of pairs) producer.append(topic, null, Date.now(), bytes(key), bytes(value), NO_HEADERS);
    await producer.flush(signal).finally(() => producer.close());
  });
}

export function createTopic(name, { partitions = 1, configs = {}, bootstrap = kafkaBootstrap() } = {}) {
  return withClient(bootstrap, (client, signal) =>
    new Admin(client).createTopic({ name, partitions, replicationFactor: 1, configs }, signal),
  );
}

export function describeTopic(name, bootstrap = kafkaBootstrap()) {
  return withClient(bootstrap, async (client, signal) => {
    const admin = new Admin(client);
    return { partitions: await admin.partitionCount(name, signal), config: await admin.topicConfig(name, signal) };
  });
}
