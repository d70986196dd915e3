import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { postgresDatabase } from '../jdbc-sink/support/databases.js';
import { CONFLUENT, configOf } from '../jdbc-sink/support/sink.js';
import { eventually } from '../support/servers.js';
import { awaitRecords, readTopic } from '../support/topics.js';
import { newCluster } from '../support/workers.js';
import { awaitEnd, create, POLLING_SOURCE, penstock, QUICK_WORKER, startSource } from './support.js';

const ORDERS = `CREATE TABLE orders (id int PRIMARY KEY, note text);
  INSERT INTO orders SELECT n, 'note ' || n FROM generate_series(1, 50) n;`;

const worker = await newCluster({ after }, QUICK_WORKER).startWorker();
const idsOf = (records) => records.map(({ value }) => JSON.parse(value).payload).map((row) => (row.after ?? row).id);
const pathOf = (name, id = '') => `/penstock/connectors/${name}/snapshots${id && `/${id}`}`;

describe('penstock snapshot', { concurrency: true }, () => {
  test('sends a table again with no further setting, and ends once Kafka has the rows', async (t) => {
    const { name } = await startSource(t, worker, ORDERS);
    const topic = `${name}.public.orders`;
    const whole = await penstock(t, worker, 'snapshot', name, 'public.orders');
    assert.equal(whole.code, 0, whole.stderr);
    assert.match(whole.stdout, /public\.orders: finished, 50 rows/);
    assert.equal((await readTopic(topic)).length, 100);

    const some = await penstock(t, worker, 'snapshot', '--json', '--where', "id < 3 OR note = 'a;b'", name, 'orders');
    assert.equal(some.body.state, 'finished');
    assert.deepEqual(idsOf((await readTopic(topic)).slice(100)), [1, 2]);
  });

  test('refuses a table or a condition that it cannot take, and changes nothing', async (t) => {
    const { name, source } = await startSource(
      t,
      worker,
      `${ORDERS} CREATE SEQUENCE counter;
       CREATE FUNCTION wipe() RETURNS boolean LANGUAGE sql AS 'DELETE FROM orders; SELECT true'`,
    );
    const conditions = [
      'true; DELETE FROM orders',
      'true); DELETE FROM orders; SELECT (1',
      "true) UNION SELECT 1, 'made up' WHERE (true",
      'wipe()',
      "nextval('counter') > 0",
      'id IN (WITH gone AS (DELETE FROM orders RETURNING id) SELECT id FROM gone)',
      'nope = 1',
      'id',
      ' ',
    ];
    const bodies = [
      ...conditions.map((where) => ({ tables: ['public.orders'], where })),
      { tables: ['public.orders', 'public.nope'] },
      { tables: [] },
      { tables: 'public.orders' },
      { tables: ['public.orders'], wher: 'id = 1' },
    ];
    for (const body of bodies) await worker.expect(400, 'POST', pathOf(name), body);
    assert.deepEqual(await worker.expect(200, 'GET', pathOf(name)), []);
    assert.deepEqual(await source.rows('SELECT count(*), (SELECT is_called FROM counter) FROM orders'), [['50', 'f']]);
    assert.equal((await readTopic(`${name}.public.orders`)).length, 50);
  });

  test('a snapshot that is given up is a problem until it is dismissed', async (t) => {
    const { name, source } = await startSource(
      t,
      worker,
      `${ORDERS} CREATE FUNCTION wipe() RETURNS boolean LANGUAGE sql AS 'DELETE FROM orders; SELECT true';
       CREATE FUNCTION harmless(int) RETURNS boolean STABLE LANGUAGE plpgsql AS 'BEGIN RETURN wipe(); END'`,
    );
    const { code, body } = await penstock(t, worker, 'snapshot', '--json', '--where', 'harmless(id)', name, 'orders');
    assert.equal(code, 1);
    assert.match(body.tables[0].error, /read-only transaction/);
    assert.deepEqual(await source.rows('SELECT count(*) FROM orders'), [['50']]);

    const problems = async () => {
      const { connectors } = await worker.expect(200, 'GET', `/penstock/health?connector=${name}`);
      return connectors[0].problems.map(({ code }) => code);
    };
    await eventually(async () => assert.deepEqual(await problems(), ['SNAPSHOT_GIVEN_UP']));
    await worker.expect(204, 'DELETE', pathOf(name, body.id));
    await eventually(async () => assert.deepEqual(await problems(), []));
  });

  test('a polling source sends the rows that meet a condition, and refuses one that would write', async (t) => {
    const source = await postgresDatabase(t);
    await source.rows(`${ORDERS} CREATE SEQUENCE counter`);
    const name = await create(t, worker, source.database, {
      'connector.class': POLLING_SOURCE,
      ...configOf(source, CONFLUENT, { mode: 'incrementing', 'incrementing.column.name': 'id' }),
      'table.whitelist': 'orders',
      'topic.prefix': `${source.database}.`,
    });
    await awaitRecords(`${name}.orders`, 50);
    for (const where of ['true; DELETE FROM orders', "nextval('counter') > 0", 'nope = 1']) {
      await worker.expect(400, 'POST', pathOf(name), { tables: ['orders'], where });
    }
    const { id } = await worker.expect(202, 'POST', pathOf(name), { tables: ['orders'], where: 'id > 48' });
    assert.equal((await awaitEnd(worker, pathOf(name, id))).state, 'finished');
    assert.deepEqual(idsOf((await readTopic(`${name}.orders`)).slice(50)), [49, 50]);
    assert.deepEqual(await source.rows('SELECT count(*), (SELECT is_called FROM counter) FROM orders'), [['50', 'f']]);
  });
});
