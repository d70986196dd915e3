import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { EXACTLY_ONCE } from '../../cluster/support.js';
import { newClient, newMember, newProducer, setQuota } from '../../kafka/support.js';
import { eventually, uniqueName } from '../../support/servers.js';
import { createTopic, readTopic } from '../../support/topics.js';
import { fileSource, newCluster, scratchFiles } from '../../support/workers.js';

const SLOWLY = { timeoutMs: 240_000, intervalMs: 500 };

const kilobytes = (count) => Array.from({ length: count }, (_, index) => String(index).padEnd(1000, '.'));

/** Gives a client id that has the quota while `work` runs. */
async function underQuota(t, key, rate, work) {
  const [client, clientId] = [newClient(t), uniqueName('limited')];
  await setQuota(client, clientId, key, rate);
  await work(clientId).finally(() => setQuota(client, clientId, key, null));
}

async function filledTopic(t, values, config) {
  const topic = uniqueName('quota');
  await createTopic(topic, { partitions: 2 });
  const { send, flush } = newProducer(t, config);
  for (const value of values) send(topic, null, value, { partition: 0 });
  await flush();
  return topic;
}

describe('a quota', { concurrency: true }, () => {
  test('slows a reader of batches of the default size, and does not stop it', (t) =>
    underQuota(t, 'consumer_byte_rate', 30_000, async (clientId) => {
      const values = kilobytes(900);
      const topic = await filledTopic(t, values);
      const member = newMember(t, [topic], { 'group.id': topic, 'client.id': clientId });
      await eventually(() => assert.equal(member.values.length, values.length), SLOWLY);
      assert.deepEqual(member.values, values);
    }));

  test('that is too low for a batch is named, and the other partitions are read', (t) =>
    underQuota(t, 'consumer_byte_rate', 30_000, async (clientId) => {
      const topic = await filledTopic(t, ['x'.repeat(450_000)]);
      const member = newMember(t, [topic], { 'group.id': topic, 'client.id': clientId });
      await eventually(() => assert.match(member.consumer.waitReason.wait.what, /consumer_byte_rate/), SLOWLY);
      const { send, flush } = newProducer(t);
      send(topic, null, 'small', { partition: 1 });
      await flush();
      await eventually(() => assert.deepEqual(member.values, ['small']), SLOWLY);
    }));

  test('slows an exactly-once source whose polls outlast its transaction timeout, and does not stop it', (t) =>
    underQuota(t, 'producer_byte_rate', 50_000, async (clientId) => {
      const lines = kilobytes(2000);
      const worker = await newCluster(t, EXACTLY_ONCE).startWorker();
      const config = fileSource(scratchFiles(t)('lines', `${lines.join('\n')}\n`), {
        'batch.size': '2000',
        'producer.override.client.id': clientId,
        'producer.override.transaction.timeout.ms': '5000',
      });
      await worker.create('lines', config);
      const committed = async () => (await readTopic(config.topic)).map(({ value }) => value);
      await eventually(async () => assert.equal((await committed()).length, lines.length), SLOWLY);
      assert.deepEqual(await committed(), lines);
      await worker.awaitStates('lines', 'RUNNING', 'RUNNING');
      t.diagnostic(
        worker
          .output()
          .split('\n')
          .filter((line) => /quota|lost/.test(line))
          .join('\n'),
      );
    }));
});
