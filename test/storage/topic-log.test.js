import assert from 'node:assert/strict';
import { test } from 'node:test';
import { partitionOfKey } from '#src/kafka/index.js';
import { ConfigStore } from '#src/storage/config-store.js';
import { TopicLog } from '#src/storage/topic-log.js';
import { addPartitions, deadline, deleteTopic, newClient, newProducer, numbers } from '../kafka/support.js';
import { silentLog, uniqueName } from '../support/servers.js';
import { createTopic, readTopic } from '../support/topics.js';

const COMPACTED = { configs: { 'cleanup.policy': 'compact' } };

function newLog(t, name) {
  const log = new TopicLog(newClient(t), { name }, silentLog, assert.ifError);
  t.after(() => log.stop());
  return log;
}

test('when a topic gets more partitions, each key keeps its last value, and a removal reaches its old partition', async (t) => {
  const topic = uniqueName('grows');
  await createTopic(topic, { ...COMPACTED, partitions: 2 });
  const follow = async () => {
    const [log, values] = [newLog(t, topic), new Map()];
    await log.start(({ key, value }) => values.set(key, value), deadline());
    return { log, read: () => log.readToEnd(deadline()).then(() => values) };
  };
  const keys = numbers(40);
  const write = async (value, timestamp) => {
    const { send, flush } = newProducer(t);
    for (const key of keys) send(topic, key, value, { timestamp });
    await flush();
  };
  const running = await follow();
  await write('old', Date.now() - 2000);
  await addPartitions(newClient(t), topic, 5);
  await write('new', Date.now() - 1000);
  const started = await follow();
  for (const { read } of [running, started]) assert.deepEqual(await read(), new Map(keys.map((key) => [key, 'new'])));

  const homesOf = (key) => [2, 5].map((count) => partitionOfKey(Buffer.from(key), count));
  const moved = keys.find((key) => new Set(homesOf(key)).size === 2);
  await started.log.write([{ key: moved, value: null }], deadline());
  const tombstones = (await readTopic(topic)).filter(({ value }) => value === null);
  assert.deepEqual(tombstones.map(({ partition }) => partition).sort(), homesOf(moved).sort());
});

test('configs that Kafka has lost are kept, and can be stored again for workers that start later', async (t) => {
  const topic = uniqueName('configs');
  await createTopic(topic, COMPACTED);
  const start = async () => {
    const store = new ConfigStore(newLog(t, topic), silentLog);
    await store.start(deadline());
    return store;
  };
  const running = await start();
  await running.write([{ kind: 'connector', connector: 'a', config: { name: 'a' } }], deadline());
  await running.writeTasks('a', [{ task: '0' }], deadline());
  await running.write([{ kind: 'target-state', connector: 'a', state: 'PAUSED' }], deadline());
  const before = new Map(running.connectors);
  const onLost = t.mock.fn();
  running.on('lost', onLost);

  await deleteTopic(newClient(t), topic);
  await createTopic(topic, COMPACTED);
  await running.refresh(deadline());
  assert.deepEqual([onLost.mock.callCount(), running.offset, running.connectors], [1, (await start()).offset, before]);
  await running.restoreLost(deadline());
  const later = await start();
  assert.deepEqual([later.offset, later.connectors], [running.offset, before]);
});
