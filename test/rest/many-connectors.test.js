import assert from 'node:assert/strict';
import { test } from 'node:test';
import { eventually } from '../support/servers.js';
import { createTopic, writeTopic } from '../support/topics.js';
import { fileSource, newCluster } from '../support/workers.js';

test('the expanded list shows 1,000 stored connectors', async (t) => {
  const cluster = newCluster(t);
  const configs = Array.from({ length: 1000 }, (_, n) => fileSource(`lines-${n}.txt`, { name: `lines-${n}` }));
  const topic = `${cluster.group}-configs`;
  await createTopic(topic, { configs: { 'cleanup.policy': 'compact' } });
  const records = configs.flatMap((properties) => [
    [`target-state-${properties.name}`, JSON.stringify({ state: 'PAUSED', 'state.v2': 'STOPPED' })],
    [`connector-${properties.name}`, JSON.stringify({ properties })],
  ]);
  await writeTopic(topic, records);
  const worker = await cluster.startWorker();

  const listed = await eventually(
    async () => {
      const all = await worker.expect(200, 'GET', '/connectors?expand=status&expand=info');
      assert.equal(Object.keys(all).length, configs.length);
      return all;
    },
    { intervalMs: 200 },
  );
  for (const config of configs) {
    const { status, info } = listed[config.name];
    assert.deepEqual([status.connector.state, status.connector.worker_id, info.config], ['STOPPED', worker.id, config]);
  }
});
