import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { runJava, startKafka } from '#scripts/stack/index.js';
import { Admin, TopicReader } from '#src/kafka/index.js';
import { eventually, uniqueName } from '../support/servers.js';
import { startProxy } from '../support/tcp-proxy.js';
import { readTopic } from '../support/topics.js';
import { deadline, newClient, newProducer } from './support.js';

const PEER = fileURLToPath(new URL('Peer.java', import.meta.url));
const PARTITIONS = 4;

/** Writes numbers to every partition during `disturb`, while a reader follows. Both must see each once, in order. */
async function writeThrough(t, kafka, disturb) {
  const topic = uniqueName('outage');
  const config = { 'bootstrap.servers': kafka.bootstrap, 'batch.size': '400', 'buffer.memory': '20000' };
  const client = newClient(t, config);
  await new Admin(client).createTopic(
    { name: topic, partitions: PARTITIONS, replicationFactor: 2, configs: {} },
    deadline(),
  );
  const followed = Array.from({ length: PARTITIONS }, () => []);
  const onRecords = (records) => records.map(({ partition, value }) => followed[partition].push(Number(value)));
  const reader = new TopicReader(client, { topic, isolation: 'read_committed', onRecords });
  t.after(() => reader.stop());
  await reader.start(deadline());

  const { producer, send, flush } = newProducer(t, config, { client });
  let [count, done] = [0, false];
  const writing = (async () => {
    for (; !done; count++) {
      for (let partition = 0; partition < PARTITIONS; partition++) send(topic, null, String(count), { partition });
      await (producer.full ? producer.room(deadline()) : nextTurn());
    }
  })();
  const flowing = () => {
    const target = count + 1000;
    return Promise.race([writing, eventually(() => assert.ok(count > target))]);
  };
  await flowing();
  await disturb({ topic, flowing, isStuck: () => eventually(() => assert.ok(producer.full)) }).finally(() => {
    done = true;
  });
  await writing;
  await flush();
  // A new leader's high watermark may lag for a moment.
  await eventually(() => assert.ok(followed.every((values) => values.length >= count)));
  await reader.readToEnd(deadline());
  for (const values of followed)
    assert.deepEqual(
      values,
      Array.from({ length: count }, (_, index) => index),
    );
}

test('on a cluster of two brokers', async (t) => {
  const proxies = [];
  const kafka = await startKafka({
    brokers: 2,
    settings: { 'log.cleaner.backoff.ms': 100 },
    advertise: async (port) => proxies[proxies.push(await startProxy(t, port)) - 1].port,
  });
  t.after(() => kafka.stop());

  await t.test('lost replies and cut links repeat and reorder nothing', (t) =>
    writeThrough(t, kafka, async ({ flowing, isStuck }) => {
      for (const fault of ['dropReplies', 'stall', 'dropReplies']) {
        for (const proxy of proxies) proxy[fault]();
        await isStuck();
        for (const proxy of proxies) proxy.cut();
        for (const proxy of proxies) proxy.heal();
        await flowing();
      }
    }),
  );

  await t.test('moving leaders and a broker that stops repeat and reorder nothing', (t) =>
    writeThrough(t, kafka, async ({ topic, flowing }) => {
      await runJava(PEER, ['move', kafka.directBootstrap, topic]);
      await flowing();
      await kafka.brokers[0].stop();
      await flowing();
      await kafka.brokers[0].start();
    }),
  );

  await t.test('a compacted topic is read to its end across the gaps', async (t) => {
    const topic = uniqueName('compacted');
    const configs = { 'cleanup.policy': 'compact', 'segment.ms': '50', 'min.cleanable.dirty.ratio': '0' };
    const config = { 'bootstrap.servers': kafka.bootstrap };
    await new Admin(newClient(t, config)).createTopic(
      { name: topic, partitions: 1, replicationFactor: 1, configs },
      deadline(),
    );
    const { send, flush } = newProducer(t, config);
    for (let index = 0; index < 100; index++) send(topic, `key${index % 3}`, String(index));
    await eventually(
      async () => {
        send(topic, 'roll', 'the segment');
        await flush();
        const kept = (await readTopic(topic, kafka.bootstrap)).filter(({ key }) => key !== 'roll');
        assert.deepEqual(
          kept.map(({ offset, value }) => [offset, value]),
          [
            [97n, '97'],
            [98n, '98'],
            [99n, '99'],
          ],
        );
      },
      { intervalMs: 200 },
    );
  });
});
