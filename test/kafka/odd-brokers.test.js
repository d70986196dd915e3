import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { Admin, ErrorCode, GroupOffsets, TransactionSession } from '#src/kafka/index.js';
import { FencedWriter } from '#src/storage/fenced-writer.js';
import { TopicLog } from '#src/storage/topic-log.js';
import { eventually, silentLog, uniqueName } from '../support/servers.js';
import { createTopic, readTopic } from '../support/topics.js';
import { brokerProxy, setErrorCode, setFetchErrorCode } from './broker-proxy.js';
import { ApiKey } from './mock-broker.js';
import { deadline, fill, newClient, newMember, newProducer, numbers } from './support.js';

const PLAIN_FETCH = { [ApiKey.FETCH]: 11 };
const CODE_OF_A_LATER_KAFKA = 999;

async function newTopic(options) {
  const topic = uniqueName('odd');
  await createTopic(topic, options);
  return topic;
}

const valuesIn = async (topic) => (await readTopic(topic)).map(({ value }) => value);
const versionsOf = ({ requests }, apiKey) => [
  ...new Set(requests.flatMap((one) => (one.apiKey === apiKey ? one.version : []))),
];

describe('older brokers', { concurrency: true }, () => {
  for (const [produce, fetch, metadata] of [
    [3, 4, 4],
    [7, 6, 5],
    [5, 8, 7],
    [6, 10, 8],
    [7, 11, 9],
    [7, 12, 10],
  ]) {
    test(`with Produce ${produce}, Fetch ${fetch} and Metadata ${metadata} at most are written and read`, async (t) => {
      const topic = await newTopic();
      const lacking = {
        [ApiKey.INIT_PRODUCER_ID]: null,
        [ApiKey.DESCRIBE_CONFIGS]: null,
        [ApiKey.OFFSET_FOR_LEADER_EPOCH]: null,
      };
      const proxy = await brokerProxy(t, {
        newest: { [ApiKey.PRODUCE]: produce, [ApiKey.FETCH]: fetch, [ApiKey.METADATA]: metadata, ...lacking },
      });
      const config = { 'bootstrap.servers': proxy.address };
      const written = await fill(t, topic, 'a', 3, config);
      const member = newMember(t, [topic], { ...config, 'group.id': topic });
      await eventually(() => assert.deepEqual(member.values, written));
      assert.equal(await new Admin(newClient(t, config)).topicConfig(topic, deadline()), null);
      const used = [ApiKey.PRODUCE, ApiKey.FETCH, ApiKey.METADATA].map((apiKey) => versionsOf(proxy, apiKey));
      assert.deepEqual(used, [[produce], [fetch], [metadata]]);
    });
  }
});

describe('an odd error in the first reply to each request', { concurrency: true }, () => {
  for (const code of [ErrorCode.UNKNOWN_SERVER_ERROR, ErrorCode.REQUEST_TIMED_OUT, CODE_OF_A_LATER_KAFKA]) {
    test(`stops no writer and no reader, if it is ${code}`, async (t) => {
      const topic = await newTopic();
      const { METADATA, API_VERSIONS, OFFSET_FOR_LEADER_EPOCH, DESCRIBE_CONFIGS, END_TXN, ...spoiled } = ApiKey;
      const unspoiled = new Set(Object.values(spoiled));
      const { address } = await brokerProxy(t, {
        newest: PLAIN_FETCH,
        onReply: (reply) => unspoiled.delete(reply.apiKey) && setErrorCode(reply, code),
      });
      const config = { 'bootstrap.servers': address };
      const client = newClient(t, config);
      const transactions = new TransactionSession(client, topic, 60_000);
      await transactions.init(deadline());
      const { send, flush } = newProducer(t, {}, { client, transactions });
      for (const number of numbers(3)) send(topic, null, number);
      await flush();
      await transactions.end(true, deadline());
      // The broker has taken the first join, and waits this long for the member that was told otherwise.
      const member = newMember(t, [topic], { ...config, 'group.id': topic, 'session.timeout.ms': '2000' });
      const offsets = new GroupOffsets(newClient(t), topic);
      await eventually(async () => assert.equal((await offsets.read(deadline()))[0]?.offset, 4n));
      assert.deepEqual([member.values, [...unspoiled]], [numbers(3), []]);
    });
  }
});

describe('a partition whose fetches fail', { concurrency: true }, () => {
  for (const name of ['NOT_LEADER_OR_FOLLOWER', 'KAFKA_STORAGE_ERROR', 'CORRUPT_MESSAGE', 'INVALID_REQUEST']) {
    test(`with ${name} holds up no other, is named, and catches up`, async (t) => {
      const topic = await newTopic({ partitions: 2 });
      let isSick = true;
      const { address } = await brokerProxy(t, {
        newest: PLAIN_FETCH,
        onReply: ({ apiKey, body }) => apiKey === ApiKey.FETCH && isSick && setFetchErrorCode(body, 0, ErrorCode[name]),
      });
      const held = await fill(t, topic, 'held', 2);
      const member = newMember(t, [topic], { 'bootstrap.servers': address, 'group.id': topic });
      await eventually(() => assert.match(member.consumer.waitReason.wait.what, new RegExp(`${topic}-0 \\(${name}`)));
      const flowing = await fill(t, topic, 'flowing', 2, { partition: 1 });
      await eventually(() => assert.deepEqual(member.values, flowing));
      isSick = false;
      await eventually(() => assert.deepEqual(member.values, [...flowing, ...held]));
      assert.equal(member.consumer.waitReason.wait, null);
    });
  }
});

test("a missing ACL fails a sink's reader, but an internal topic's reader outlasts it", async (t) => {
  const topic = await newTopic({ configs: { 'cleanup.policy': 'compact' } });
  let refusals = 0;
  const { address } = await brokerProxy(t, {
    newest: PLAIN_FETCH,
    onReply: ({ apiKey, body }) => {
      if (apiKey === ApiKey.FETCH && refusals-- > 0) setFetchErrorCode(body, 0, ErrorCode.TOPIC_AUTHORIZATION_FAILED);
    },
  });
  const config = { 'bootstrap.servers': address, 'group.id': topic };
  const values = [];
  const log = new TopicLog(newClient(t, config), { name: topic }, silentLog, assert.ifError);
  t.after(() => log.stop());
  await log.start(({ value }) => values.push(value), deadline());
  for (const value of ['before', 'after']) {
    await log.write([{ key: 'key', value }], deadline());
    await log.readToEnd(deadline());
    assert.ok(refusals <= 0);
    refusals = 2;
  }
  assert.deepEqual(values, ['before', 'after']);
  await log.stop();
  refusals = Number.POSITIVE_INFINITY;
  await assert.rejects(newMember(t, [topic], config).running, /TOPIC_AUTHORIZATION_FAILED/);
});

test('a partition that refuses writes holds up neither other keys nor records that have none', async (t) => {
  const topic = await newTopic({ partitions: 2 });
  let refused = 0;
  const { address } = await brokerProxy(t, {
    onReply: (reply) => {
      const isPartitionZero = reply.apiKey === ApiKey.PRODUCE && reply.body.readInt32BE(10 + topic.length) === 0;
      if (!isPartitionZero) return;
      refused++;
      setErrorCode(reply, ErrorCode.NOT_ENOUGH_REPLICAS);
    },
  });
  const { producer, send } = newProducer(t, { 'bootstrap.servers': address, 'batch.size': '0' });
  send(topic, null, 'stuck', { partition: 0 });
  await eventually(() => assert.ok(refused > 1));
  const key = numbers(20).find((one) => producer.partitionOf(topic, Buffer.from(one)) === 1);
  for (const number of numbers(4)) send(topic, null, number);
  send(topic, key, 'keyed');
  await producer.flushKeys(topic, [Buffer.from(key)], deadline());
  const healthy = (await readTopic(topic)).filter(({ partition }) => partition === 1);
  assert.deepEqual(
    healthy.map(({ value }) => value),
    [...numbers(4), 'keyed'],
  );
});

test('a leader claims an expired transactional id again, and a worker that no longer leads does not', async (t) => {
  const topic = await newTopic();
  let hasExpired = false;
  const { address } = await brokerProxy(t, {
    onReply: (reply) => {
      if (reply.apiKey === ApiKey.INIT_PRODUCER_ID) hasExpired = false;
      if (reply.apiKey === ApiKey.ADD_PARTITIONS_TO_TXN && hasExpired)
        setErrorCode(reply, ErrorCode.INVALID_PRODUCER_ID_MAPPING);
    },
  });
  const writer = new FencedWriter(newClient(t, { 'bootstrap.servers': address }), topic, topic, silentLog);
  t.after(() => writer.release());
  let isLeading = true;
  await writer.claim(deadline(), () => isLeading);
  hasExpired = true;
  await writer.write([{ key: 'key', value: 'stored' }], deadline());
  assert.deepEqual(await valuesIn(topic), ['stored']);
  [hasExpired, isLeading] = [true, false];
  await assert.rejects(writer.write([{ key: 'key', value: 'stale' }], deadline()), /INVALID_PRODUCER_ID_MAPPING/);
});

test('the fetch settings and the rack reach the broker', async (t) => {
  const topic = await newTopic();
  const proxy = await brokerProxy(t, { newest: PLAIN_FETCH });
  const sizes = {
    'fetch.max.wait.ms': 77,
    'fetch.min.bytes': 88,
    'fetch.max.bytes': 99_000,
    'max.partition.fetch.bytes': 11_000,
  };
  const config = Object.fromEntries(Object.entries(sizes).map(([key, value]) => [key, String(value)]));
  newMember(t, [topic], { ...config, 'bootstrap.servers': proxy.address, 'group.id': topic, 'client.rack': 'east' });
  const bytes = await eventually(() => proxy.requests.filter(({ apiKey }) => apiKey === ApiKey.FETCH)[1].bytes);
  const afterReplicaId = 18 + bytes.readInt16BE(12);
  const places = [afterReplicaId, afterReplicaId + 4, afterReplicaId + 8, bytes.length - 14];
  assert.deepEqual(
    places.map((at) => bytes.readInt32BE(at)),
    Object.values(sizes),
  );
  assert.equal(bytes.subarray(-4).toString(), 'east');
});
