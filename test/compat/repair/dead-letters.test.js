import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, describe, test } from 'node:test';
import { mysqlDatabase, postgresDatabase } from '../../jdbc-sink/support/databases.js';
import {
  awaitRows,
  create,
  keepWriting,
  penstock,
  QUICK_WORKER,
  replay,
  startMirror,
  startSource,
} from '../../repair/support.js';
import { eventually, uniqueName } from '../../support/servers.js';
import { createTopic, writeTopic } from '../../support/topics.js';
import { newCluster, SCHEMALESS_JSON, STRING_CONVERTER, scratchFiles } from '../../support/workers.js';

const cluster = newCluster({ after }, QUICK_WORKER);
const worker = await cluster.startWorker();
await cluster.startWorker();

const ORDERS = 'CREATE TABLE orders (id int PRIMARY KEY, n int, note text)';
const ALL = 'SELECT * FROM orders ORDER BY id';
const NOTHING = { applied: 0, superseded: 0, failed: 0, discarded: 0 };

const tolerating = (name) => ({
  'errors.tolerance': 'all',
  'errors.deadletterqueue.topic.name': `${name}-dead`,
  'errors.deadletterqueue.topic.replication.factor': '1',
});

const listOf = (sink) => worker.expect(200, 'GET', `/penstock/connectors/${sink}/dead-letters`);

const awaitLetters = (sink, least) =>
  eventually(
    async () => {
      const list = await listOf(sink);
      assert.ok(list.count >= least, `${list.count} letters`);
      return list;
    },
    { timeoutMs: 120_000, intervalMs: 500 },
  );

/** The copy refuses a negative `n` until `relax` is called. */
async function strictCopy(t, { sql = ORDERS, open = postgresDatabase, sourceSettings, sinkSettings } = {}) {
  const { source, name } = await startSource(t, worker, `${sql}; INSERT INTO orders VALUES (0, 0)`, sourceSettings);
  const copy = await open(t);
  await copy.rows(sql.split(';')[0]);
  await copy.rows('ALTER TABLE orders ADD CONSTRAINT positive CHECK (n >= 0)');
  const sink = await startMirror(t, worker, name, copy, { ...tolerating(name), ...sinkSettings });
  await awaitRows(copy, 'SELECT id FROM orders', [['0']]);
  return { source, name, copy, sink, relax: () => copy.rows('ALTER TABLE orders DROP CONSTRAINT positive') };
}

describe('penstock dead-letters', { concurrency: 2 }, () => {
  for (const [kind, open] of [
    ['Postgres', postgresDatabase],
    ['MySQL', (t) => mysqlDatabase('mysql', t)],
  ]) {
    test(`a replay beside live changes, by two tasks, leaves a copy in ${kind} equal to its source`, async (t) => {
      const { source, copy, sink, relax } = await strictCopy(t, {
        open,
        sourceSettings: { 'topic.creation.default.partitions': '4', 'topic.creation.default.replication.factor': '1' },
        sinkSettings: { 'tasks.max': '2' },
      });
      await source.rows(
        'INSERT INTO orders SELECT n, -n FROM generate_series(1, 240) n; UPDATE orders SET n = -1 WHERE id % 4 = 1',
      );
      const { causes } = await awaitLetters(sink, 300);
      assert.equal(causes.length, 1, JSON.stringify(causes));
      await relax();
      const stop = await keepWriting(t, source, (n) => {
        const id = 1 + ((n * 7919) % 200);
        return n % 2 === 0 ? `DELETE FROM orders WHERE id = ${id}` : `UPDATE orders SET n = ${n} WHERE id = ${id}`;
      });
      const { applied, superseded, failed } = await replay(worker, sink);
      await stop();
      assert.deepEqual([applied + superseded, failed], [300, 0]);
      assert.ok(applied >= 40 && superseded > 60, `${applied} applied, ${superseded} superseded`);
      await awaitRows(copy, ALL, await source.rows(ALL));

      await worker.call('POST', `/connectors/${sink}/restart?includeTasks=true`);
      await worker.awaitStates(sink, 'RUNNING', 'RUNNING', 'RUNNING');
      assert.deepEqual(await replay(worker, sink), NOTHING);
    });
  }

  test('a letter gives its large value to a row whose later update lacked it', async (t) => {
    const { source, copy, sink, relax } = await strictCopy(t, {
      sql: `${ORDERS}; ALTER TABLE orders ALTER note SET STORAGE EXTERNAL`,
      sourceSettings: { 'unavailable.value.placeholder': '__debezium_unavailable_value' },
    });
    await source.rows("UPDATE orders SET n = -1, note = repeat('large', 3000); UPDATE orders SET n = 7");
    await awaitRows(copy, ALL, [['0', '7', null]]);
    await relax();
    assert.deepEqual([await replay(worker, sink), (await listOf(sink)).causes], [{ ...NOTHING, applied: 1 }, []]);
    assert.deepEqual(await copy.rows(ALL), await source.rows(ALL));
  });

  test('a truncate supersedes the letters before it, and the problem goes with them', async (t) => {
    const { source, name, copy, sink, relax } = await strictCopy(t);
    await source.rows('INSERT INTO orders VALUES (1, -1)');
    await awaitLetters(sink, 1);
    await source.rows('TRUNCATE orders; INSERT INTO orders VALUES (2, 2)');
    await awaitRows(copy, 'SELECT id FROM orders', [['2']]);
    assert.match((await penstock(t, worker, 'tail', sink)).stdout, new RegExp(`${name}-dead`));
    const problems = async () => {
      const { connectors } = await worker.expect(200, 'GET', `/penstock/health?thorough=true&connector=${sink}`);
      return connectors[0].problems.map(({ code }) => code);
    };
    await eventually(async () => assert.deepEqual(await problems(), ['RECORDS_DEAD_LETTERED']));
    await relax();
    assert.deepEqual(await replay(worker, sink), { ...NOTHING, superseded: 1 });
    assert.deepEqual([await copy.rows('SELECT id FROM orders'), await problems()], [[['2']], []]);
  });

  test('a sink that only inserts gets each letter once', async (t) => {
    const { source, copy, sink, relax } = await strictCopy(t, {
      sql: 'CREATE TABLE orders (id int, n int); ALTER TABLE orders REPLICA IDENTITY FULL',
      sinkSettings: { 'insert.mode': 'insert', 'primary.key.mode': 'none', 'delete.enabled': 'false' },
    });
    await source.rows('INSERT INTO orders VALUES (1, -1), (1, -1), (2, 2)');
    await awaitLetters(sink, 2);
    await relax();
    assert.deepEqual(await replay(worker, sink), { ...NOTHING, applied: 2 });
    assert.deepEqual(await replay(worker, sink), NOTHING);
    await source.rows('INSERT INTO orders VALUES (3, 3)');
    await awaitRows(copy, ALL, await source.rows(ALL));
  });

  test('what a converter refused is replayed once the converter is changed', async (t) => {
    const [name, file] = [uniqueName('lines'), scratchFiles(t)('out')];
    await createTopic(name);
    const lines = Array.from({ length: 2500 }, (_, index) => `not json ${index}`);
    await writeTopic(
      name,
      [...lines, '"fine"'].map((line) => [null, line]),
    );
    const config = { 'connector.class': 'FileStreamSink', topics: name, file, ...SCHEMALESS_JSON, ...tolerating(name) };
    await create(t, worker, name, config);
    assert.equal((await awaitLetters(name, 2500)).causes[0].stage, 'VALUE_CONVERTER');
    assert.deepEqual(await replay(worker, name), { ...NOTHING, failed: 2500 });

    await worker.expect(202, 'PUT', `/connectors/${name}/pause`);
    await worker.awaitStates(name, 'PAUSED', 'PAUSED');
    await worker.expect(409, 'POST', `/penstock/connectors/${name}/dead-letters/replay`, {});
    await worker.expect(202, 'PUT', `/connectors/${name}/resume`);
    await worker.expect(200, 'PUT', `/connectors/${name}/config`, { ...config, 'value.converter': STRING_CONVERTER });
    await eventually(async () => assert.deepEqual(await replay(worker, name), { ...NOTHING, applied: 2500 }));
    assert.equal(readFileSync(file, 'utf8'), `fine\n${lines.join('\n')}\n`);
  });
});
