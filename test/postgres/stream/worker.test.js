import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createDatabase, eventually, kafkaBootstrap } from '../../support/servers.js';
import { startProxy } from '../../support/tcp-proxy.js';
import { awaitRecords } from '../../support/topics.js';
import { newCluster, postgresSource } from '../../support/workers.js';
import { slotOf } from '../support.js';
import { TABLE, walEnd } from './helpers.js';

test('on a worker, the slot stays before a row that Kafka has not taken', async (t) => {
  const cluster = newCluster(t, { 'offset.flush.interval.ms': 50, 'offset.flush.timeout.ms': 300 });
  const worker = await cluster.startWorker();

  async function prepare(t, name, overrides) {
    const db = await createDatabase(t);
    await db.query(TABLE);
    const config = postgresSource(db, { 'snapshot.mode': 'no_data' });
    const slot = () => slotOf(db, { config });
    await worker.create(name, { ...config, ...overrides });
    await eventually(async () =>
      assert.equal((await worker.expect(200, 'GET', `/connectors/${name}/offsets`)).offsets.length, 1),
    );
    const keys = async (count) =>
      (await awaitRecords(`${db.name}.public.t`, count)).map(({ key }) => JSON.parse(key).id);
    return { db, config, slot, keys };
  }

  await t.test('an oversized row fails the task by its topic, and arrives once it may', async (t) => {
    const { db, config, slot, keys } = await prepare(t, 'large');
    await db.query(`INSERT INTO t VALUES (1, repeat('x', 3000000))`);
    await db.query('INSERT INTO t VALUES (2), (3)');
    const { tasks } = await worker.awaitStates('large', 'RUNNING', 'FAILED');
    assert.ok(tasks[0].trace.includes(`${db.name}.public.t`), tasks[0].trace);
    await eventually(async () => assert.equal((await slot()).active, false));

    const roomy = { 'producer.override.max.request.size': '5000000', 'producer.override.compression.type': 'lz4' };
    await worker.expect(200, 'PUT', '/connectors/large/config', { ...config, ...roomy });
    assert.deepEqual(await keys(3), [1, 2, 3]);
    await worker.expect(204, 'DELETE', '/connectors/large');
  });

  await t.test('a task whose broker never answers streams, and frees its slot when stopped', async (t) => {
    const silent = await startProxy(t, kafkaBootstrap());
    silent.stall();
    const { db, config, slot, keys } = await prepare(t, 'cut-off', {
      'producer.override.bootstrap.servers': silent.address,
    });
    await db.query('INSERT INTO t VALUES (1)');
    const afterRow = await walEnd(db);
    await eventually(() => assert.ok(silent.received.requests > 0));
    await worker.expect(204, 'PUT', '/connectors/cut-off/stop');
    await eventually(async () => assert.equal((await slot()).active, false));
    assert.ok((await slot()).confirmed < afterRow);

    await worker.expect(200, 'PUT', '/connectors/cut-off/config', config);
    await worker.expect(202, 'PUT', '/connectors/cut-off/resume');
    assert.deepEqual(await keys(1), [1]);
  });
});
