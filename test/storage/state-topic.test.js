import assert from 'node:assert/strict';
import { test } from 'node:test';
import { stateTopic } from '#src/config/effective/storage-topics.js';
import { Admin, TransactionSession } from '#src/kafka/index.js';
import { ensureCompactedTopic } from '#src/storage/compacted-topic.js';
import { formatStateKey, StateReader } from '#src/storage/state-records.js';
import { deadline, newClient, newProducer } from '../kafka/support.js';
import { uniqueName } from '../support/servers.js';
import { createTopic } from '../support/topics.js';

test("the state topic has small segments, unless the offset topic's keys say otherwise", async (t) => {
  const admin = new Admin(newClient(t));
  const segmentBytesWith = async (config) => {
    const topic = stateTopic({ config, settings: { 'penstock.state.topic': uniqueName('state') } });
    await ensureCompactedTopic(admin, topic, deadline());
    return (await admin.topicConfig(topic.name, deadline()))['segment.bytes'];
  };
  assert.equal(await segmentBytesWith({}), '52428800');
  assert.equal(await segmentBytesWith({ 'offset.storage.segment.bytes': '2000000' }), '2000000');
});

test("a connector's state waits for its own open transaction, and for no other connector's", async (t) => {
  const [topic, client] = [uniqueName('state'), newClient(t)];
  await createTopic(topic);
  const begin = async (connector, key, value) => {
    const transactions = new TransactionSession(client, uniqueName('id'), 600_000);
    await transactions.init(deadline());
    const { send, flush } = newProducer(t, {}, { client, transactions });
    send(topic, formatStateKey(connector, key), value);
    await flush();
    return (commit) => transactions.end(commit, deadline());
  };
  const reader = new StateReader(client, topic, 'shop');
  const read = async () => [...(await reader.read(deadline()))].map(([key, value]) => `${key}=${value}`);

  const endOther = await begin('other', 'a', 'open');
  await (await begin('shop', 'a', 'committed'))(true);
  await (await begin('shop', 'a', 'aborted'))(false);
  assert.deepEqual(await read(), ['a=committed']);
  const endOwn = await begin('shop', 'b', 'late');
  const reading = read();
  await (await begin('shop', 'a', null))(true);
  await endOwn(true);
  assert.ok((await reading).includes('b=late'));
  assert.deepEqual(await read(), ['b=late']);
  await endOther(false);
});
