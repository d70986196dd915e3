import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { postgresDatabase } from '../jdbc-sink/support/databases.js';
import { CONFLUENT, configOf } from '../jdbc-sink/support/sink.js';
import {
  awaitRows,
  countsOf,
  create,
  keepWriting,
  POLLING_SOURCE,
  penstock,
  QUICK_WORKER,
  startMirror,
  startSource,
  verify,
} from '../repair/support.js';
import { awaitRecords } from '../support/topics.js';
import { newCluster } from '../support/workers.js';

const ORDERS = `CREATE TABLE orders (id int PRIMARY KEY, n int, note text, at timestamp NOT NULL DEFAULT now());
  INSERT INTO orders SELECT n, n, 'note' FROM generate_series(1, 20) n;`;
const worker = await newCluster({ after }, QUICK_WORKER).startWorker();

const writeFirstRow = (t, source) =>
  keepWriting(t, source, (n) => `UPDATE orders SET n = ${100 + n}, at = now() WHERE id = 1`);

async function assertUndecided(t, ...args) {
  const { code, stdout, stderr } = await penstock(t, worker, 'verify', ...args);
  assert.equal(code, 3, stdout + stderr);
  assert.match(stdout, /20 rows, 0 missing, 0 extra, 0 different, 1 undecided\n {2}undecided {"id":1}\n/);
  assert.match(stdout, /No difference was found, but some rows were written too often to be compared/);
}

async function startPolling(t, settings) {
  const source = await postgresDatabase(t);
  await source.rows(ORDERS);
  const name = await create(t, worker, source.database, {
    'connector.class': POLLING_SOURCE,
    ...configOf(source, CONFLUENT, { 'incrementing.column.name': 'id', ...settings }),
    'table.whitelist': 'orders',
    'topic.prefix': `${source.database}.`,
  });
  await awaitRecords(`${name}.orders`, 20);
  return { source, name };
}

describe('verify, with a row that is written all the time', () => {
  test('finds its copy equal, or different in a column at rest, or else says that it cannot tell', async (t) => {
    const { source, name } = await startSource(t, worker, ORDERS);
    const copy = await postgresDatabase(t);
    const sink = await startMirror(t, worker, name, copy);
    await awaitRows(copy, 'SELECT count(*) FROM orders', [['20']]);
    await writeFirstRow(t, source);
    const equal = await verify(worker, name, { copy: sink });
    assert.deepEqual([equal.verdict, equal.topics[0].undecided.count], ['same', 0]);

    const spoil = async (assignment) => {
      await copy.rows(`CREATE OR REPLACE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN ${assignment}; RETURN NEW; END $$;
        CREATE OR REPLACE TRIGGER spoil BEFORE UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION spoil();
        ALTER TABLE orders ENABLE ALWAYS TRIGGER spoil`);
      await copy.rows('UPDATE orders SET id = id WHERE id = 1');
    };
    await spoil("NEW.note = 'spoilt'");
    const spoilt = await verify(worker, name, { copy: sink });
    assert.deepEqual([spoilt.verdict, countsOf(spoilt)], ['different', { orders: [0, 0, 1] }]);
    assert.ok(spoilt.topics[0].different.examples[0].fields.includes('note'));

    await spoil("NEW.n = -abs(NEW.n); NEW.note = 'note'");
    await assertUndecided(t, name, '--copy', sink);
  });

  test('cannot tell how many such rows a copy should have, if they have no key', async (t) => {
    const { source, name } = await startSource(t, worker, 'CREATE TABLE log AS SELECT 1 AS n');
    const copy = await postgresDatabase(t);
    const settings = { 'insert.mode': 'insert', 'primary.key.mode': 'none', 'delete.enabled': 'false' };
    const sink = await startMirror(t, worker, name, copy, settings);
    await awaitRows(copy, 'SELECT count(*) FROM log', [['1']]);
    await copy.rows('INSERT INTO log SELECT 1 FROM generate_series(1, 5000)');
    await keepWriting(t, source, () => 'INSERT INTO log VALUES (1)');
    const report = await verify(worker, name, { copy: sink });
    assert.equal(report.verdict, 'unknown');
    assert.ok(report.topics[0].undecided.count > 0);
  });

  test('finds the topic of a polling source equal', async (t) => {
    const { source, name } = await startPolling(t, { mode: 'timestamp+incrementing', 'timestamp.column.name': 'at' });
    await writeFirstRow(t, source);
    const report = await verify(worker, name);
    assert.deepEqual([report.verdict, report.topics[0].undecided.count], ['same', 0]);
  });

  test('does not call a topic equal that does not follow it', async (t) => {
    const { source, name } = await startPolling(t, { mode: 'incrementing' });
    const stop = await writeFirstRow(t, source);
    await assertUndecided(t, name);
    await stop();
    assert.deepEqual(countsOf(await verify(worker, name)), { orders: [0, 0, 1] });
  });
});
