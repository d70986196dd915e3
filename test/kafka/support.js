import assert from 'node:assert/strict';
import { Admin, GroupConsumer, KafkaClient, NO_HEADERS, Producer } from '#src/kafka/index.js';
import { WireWriter } from '#src/kafka/protocol/wire.js';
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

const ALTER_CLIENT_QUOTAS = 49;

/** Null removes the quota. */
export async function setQuota(client, clientId, key, rate) {
  const value = Buffer.alloc(9);
  value.writeDoubleBE(rate ?? 0);
  value[8] = rate === null ? 1 : 0;
  const head = new WireWriter().int32(1).int32(1).string('client-id').string(clientId).int32(1).string(key);
  const body = [...head.finish(), value, Buffer.of(0)];
  const { controller } = await client.metadata([], false, deadline());
  await client.shared.to(controller).sendRaw({ apiKey: ALTER_CLIENT_QUOTAS, apiVersion: 0, body });
}

/**
 * Runs a member of a group until `stop` or the end of the test. It gathers values, and commits after each reply. While
 * `held` is a promise, it takes no reply, as a paused sink does.
 */
export function newMember(t, topics, config, log = silentLog) {
  const [stopped, gaveUp] = [new AbortController(), new AbortController()];
  const client = new KafkaClient({ 'bootstrap.servers': kafkaBootstrap(), ...config }, log);
  const consumer = new GroupConsumer(client, { 'heartbeat.interval.ms': '100', ...config }, topics);
  const member = { consumer, values: [], assignment: null, start: null, held: null, onBatch() {} };
  const consume = async (assignment) => {
    member.assignment = assignment;
    member.start = await assignment.startPositions();
    await assignment.read(member.start, async (batches) => {
      await member.held;
      const positions = new Map();
      for (const batch of batches) {
        member.values.push(...batch.records.map(({ value }) => String(value)));
        positions.set(`${batch.next.topic}-${batch.next.partition}`, { ...batch.next, tag: 'a tag & more' });
        member.onBatch(batch);
      }
      await assignment.commit([...positions.values()], gaveUp.signal).catch(() => {});
    });
  };
  member.running = consumer.run(consume, stopped.signal);
  member.running.catch(() => {});
  member.stop = async () => {
    stopped.abort();
    // A last commit cannot end if the test has already closed its proxy.
    const timer = setTimeout(() => gaveUp.abort(), 5000);
    await member.running.catch(() => {});
    clearTimeout(timer);
    await client.close();
  };
  t.after(member.stop);
  return member;
}

export async function addPartitions(client, topic, count) {
  await client.callAny('CreatePartitions', { topicPartitions: [{ topic, count }], timeout: 30_000 }, deadline());
  await eventually(async () => assert.equal(await new Admin(client).partitionCount(topic, deadline()), count));
}

/** Writes `<prefix>0`, `<prefix>1` and so on to one partition, each in a batch of its own, and returns them. */
export async function fill(t, topic, prefix, count, { partition = 0, ...config } = {}) {
  const { send, flush } = newProducer(t, { 'batch.size': '0', ...config });
  const values = numbers(count).map((number) => prefix + number);
  for (const value of values) send(topic, null, value, { partition });
  await flush();
  return values;
}
