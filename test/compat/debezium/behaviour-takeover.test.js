import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startJvmWorker, startPenstock } from '#scripts/stack/index.js';
import { ownServer } from '../../postgres/stream/helpers.js';
import { openSession } from '../../postgres/support.js';
import { createDatabase, eventually } from '../../support/servers.js';
import { readTopic } from '../../support/topics.js';
import { newCluster, postgresSource } from '../../support/workers.js';

const server = ownServer();

test('Debezium and Penstock take over from each other, with transactions open across each switch', async (t) => {
  const db = await createDatabase(t, { url: server.url });
  await db.query(`CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1);
    CREATE TABLE big AS SELECT generate_series(1, 3000) AS id; ALTER TABLE big ADD PRIMARY KEY (id);
    CREATE TABLE signals (id varchar(42) PRIMARY KEY, type text, data text)`);
  const cluster = newCluster(t, { 'offset.flush.interval.ms': 100, 'scheduled.rebalance.max.delay.ms': 0 });
  const slow = await openSession(t, db);
  const idsOn = async (table) => (await readTopic(`${db.name}.public.${table}`)).map(({ key }) => JSON.parse(key).id);
  const awaitId = (table, id) =>
    eventually(async () => assert.ok((await idsOn(table)).includes(id), `${table} has ${id}`));
  const signal = (type) =>
    db.query(`INSERT INTO signals VALUES ($1::text, $1, '{"data-collections": ["public.big"]}')`, [type]);

  let worker = await cluster.startWorker({}, startJvmWorker);
  const signals = { 'signal.data.collection': 'public.signals', 'incremental.snapshot.chunk.size': '5' };
  await worker.create('c', postgresSource(db, { ...signals, 'snapshot.include.collection.list': 'public.t' }));
  await awaitId('t', 1);
  await signal('execute-snapshot');
  await awaitId('big', 1);
  await signal('pause-snapshot');

  /** Leaves `first` in an open transaction, and has the two after it sent in the reverse order of their LSNs. */
  const switchTo = async (start, first) => {
    const quick = await openSession(t, db);
    await slow.query(`BEGIN; INSERT INTO t VALUES (${first})`);
    await quick.query(`BEGIN; INSERT INTO t VALUES (${first + 1})`);
    await db.query(`INSERT INTO t VALUES (${first + 2})`);
    await quick.query('COMMIT');
    await awaitId('t', first + 1);
    await worker.stop();
    await db.query(`INSERT INTO t VALUES (${first + 3})`);
    worker = await cluster.startWorker({}, start);
    await awaitId('t', first + 3);
    await slow.query('COMMIT');
    await awaitId('t', first);
  };

  await switchTo(startPenstock, 10);
  assert.deepEqual(await idsOn('t'), [1, 12, 11, 13, 10]);
  await eventually(async () => assert.equal(new Set(await idsOn('big')).size, 3000));
  assert.match(worker.output(), /Debezium began goes on from the first row of public\.big/);

  await switchTo(startJvmWorker, 20);
  assert.deepEqual((await idsOn('t')).slice(5), [22, 21, 23, 20]);
});
