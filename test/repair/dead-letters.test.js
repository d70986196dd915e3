import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { postgresDatabase } from '../jdbc-sink/support/databases.js';
import { eventually } from '../support/servers.js';
import { newCluster } from '../support/workers.js';
import { awaitRows, penstock, QUICK_WORKER, replay, startMirror, startSource } from './support.js';

const worker = await newCluster({ after }, QUICK_WORKER).startWorker();
const ALL = 'SELECT * FROM orders ORDER BY id';

/** The copy refuses negative amounts, and notes of more than five characters. */
async function startStrictCopy(t, settings) {
  const { source, name } = await startSource(
    t,
    worker,
    'CREATE TABLE orders (id int PRIMARY KEY, amount int, note text); INSERT INTO orders VALUES (0, 0)',
  );
  const copy = await postgresDatabase(t);
  await copy.rows(
    'CREATE TABLE orders (id int PRIMARY KEY, amount int CONSTRAINT positive CHECK (amount >= 0), note text CONSTRAINT brief CHECK (length(note) <= 5))',
  );
  const sink = await startMirror(t, worker, name, copy, {
    'errors.tolerance': 'all',
    'errors.deadletterqueue.topic.name': `${name}-dead`,
    'errors.deadletterqueue.topic.replication.factor': '1',
    ...settings,
  });
  const list = () => worker.expect(200, 'GET', `/penstock/connectors/${sink}/dead-letters`);
  const awaitLetters = (count) => eventually(async () => assert.equal((await list()).count, count));
  return { source, copy, sink, list, awaitLetters };
}

describe('penstock dead-letters', { concurrency: true }, () => {
  test('lists by cause, and replays only what is still the last word on its row, once', async (t) => {
    const { source, copy, sink, list, awaitLetters } = await startStrictCopy(t);
    await source.rows("INSERT INTO orders VALUES (1, -1, 'a'), (2, -2, 'b'), (3, -3, 'c'), (4, 4, 'too long')");
    await awaitLetters(4);
    await source.rows(
      "UPDATE orders SET amount = 20 WHERE id = 2; DELETE FROM orders WHERE id = 3; INSERT INTO orders VALUES (5, 5, 'e')",
    );
    await awaitRows(copy, 'SELECT id FROM orders ORDER BY id', [['0'], ['2'], ['5']]);

    const listed = await penstock(t, worker, 'dead-letters', sink);
    assert.match(
      listed.stdout,
      /^4 dead letters in .*\n {2}3 from .*orders.*\n.*"positive".*\n(.*\n)? {2}1 from .*\n.*"brief"/,
    );

    await copy.rows('ALTER TABLE orders DROP CONSTRAINT positive');
    const first = await penstock(t, worker, 'dead-letters', '--replay', '--json', sink);
    assert.deepEqual([first.code, first.body], [1, { applied: 1, superseded: 2, failed: 1, discarded: 0 }]);
    assert.deepEqual(
      (await list()).causes.map(({ count }) => count),
      [1],
    );

    await copy.rows('ALTER TABLE orders DROP CONSTRAINT brief');
    assert.deepEqual(await replay(worker, sink), { applied: 1, superseded: 0, failed: 0, discarded: 0 });
    assert.deepEqual(await copy.rows(ALL), await source.rows(ALL));
    assert.equal((await list()).count, 0);
    assert.deepEqual(await replay(worker, sink), { applied: 0, superseded: 0, failed: 0, discarded: 0 });
  });

  test('replays letters that have no context headers, and discards the others on request', async (t) => {
    const { source, copy, sink, list, awaitLetters } = await startStrictCopy(t, {
      'errors.deadletterqueue.context.headers.enable': 'false',
    });
    await source.rows("INSERT INTO orders VALUES (1, -1, 'a'), (2, -2, 'b'), (3, 3, 'too long')");
    await awaitLetters(3);
    await source.rows('UPDATE orders SET amount = 20 WHERE id = 2');
    await awaitRows(copy, 'SELECT amount FROM orders WHERE id = 2', [['20']]);
    await copy.rows('ALTER TABLE orders DROP CONSTRAINT positive');
    assert.deepEqual(await replay(worker, sink), { applied: 1, superseded: 1, failed: 1, discarded: 0 });

    await copy.rows('ALTER TABLE orders DROP CONSTRAINT brief');
    assert.equal((await replay(worker, sink, { discard: true })).discarded, 1);
    assert.equal((await list()).count, 0);
    assert.deepEqual(await copy.rows('SELECT id, amount FROM orders ORDER BY id'), [
      ['0', '0'],
      ['1', '-1'],
      ['2', '20'],
    ]);
  });
});
