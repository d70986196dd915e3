import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { test } from 'node:test';
import { createServer as createTlsServer } from 'node:tls';
import { Admin, listOffsets, TransactionSession } from '#src/kafka/index.js';
import { PartitionQueue } from '#src/kafka/producer/partition-queue.js';
import { KafkaJsTransport } from '#src/kafka/transport/kafkajs.js';
import { eventually, kafkaBootstrap, recordingLog, uniqueName } from '../support/servers.js';
import { createTopic, readTopic } from '../support/topics.js';
import { ApiKey, listen, mockBroker, writeMetadata } from './mock-broker.js';
import { deadline, deleteTopic, newClient, newProducer, numbers, setQuota } from './support.js';

const valuesIn = async (topic) => (await readTopic(topic)).map(({ value }) => value);

async function newTopic(options) {
  const topic = uniqueName('protocol');
  await createTopic(topic, options);
  return topic;
}

for (const acks of ['0', 'all']) {
  test(`with acks=${acks}, a topic that was deleted is looked up again`, async (t) => {
    const topic = await newTopic();
    const { send, flush } = newProducer(t, { acks, 'enable.idempotence': 'false' });
    send(topic, null, 'before');
    await flush();
    await deleteTopic(newClient(t), topic);
    send(topic, null, 'after');
    await flush();
    assert.deepEqual(await valuesIn(topic), ['after']);
  });
}

test('an idempotent producer goes on in a topic that was created again', async (t) => {
  const topic = await newTopic();
  const { send, flush } = newProducer(t, { 'batch.size': '200' });
  for (const number of numbers(200)) send(topic, null, number);
  await flush();
  await deleteTopic(newClient(t), topic);
  await createTopic(topic);
  for (const number of numbers(200)) send(topic, null, number);
  await flush();
  assert.deepEqual(await valuesIn(topic), numbers(200));
});

test('a topic that comes back with fewer partitions fails the producer, which could never reach the others', async (t) => {
  const topic = await newTopic({ partitions: 3 });
  const { send, flush } = newProducer(t);
  send(topic, null, 'before', { partition: 2 });
  await flush();
  await deleteTopic(newClient(t), topic);
  await createTopic(topic);
  send(topic, null, 'after', { partition: 2 });
  await assert.rejects(flush(), /had 3 partitions, and now has 1/);
});

test('partitions that are added are found after metadata.max.age.ms', async (t) => {
  const topic = await newTopic();
  const { send, flush } = newProducer(t, { 'metadata.max.age.ms': '0' });
  send(topic, 'key', 'before');
  await flush();
  const topicPartitions = [{ topic, count: 2 }];
  await newClient(t).callAny('CreatePartitions', { topicPartitions, timeout: 30_000 }, deadline());
  await eventually(async () => {
    for (const number of numbers(10)) send(topic, number, number);
    await flush();
    assert.ok((await readTopic(topic)).some(({ partition }) => partition === 1));
  });
});

test('sequence numbers wrap around as the broker expects', async (t) => {
  const topic = await newTopic();
  const { markSent } = PartitionQueue.prototype;
  const sent = t.mock.method(PartitionQueue.prototype, 'markSent');
  sent.mock.mockImplementationOnce(function (batch) {
    this.nextSequence = 2 ** 31 - 100;
    return markSent.call(this, batch);
  });
  const { send, flush } = newProducer(t, { 'batch.size': '300' });
  for (const number of numbers(300)) send(topic, null, number);
  await flush();
  assert.ok(sent.mock.calls.at(-1).result < 200 && sent.mock.calls[0].result > 2 ** 30);
  assert.deepEqual(await valuesIn(topic), numbers(300));
});

test('a leader that has a new address is found', async (t) => {
  const topic = await newTopic();
  const gone = await listen(t, (socket) => socket.destroy());
  let asked = 0;
  const bootstrap = await mockBroker(t, {
    [ApiKey.METADATA]: (reply) => writeMetadata(reply, [asked++ === 0 ? gone : kafkaBootstrap()], topic),
  });
  const { send, flush } = newProducer(t, { 'bootstrap.servers': bootstrap, 'enable.idempotence': 'false' });
  send(topic, null, 'moved');
  await flush();
  assert.deepEqual(await valuesIn(topic), ['moved']);
});

async function newTransactional(t) {
  const client = newClient(t);
  const session = new TransactionSession(client, uniqueName('id'), 60_000);
  await session.init(deadline());
  return { session, ...newProducer(t, {}, { client, transactions: session }) };
}

test('a transaction looks up a topic that was deleted', async (t) => {
  const topic = await newTopic();
  const { session, send, flush } = await newTransactional(t);
  send(topic, null, 'before');
  await flush();
  await session.end(true, deadline());
  await deleteTopic(newClient(t), topic);
  send(topic, null, 'after');
  await flush();
  await session.end(true, deadline());
  assert.deepEqual(await valuesIn(topic), ['after']);
});

test('for a reader of committed records, a partition ends where an open transaction begins', async (t) => {
  const topic = await newTopic();
  const { session, send, flush } = await newTransactional(t);
  send(topic, null, 'pending');
  await flush();
  const endFor = async (isolation) =>
    (await listOffsets(newClient(t), [{ topic, partition: 0 }], 'latest', deadline(), isolation)).get(`${topic}-0`);
  assert.deepEqual([await endFor('read_committed'), await endFor('read_uncommitted')], [0n, 1n]);
  await session.end(false, deadline());
});

test('a compacted topic refuses a record without a key for good', async (t) => {
  const { send, flush } = newProducer(t);
  send(await newTopic({ configs: { 'cleanup.policy': 'compact' } }), null, 'x');
  await assert.rejects(flush(), /INVALID_RECORD.*no key/);
});

test('the time for which a quota holds a producer back is no timeout', async (t) => {
  const [topic, clientId, admin] = [await newTopic(), uniqueName('throttled'), newClient(t)];
  const config = { 'client.id': clientId, 'request.timeout.ms': '3000', 'enable.idempotence': 'false' };
  const log = recordingLog();
  await setQuota(admin, clientId, 'producer_byte_rate', 10_000);
  try {
    const { send, flush } = newProducer(t, config, { client: newClient(t, config, log) });
    // A broker averages over ten seconds, so this is about five seconds too much.
    send(topic, null, 'x'.repeat(150_000));
    await flush();
    send(topic, null, 'held back');
    await flush();
  } finally {
    await setQuota(admin, clientId, 'producer_byte_rate', null);
  }
  assert.doesNotMatch(log.messages().join(), /no answer/);
  assert.equal((await valuesIn(topic)).length, 2);
});

test('a broker that lacks a version that is needed is named, and not tried for ever', async (t) => {
  const answers = { [ApiKey.METADATA]: (reply, self) => writeMetadata(reply, [self], 'old') };
  const old = await mockBroker(t, answers, { [ApiKey.PRODUCE]: 2, [ApiKey.METADATA]: 6 });
  const { send, flush } = newProducer(t, { 'bootstrap.servers': old, 'enable.idempotence': 'false' });
  send('old', null, 'x');
  await assert.rejects(flush(), /does not take version 3 of Produce/);

  const controller = newClient(t, { 'bootstrap.servers': await mockBroker(t, {}, {}) });
  await assert.rejects(new Admin(controller).partitionCount('any', deadline()), /does not take .*Metadata/);
});

test('a name too long for the protocol fails its own request, and no other', async (t) => {
  const admin = new Admin(newClient(t));
  const [tooLong, other] = [admin.partitionCount('x'.repeat(40_000), deadline()), admin.clusterId(deadline())];
  await assert.rejects(tooLong, /Metadata request cannot be encoded/);
  assert.match(await other, /./);
});

for (const greeting of ['fffd18ff', '00000000', '000000020000']) {
  test(`a server that is no broker and greets with ${greeting} is reported`, async (t) => {
    const address = await listen(t, (socket) => socket.write(Buffer.from(greeting, 'hex')));
    const admin = new Admin(newClient(t, { 'bootstrap.servers': address }));
    await assert.rejects(admin.clusterId(deadline()), /did not answer as a Kafka broker/);
  });
}

const PSK = { psk: Buffer.alloc(16, 1), identity: 'test' };
const PSK_TLS = { ciphers: 'PSK+HIGH', maxVersion: 'TLSv1.2' };

for (const isSecure of [false, true]) {
  test(`giving a request up resets its ${isSecure ? 'TLS' : 'plain'} connection, so that it cannot arrive later`, async (t) => {
    const server = isSecure ? createTlsServer({ ...PSK_TLS, pskCallback: () => PSK.psk }) : createServer();
    await once(server.listen(0, '127.0.0.1'), 'listening');
    t.after(() => server.close());
    const accepted = once(server, isSecure ? 'secureConnection' : 'connection');
    const address = { host: '127.0.0.1', port: server.address().port };
    const transport = new KafkaJsTransport({ ...address, clientId: 'test', connectionTimeout: 60_000, onClose() {} });
    await transport.connect(isSecure ? { ...PSK_TLS, pskCallback: () => PSK, checkServerIdentity() {} } : null);
    const reply = transport.call('ApiVersions', undefined, new Map());
    const [socket] = await accepted;
    await once(socket, 'data');
    transport.destroy(new Error('given up'));
    await Promise.all([assert.rejects(reply, /given up/), assert.rejects(once(socket, 'end'), { code: 'ECONNRESET' })]);
  });
}
