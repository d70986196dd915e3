import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setTimeout as delay } from 'node:timers/promises';
import { RetriableError } from 'penstock/api';
import { Fetcher } from '#src/kafka/fetch/fetcher.js';
import { Admin, ErrorCode } from '#src/kafka/index.js';
import { eventually, kafkaBootstrap, uniqueName } from '../support/servers.js';
import { createTopic, readTopic, writeTopic } from '../support/topics.js';
import { ApiKey, mockBroker, writeMetadata } from './mock-broker.js';
import { deadline, newClient, newProducer, numbers } from './support.js';

const NOT_ENOUGH_REPLICAS = 19;

async function newTopic(count) {
  const topic = uniqueName('stale');
  await createTopic(topic);
  await writeTopic(
    topic,
    numbers(count).map((number) => [null, number]),
  );
  return topic;
}

/** The one partition's part of a reply to a produce or a fetch request, up to what only the latter has. */
const writePartition = (reply, topic, errorCode) =>
  reply.int32(1).string(topic).int32(1).int32(0).int16(errorCode).int64(0n).int64(0n).int64(0n);

const emptyFetch = (topic, errorCode) => async (reply) => {
  await delay(20);
  writePartition(reply.int32(0).int16(0).int32(0), topic, errorCode).int32(0).int32(0);
};

const claimsToLead = (topic) => (reply, self) => writeMetadata(reply, [self, kafkaBootstrap()], topic);

/** The values that a fetcher has read from offset 3 on. */
function follow(t, client, topic) {
  const [values, stop] = [[], new AbortController()];
  const onReply = (chunks) => {
    for (const { records } of chunks) values.push(...records.map(({ value }) => String(value)));
  };
  const options = { isolation: 'read_committed', reset: 'latest', onReply };
  const running = new Fetcher(client, [{ topic, partition: 0, offset: 3n }], options).run(stop.signal);
  running.catch(() => {});
  t.after(() => stop.abort());
  return values;
}

describe('a broker that has missed the election of another leader', { concurrency: true }, () => {
  test('is not asked for ever where to produce', async (t) => {
    const topic = await newTopic(0);
    const stale = await mockBroker(t, {
      [ApiKey.METADATA]: claimsToLead(topic),
      [ApiKey.PRODUCE]: (reply) => writePartition(reply, topic, NOT_ENOUGH_REPLICAS).int32(0),
    });
    const { send, flush } = newProducer(t, { 'bootstrap.servers': stale, 'enable.idempotence': 'false' });
    send(topic, null, 'arrives');
    await flush();
    assert.equal((await readTopic(topic))[0].value, 'arrives');
  });

  test('is not believed when it lacks an offset', async (t) => {
    const topic = await newTopic(5);
    const stale = await mockBroker(t, {
      [ApiKey.METADATA]: claimsToLead(topic),
      [ApiKey.FETCH]: emptyFetch(topic, ErrorCode.OFFSET_OUT_OF_RANGE),
    });
    const values = follow(t, newClient(t, { 'bootstrap.servers': stale }), topic);
    await eventually(() => assert.deepEqual(values, ['3', '4']));
  });

  test('is not polled for ever while it has nothing new', async (t) => {
    const topic = await newTopic(5);
    let polls = 0;
    const stale = await mockBroker(t, {
      [ApiKey.FETCH]: (reply) => emptyFetch(topic, ErrorCode.NONE)(reply, polls++),
    });
    const informed = await mockBroker(t, {
      [ApiKey.METADATA]: (reply) => writeMetadata(reply, [polls === 0 ? stale : kafkaBootstrap()], topic),
    });
    const values = follow(t, newClient(t, { 'bootstrap.servers': informed, 'metadata.max.age.ms': '100' }), topic);
    await eventually(() => assert.deepEqual(values, ['3', '4']));
  });
});

test('a broker that is starting, and knows of no brokers, is not believed when it lacks a topic', async (t) => {
  const topic = await newTopic(0);
  const starting = await mockBroker(t, { [ApiKey.METADATA]: (reply) => writeMetadata(reply, [], null) });
  const client = newClient(t, { 'bootstrap.servers': `${starting},${kafkaBootstrap()}` });
  assert.equal(await new Admin(client).partitionCount(topic, deadline()), 1);
});

test("a fetcher does not take its reader's retriable error for an outage, which would skip records", async (t) => {
  const start = [{ topic: await newTopic(1), partition: 0, offset: 0n }];
  const failure = new RetriableError('not now');
  const options = { isolation: 'read_committed', reset: 'none', onReply: () => Promise.reject(failure) };
  await assert.rejects(new Fetcher(newClient(t), start, options).run(deadline()), failure);
});
