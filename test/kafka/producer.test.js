import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as delay } from 'node:timers/promises';
import { DataError } from 'penstock/api';
import { Admin, KafkaError, NO_HEADERS, TopicReader, TransactionSession } from '#src/kafka/index.js';
import { BatchBuilder } from '#src/kafka/records/batch-builder.js';
import { kafkaBootstrap, uniqueName } from '../support/servers.js';
import { startProxy } from '../support/tcp-proxy.js';
import { createTopic, readTopic } from '../support/topics.js';
import { deadline, newClient, newProducer, numbers } from './support.js';

const valuesIn = async (topic) => (await readTopic(topic)).map(({ value }) => value);

async function newTopic(options) {
  const topic = uniqueName('producer');
  await createTopic(topic, options);
  return topic;
}

for (const config of [{}, { 'enable.idempotence': 'false' }, { acks: '1' }, { acks: '0' }, { 'linger.ms': '600000' }]) {
  test(`records reach a new topic in order with ${JSON.stringify(config)}`, async (t) => {
    const topic = uniqueName('producer');
    const { send, flush } = newProducer(t, { 'batch.size': '2000', ...config });
    for (const number of numbers(3000)) send(topic, null, number);
    await flush();
    assert.deepEqual(await valuesIn(topic), numbers(3000));
  });
}

test('records without a key spread over the partitions, and a named partition is obeyed', async (t) => {
  const topic = await newTopic({ partitions: 3 });
  const { send, flush } = newProducer(t, { 'batch.size': '500' });
  for (const number of numbers(600)) send(topic, null, number);
  send(topic, 'key', 'placed', { partition: 2 });
  await flush();
  const records = await readTopic(topic);
  for (const partition of [0, 1, 2]) assert.ok(records.filter((one) => one.partition === partition).length > 100);
  assert.equal(records.find(({ value }) => value === 'placed').partition, 2);

  send(topic, null, 'nowhere', { partition: 3 });
  await assert.rejects(flush(), /names partition 3 of the topic \S+, which has 3/);
});

test('the round-robin partitioner ignores keys', async (t) => {
  const topic = await newTopic({ partitions: 3 });
  const { send, flush } = newProducer(t, {
    'partitioner.class': 'org.apache.kafka.clients.producer.RoundRobinPartitioner',
  });
  for (const number of numbers(30)) send(topic, 'same', number);
  await flush();
  const records = await readTopic(topic);
  assert.deepEqual(
    [0, 1, 2].map((partition) => records.filter((one) => one.partition === partition).length),
    [10, 10, 10],
  );
});

test('a batch that the topic finds too large is split, and keeps its order', async (t) => {
  const topic = await newTopic({ configs: { 'max.message.bytes': '3000' } });
  const { send, flush } = newProducer(t, { 'batch.size': '20000' });
  for (const number of numbers(8000)) send(topic, null, number);
  await flush();
  assert.deepEqual(await valuesIn(topic), numbers(8000));
});

test('only a busy partition gets larger batches, and only if batch.size is not set', async (t) => {
  let now = performance.now();
  t.mock.method(performance, 'now', () => now);
  const encode = t.mock.method(BatchBuilder.prototype, 'encode');
  async function largestBatchKb({ send, flush }, topic, megabytes) {
    encode.mock.resetCalls();
    for (let count = 0; count < 100 * megabytes; count++) send(topic, null, 'x'.repeat(10_000));
    await flush();
    return Math.ceil(Math.max(...encode.mock.calls.map((call) => call.this.size)) / 2 ** 16) * 64;
  }
  const [busy, quiet] = [await newTopic(), await newTopic()];
  const [usual, set] = [newProducer(t), newProducer(t, { 'batch.size': '131072' })];
  assert.equal(await largestBatchKb(usual, busy, 18), 128);
  assert.equal(await largestBatchKb(usual, busy, 1), 512);
  assert.equal(await largestBatchKb(usual, quiet, 1), 128);
  await largestBatchKb(set, busy, 18);
  assert.equal(await largestBatchKb(set, busy, 1), 128);
  now += 2000;
  assert.equal(await largestBatchKb(usual, busy, 1), 128);
});

test('a record that the broker refuses stops everything after it', async (t) => {
  const topic = await newTopic({ configs: { 'max.message.bytes': '3000' } });
  const { send, flush } = newProducer(t, { 'batch.size': '200' });
  for (const value of [...numbers(100), 'x'.repeat(4000), ...numbers(100)]) send(topic, null, value);
  await assert.rejects(flush(), /MESSAGE_TOO_LARGE.*max\.message\.bytes/);
  assert.throws(() => send(topic, null, 'later'), KafkaError);
  assert.deepEqual(await valuesIn(topic), numbers(100));
});

test('a record over max.request.size is refused alone', async (t) => {
  const topic = await newTopic();
  const { send, flush } = newProducer(t, { 'max.request.size': '1000' });
  assert.throws(() => send(topic, null, 'x'.repeat(1000)), DataError);
  assert.throws(() => send(topic, null, 'x', { timestamp: -5 }), DataError);
  send(topic, null, 'small');
  await flush();
  assert.deepEqual(await valuesIn(topic), ['small']);
});

test('an illegal topic name fails with the rule for names', async (t) => {
  const { send, flush } = newProducer(t);
  send('no spaces', null, 'x');
  await assert.rejects(flush(), /INVALID_TOPIC.*letters, digits/);
});

test('without a broker the producer fills up, waits can be cancelled, and nothing is lost', async (t) => {
  const topic = await newTopic();
  const proxy = await startProxy(t, kafkaBootstrap());
  proxy.refuse();
  const { producer, send, flush } = newProducer(t, { 'bootstrap.servers': proxy.address, 'buffer.memory': '50000' });
  let count = 0;
  while (!producer.full) send(topic, null, String(count++));
  assert.ok(count < 50_000 / 30);
  await assert.rejects(producer.room(AbortSignal.timeout(50)), { name: 'TimeoutError' });
  proxy.heal();
  await flush();
  assert.equal(producer.full, false);
  assert.deepEqual(await valuesIn(topic), numbers(count));
});

test('delivery.timeout.ms ends the wait for a broker', async (t) => {
  const proxy = await startProxy(t, kafkaBootstrap());
  proxy.refuse();
  const { send, flush } = newProducer(t, { 'bootstrap.servers': proxy.address, 'delivery.timeout.ms': '100' });
  send('unreached', null, 'x');
  await assert.rejects(flush(), new RegExp(proxy.address));
  await assert.rejects(flush(), { code: 'KAFKA_DELIVERY_TIMEOUT', policy: 'manual' });
});

async function newTransactional(t, id) {
  const client = newClient(t);
  const session = new TransactionSession(client, id, 60_000);
  await session.init(deadline());
  const { send, flush } = newProducer(t, {}, { client, transactions: session });
  const end = async (commit) => {
    await flush();
    await session.end(commit, deadline());
  };
  return { send, flush, end };
}

test('only committed records are read, also among interleaved transactions and keys that look like markers', async (t) => {
  const topic = await newTopic();
  const [a, b] = await Promise.all([newTransactional(t, uniqueName('a')), newTransactional(t, uniqueName('b'))]);
  const expected = [];
  for (let round = 0; round < 6; round++) {
    const commits = new Map([
      [a, round % 2 === 0],
      [b, round % 3 === 0],
    ]);
    for (const [index, writer] of [a, b, a, b].entries()) {
      writer.send(topic, '\0\0\0\0', `${round}.${index}`);
      await writer.flush();
      if (commits.get(writer)) expected.push(`${round}.${index}`);
    }
    for (const [writer, commit] of commits) await writer.end(commit);
  }
  assert.deepEqual(await valuesIn(topic), expected);
});

test('taking over a transactional id aborts its open transaction, and fences its holder', async (t) => {
  const [topic, id] = [await newTopic(), uniqueName('id')];
  const zombie = await newTransactional(t, id);
  zombie.send(topic, null, 'half done');
  await zombie.flush();
  const heir = await newTransactional(t, id);
  heir.send(topic, null, 'kept');
  await heir.end(true);
  await assert.rejects(zombie.end(true), (error) => error.fenced);
  assert.deepEqual(await valuesIn(topic), ['kept']);
});

test('reading to the end waits for an open transaction', async (t) => {
  const topic = await newTopic();
  const writer = await newTransactional(t, uniqueName('id'));
  writer.send(topic, null, 'pending');
  await writer.flush();
  const seen = [];
  const onRecords = (records) => seen.push(...records.map(({ value }) => String(value)));
  const reader = new TopicReader(newClient(t), { topic, isolation: 'read_committed', onRecords });
  t.after(() => reader.stop());
  await reader.start(deadline());
  await assert.rejects(reader.readToEnd(AbortSignal.timeout(300)), { name: 'TimeoutError' });
  assert.deepEqual(seen, []);
  await writer.end(true);
  await reader.readToEnd(deadline());
  assert.deepEqual(seen, ['pending']);
});

test("admin requests use the broker's defaults, and pass on its reasons", async (t) => {
  const admin = new Admin(newClient(t));
  const topic = {
    name: uniqueName('admin'),
    partitions: -1,
    replicationFactor: -1,
    configs: { 'retention.ms': '12345' },
  };
  assert.equal(await admin.partitionCount(topic.name, deadline()), null);
  assert.equal(await admin.topicConfig(topic.name, deadline()), null);
  await assert.rejects(admin.createTopic({ ...topic, replicationFactor: 9 }, deadline()), /replication factor/i);
  assert.deepEqual(
    [await admin.createTopic(topic, deadline()), await admin.createTopic(topic, deadline())],
    [true, false],
  );
  assert.equal(await admin.partitionCount(topic.name, deadline()), 1);
  assert.equal((await admin.topicConfig(topic.name, deadline()))['retention.ms'], '12345');
  assert.equal((await admin.brokerConfig(deadline()))['log.cleanup.policy'], 'delete');
});

test('an idle connection runs no timer', async (t) => {
  await new Admin(newClient(t)).clusterId(deadline());
  const timers = t.mock.method(globalThis, 'setTimeout');
  await delay(100);
  assert.equal(timers.mock.callCount(), 0);
});

test('receipts give the place of each record, through the wait for metadata and a split batch', async (t) => {
  const configs = { 'max.message.bytes': '3000', 'message.timestamp.type': 'LogAppendTime' };
  const topic = await newTopic({ partitions: 2, configs });
  const { producer, flush } = newProducer(t, { 'batch.size': '20000' });
  const receipts = numbers(3000).map((number, index) => {
    const receipt = index % 3 === 0 ? undefined : { partition: -1, offset: -1n, timestamp: 5 };
    producer.append(topic, null, 5, Buffer.from(number), Buffer.from(number), NO_HEADERS, receipt);
    return receipt;
  });
  await flush();
  const places = (await readTopic(topic)).filter(({ value }) => receipts[value]);
  assert.equal(places.length, 2000);
  for (const { value, partition, offset } of places) {
    assert.deepEqual([receipts[value].partition, receipts[value].offset], [partition, offset]);
    assert.ok(receipts[value].timestamp > 5);
  }
});

test('topics that come up together are created together, while their records wait', async (t) => {
  const admin = new Admin(newClient(t));
  const names = numbers(23).map((number) => uniqueName(`ensured${number}`));
  const calls = [];
  const ensureTopics = (topics, signal) => {
    calls.push(topics);
    return admin.createTopics(
      topics.map((name) => ({ name, partitions: 2, replicationFactor: 1, configs: {} })),
      signal,
    );
  };
  const { send, flush } = newProducer(t, {}, { ensureTopics });
  for (const value of ['a', 'b']) for (const name of names) send(name, null, value, { partition: 1 });
  await flush();
  send(names[0], null, 'c', { partition: 1 });
  await flush();
  assert.deepEqual(calls, [names.slice(0, 1), names.slice(1)]);
  assert.deepEqual(await admin.missingTopics([...names, 'never-made'], deadline()), ['never-made']);
  assert.deepEqual(await valuesIn(names.at(-1)), ['a', 'b']);
});
