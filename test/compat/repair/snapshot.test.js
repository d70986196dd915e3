import assert from 'node:assert/strict';
import { test } from 'node:test';
import { hashSync } from 'bcryptjs';
import { mysqlDatabase, postgresDatabase } from '../../jdbc-sink/support/databases.js';
import { CONFLUENT, configOf, DEBEZIUM, MIRROR } from '../../jdbc-sink/support/sink.js';
import {
  awaitEnd,
  awaitRows,
  create,
  keepWriting,
  POLLING_SOURCE,
  penstock,
  QUICK_WORKER,
  startMirror,
  startSource,
  WITH_SCHEMAS,
} from '../../repair/support.js';
import { call, launch } from '../../security/workers.js';
import { eventually } from '../../support/servers.js';
import { awaitRecords, readTopic } from '../../support/topics.js';
import { newCluster, postgresSource, scratchFiles } from '../../support/workers.js';

const ROWS = 3000;
const ORDERS = `CREATE TABLE orders (id int PRIMARY KEY, n int); INSERT INTO orders SELECT generate_series(1, ${ROWS}), 0;
  CREATE FUNCTION slowly(int) RETURNS boolean STABLE LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.002); RETURN true; END';`;
const SLOWLY = { tables: ['orders'], where: 'slowly(id)' };
const SMALL_CHUNKS = { 'incremental.snapshot.chunk.size': '100' };
const QUICK_FAILOVER = { ...QUICK_WORKER, 'scheduled.rebalance.max.delay.ms': 0, 'session.timeout.ms': 6000 };

const pathOf = (name, id = '') => `/penstock/connectors/${name}/snapshots${id && `/${id}`}`;
const awaitRowsDone = (worker, path, rows) =>
  eventually(async () => assert.ok((await worker.expect(200, 'GET', path)).tables[0].rowsDone >= rows));

const pollingSource = (source, overrides) => ({
  'connector.class': POLLING_SOURCE,
  ...configOf(source, CONFLUENT, { mode: 'incrementing', 'incrementing.column.name': 'id', ...overrides }),
  'table.whitelist': 'orders',
  'topic.prefix': `${source.database}.`,
});

for (const support of ['disabled', 'enabled']) {
  test(`a snapshot outlives its worker beside live changes, with exactly-once ${support}`, async (t) => {
    const cluster = newCluster(t, { ...QUICK_FAILOVER, 'exactly.once.source.support': support });
    const workers = [await cluster.startWorker(), await cluster.startWorker()];
    const { source, name } = await startSource(t, workers[0], ORDERS, { ...SMALL_CHUNKS, 'snapshot.mode': 'no_data' });
    const { worker_id: ownerId } = (await workers[0].status(name)).tasks[0];
    const [owner, other] = workers[0].id === ownerId ? workers : workers.toReversed();
    const stop = await keepWriting(t, source, (n) =>
      n % 5 === 0
        ? `DELETE FROM orders WHERE id = ${(n * 7919) % ROWS}`
        : `UPDATE orders SET n = ${n} WHERE id = ${(n * 7919) % ROWS}`,
    );

    const { id } = await other.expect(202, 'POST', pathOf(name), SLOWLY);
    await awaitRowsDone(other, pathOf(name, id), 500);
    await owner.kill();
    assert.equal((await awaitEnd(other, pathOf(name, id))).state, 'finished');
    await stop();

    const reads = (await readTopic(`${name}.public.orders`)).filter(({ value }) => value?.includes('"op":"r"'));
    const repeats = reads.length - new Set(reads.map(({ key }) => key)).size;
    assert.ok(support === 'enabled' ? repeats === 0 : repeats < 500, `${repeats} rows were sent twice`);
    const copy = await postgresDatabase(t);
    await startMirror(t, other, name, copy);
    await awaitRows(copy, 'SELECT * FROM orders ORDER BY id', await source.rows('SELECT * FROM orders ORDER BY id'));
  });
}

test('snapshots on one worker', async (suite) => {
  const worker = await newCluster(suite, QUICK_WORKER).startWorker();
  const restart = async (name) => {
    await worker.expect(204, 'POST', `/connectors/${name}/tasks/0/restart`);
    await eventually(() => worker.expect(200, 'GET', pathOf(name)));
  };

  await suite.test('one that is cancelled stays so after a restart, and the next one runs', async (t) => {
    const { name } = await startSource(t, worker, ORDERS, { ...SMALL_CHUNKS, 'snapshot.mode': 'no_data' });
    const { body } = await penstock(
      t,
      worker,
      'snapshot',
      '--json',
      '--no-wait',
      '--where',
      'slowly(id)',
      name,
      'orders',
    );
    const next = await worker.expect(202, 'POST', pathOf(name), { tables: ['orders'], where: 'id = 1' });
    await awaitRowsDone(worker, pathOf(name, body.id), 100);
    const cancelled = await penstock(t, worker, 'snapshot', '--cancel', name, body.id);
    assert.match(cancelled.stdout, /: cancelled\n/);
    await restart(name);
    assert.equal((await awaitEnd(worker, pathOf(name, next.id))).state, 'finished');
    assert.equal((await worker.expect(200, 'GET', pathOf(name, body.id))).state, 'cancelled');
    assert.ok((await readTopic(`${name}.public.orders`)).length < ROWS);
  });

  await suite.test('a table with no key is truncated and sent whole, or not at all', async (t) => {
    const sql = 'CREATE TABLE log AS SELECT 1 AS n FROM generate_series(1, 3); ALTER TABLE log REPLICA IDENTITY FULL';
    const { name } = await startSource(t, worker, sql, { 'skipped.operations': 'none' });
    await worker.expect(400, 'POST', pathOf(name), { tables: ['log'], where: 'n = 1' });
    assert.equal((await penstock(t, worker, 'snapshot', name, 'log')).code, 0);
    const operations = (await readTopic(`${name}.public.log`)).map(({ value }) => JSON.parse(value).payload.op);
    assert.equal(operations.join(''), 'rrrtrrr');
  });

  await suite.test("a polling source's snapshot goes on after a restart, and can be cancelled", async (t) => {
    const source = await postgresDatabase(t);
    await source.rows(ORDERS);
    const name = await create(t, worker, source.database, pollingSource(source, { 'batch.max.rows': '100' }));
    await awaitRecords(`${name}.orders`, ROWS);
    const { id } = await worker.expect(202, 'POST', pathOf(name), SLOWLY);
    await awaitRowsDone(worker, pathOf(name, id), 100);
    await restart(name);
    assert.equal((await awaitEnd(worker, pathOf(name, id))).state, 'finished');
    assert.equal((await readTopic(`${name}.orders`)).length, 2 * ROWS);

    const second = await worker.expect(202, 'POST', pathOf(name), SLOWLY);
    await worker.expect(204, 'DELETE', pathOf(name, second.id));
    assert.equal((await awaitEnd(worker, pathOf(name, second.id))).state, 'cancelled');
    assert.ok((await readTopic(`${name}.orders`)).length < 3 * ROWS);
  });

  for (const flavor of ['mysql', 'mariadb']) {
    await suite.test(`a condition cannot write to ${flavor}`, async (t) => {
      const source = await mysqlDatabase(flavor, t);
      await source.rows('CREATE TABLE orders (id int PRIMARY KEY, n int)');
      await source.rows('INSERT INTO orders VALUES (1, 0), (2, 0), (3, 0)');
      await source.rows('CREATE TABLE other AS SELECT 1 AS n');
      await source.rows('CREATE FUNCTION wipe() RETURNS int DETERMINISTIC BEGIN DELETE FROM other; RETURN 1; END');
      const name = await create(t, worker, source.database, pollingSource(source));
      await awaitRecords(`${name}.orders`, 3);
      const file = scratchFiles(t)('out');
      const conditions = [
        '1; DELETE FROM other',
        'wipe()',
        `1) INTO OUTFILE '${file}' -- `,
        '1) UNION SELECT 9, 9 -- ',
      ];
      for (const where of conditions) {
        const { status, body } = await worker.call('POST', pathOf(name), { tables: ['orders'], where });
        if (status !== 400) assert.equal((await awaitEnd(worker, pathOf(name, body.id))).state, 'failed', where);
      }
      assert.deepEqual(await source.rows('SELECT * FROM other'), [['1']]);
      assert.equal((await penstock(t, worker, 'snapshot', '--where', 'id <> 2', name, 'orders')).code, 0);
      const ids = (await readTopic(`${name}.orders`)).map(({ value }) => JSON.parse(value).payload.id);
      assert.deepEqual(ids, [1, 2, 3, 1, 3]);
    });
  }
});

test('through either worker, the read-only role may look and not change', async (t) => {
  const users = scratchFiles(t)('users', `root:${hashSync('a', 4)}\nviewer:${hashSync('b', 4)}\n`);
  const secured = { 'penstock.rest.users.file': users, 'penstock.rest.readonly.names': 'viewer' };
  const cluster = newCluster(t, { ...QUICK_FAILOVER, ...secured });
  const start = async () => (await launch(t, await cluster.properties())).started();
  const [urls, source, copy] = [[await start(), await start()], await postgresDatabase(t), await postgresDatabase(t)];
  await source.rows('CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1)');
  const name = source.database;
  const sink = {
    'connector.class': DEBEZIUM,
    topics: `${name}.public.orders`,
    ...configOf(copy, DEBEZIUM, { ...MIRROR, 'collection.name.format': 'orders' }),
    'errors.tolerance': 'all',
    'errors.deadletterqueue.topic.name': `${name}-dead`,
    'errors.deadletterqueue.topic.replication.factor': '1',
  };
  const configs = { [name]: postgresSource({ name, config: source.config }, WITH_SCHEMAS), [`${name}-sink`]: sink };
  for (const [each, body] of Object.entries(configs)) {
    assert.equal((await call(urls[0], 'PUT', `/connectors/${each}/config`, { auth: 'root:a', body })).status, 201);
  }
  await awaitRows(copy, 'SELECT id FROM orders', [['1']]);
  await copy.rows('DELETE FROM orders');

  const requests = [
    [pathOf(name), { tables: ['orders'] }],
    [`/penstock/connectors/${name}/verification`, { copy: `${name}-sink`, repair: true }],
    [`/penstock/connectors/${name}-sink/dead-letters/replay`, {}],
  ];
  for (const [index, url] of urls.entries()) {
    for (const [path, body] of requests) {
      assert.equal((await call(url, 'POST', path, { auth: 'viewer:b', body })).status, 403);
      const started = await call(url, 'POST', path, { auth: 'root:a', body });
      assert.equal(started.status, 202, started.text);
      const own = body.tables ? `${path}/${started.body.id}` : path;
      await eventually(async () => {
        const { body: view, text } = await call(urls[1 - index], 'GET', own, { auth: 'viewer:b' });
        assert.equal(view.state, 'finished', text);
      });
      assert.equal((await call(url, 'DELETE', own, { auth: 'viewer:b' })).status, 403);
    }
    assert.equal(
      (await call(url, 'GET', `/penstock/connectors/${name}-sink/dead-letters`, { auth: 'viewer:b' })).status,
      200,
    );
    const body = { kind: 'flush' };
    assert.equal(
      (await call(url, 'POST', `/penstock/connectors/${name}/tasks/0/requests`, { auth: 'viewer:b', body })).status,
      403,
    );
  }
});
