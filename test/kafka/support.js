import assert from 'node:assert/strict';
import { Admin, KafkaClient, NO_HEADERS, Producer } from '#src/kafka/index.js';
import { eventually, kafkaBootstrap, silentLog } from '../support/servers.js';

export const deadline = () => AbortSignal.timeout(120_000);

/** A client that is closed after the test. */
export function newClient(t, config = {}, log = silentLog) {
  const client = new KafkaClient({ 'bootstrap.servers': kafkaBootstrap(), ...config }, log);
  t.after(() => client.close());
  return client;
}

/** A producer of text. `send` takes the topic, the key and the value. */
export function newProducer(t, config = {}, { client = newClient(t, config), ...options } = {}) {
  const producer = new Producer(client, config, { log: silentLog, ...options });
  t.after(() => producer.close());
  const bytes = (text) => (text === null ? null : Buffer.from(text));
  const send = (topic, key, value, { partition = null, timestamp = Date.now(), headers = NO_HEADERS } = {}) =>
    producer.append(topic, partition, timestamp, bytes(key), bytes(value), headers);
  return { producer, send, flush: () => producer.flush(deadline()) };
}

export const numbers = (count) => Array.from({ length: count }, (_, index) => String(index));

/** Deletes a topic, and waits until it is gone. */
export async function deleteTopic(client, topic) {
  await client.callAny('DeleteTopics', { topics: [topic], timeout: 30_000 }, deadline());
  await eventually(async () => assert.equal(await new Admin(client).partitionCount(topic, deadline()), null));
}
