import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BY_BOTH, BY_ID, BY_TIME, BY_XMIN, ordersIn, Poller, sorted, upTo } from '../support/poller.js';

const ORDER = 'snapshot.scan.order.columns';

export function passes(engine) {
  const { now, stamp } = engine.sql;
  const modes = [BY_ID, BY_BOTH, ...(engine.isPostgres ? [BY_XMIN] : [])];

  test('chosen columns, a condition, a start and a key', async (t) => {
    const db = await ordersIn(engine, t, { rows: 6 });
    const chosen = { 'table.columns': 'amount', 'table.where': 'amount = 1 OR amount % 2 = 0', 'key.enabled': 'true' };
    for (const start of [
      { ...BY_TIME, 'timestamp.initial': '1577836802000' },
      { ...BY_TIME, 'timestamp.initial.ms': '1577836802000', [ORDER]: 'amount' },
      { ...BY_ID, 'incrementing.initial': '2' },
    ]) {
      const poller = await Poller.start(t, db.config({ ...chosen, ...start }));
      await poller.exactly(2);
      const sent = poller.records.map(({ key, json }) => [key, json]);
      assert.deepEqual(sent, [
        [{ id: 4 }, '{"amount":4}'],
        [{ id: 6 }, '{"amount":6}'],
      ]);
    }
    const fromNow = await Poller.start(t, db.config({ ...BY_BOTH, 'timestamp.initial': '-1' }));
    await fromNow.exactly(0);
    await fromNow.stop();
    await db.query(`INSERT INTO orders VALUES (7, 7, ${now})`);
    await fromNow.start();
    await fromNow.exactly(1);
  });

  test('with several tracked columns, a change to any of them is sent', async (t) => {
    const db = await engine.database(t);
    await db.query(`CREATE TABLE two (id int PRIMARY KEY, paid ${stamp(6)} NULL, shipped ${stamp(6)} NOT NULL)`);
    await db.query("INSERT INTO two VALUES (1, '2020-01-01', '2020-01-02'), (2, NULL, '2021-01-01')");
    const tracked = { 'timestamp.column.name': 'paid,shipped', 'timestamp.columns.combine': 'greatest' };
    const poller = await Poller.start(t, db.config({ ...BY_TIME, ...tracked }));
    await poller.exactly(2);
    await db.query(`UPDATE two SET shipped = ${now} WHERE id = 1`);
    await poller.exactly(3);
  });

  for (const mode of modes) {
    test(`${mode.mode}: a sorted first pass resumes exactly, and misses no late commit`, async (t) => {
      const db = await ordersIn(engine, t, { rows: 60 });
      await db.query('UPDATE orders SET amount = CASE WHEN id % 9 = 0 THEN NULL ELSE id * 7 % 11 END');
      await db.query('DELETE FROM orders WHERE id = 55');
      const expected = await db.query('SELECT id FROM orders ORDER BY amount IS NULL, amount, id');
      const late = await db.connect();
      await late.query("BEGIN; INSERT INTO orders VALUES (55, -1, '2020-01-01 00:00:55')");
      const poller = new Poller(t, db.config({ ...mode, [ORDER]: 'amount', 'page.size': '4' })).restartOften(2);
      await poller.start();
      await poller.exactly(59);
      await late.query('COMMIT');
      await poller.exactly(60);
      assert.deepEqual(poller.column('id'), [...expected.map(({ id }) => Number(id)), 55]);
    });

    test(`${mode.mode}: a split first pass uses every task, and polls begin after it`, async (t) => {
      const db = await ordersIn(engine, t, { rows: 900 });
      await db.query('DELETE FROM orders WHERE id = 895');
      const late = await db.connect();
      await late.query("BEGIN; INSERT INTO orders VALUES (895, 0, '2020-01-01 00:14:55')");
      const config = db.config({ ...mode, 'snapshot.split.enabled': 'true', 'page.size': '100' });
      const poller = await new Poller(t, config, { maxTasks: 3 }).restartOften(4).start();
      await poller.exactly(899);
      await late.query('COMMIT');
      await poller.exactly(900);
      assert.deepEqual(sorted(poller.column('id')), upTo(900));
      const byTask = (task) => poller.records.filter(({ taskId }) => taskId === task).length;
      for (const task of [0, 1, 2]) assert.ok(byTask(task) >= 260, `task ${task} sent ${byTask(task)}`);
    });
  }

  test('bulk passes follow a sort column, or ranges of a sparse column', async (t) => {
    const db = await ordersIn(engine, t, { rows: 20 });
    await db.query('UPDATE orders SET amount = CASE WHEN id < 3 THEN NULL ELSE (20 - id) % 5 * 100000000 END');
    const amounts = (await db.query('SELECT amount FROM orders ORDER BY amount IS NULL, amount')).map(
      (row) => row.amount,
    );
    for (const key of [ORDER, 'page.range.column']) {
      const config = { mode: 'bulk', 'poll.interval.ms': '3600000', 'page.size': '3', [key]: 'amount' };
      const poller = await Poller.start(t, db.config(config));
      await poller.until(() => assert.equal(poller.table().passes, 1));
      assert.deepEqual(poller.column('amount'), amounts);
      assert.deepEqual(sorted(poller.column('id')), upTo(20));
    }
  });

  test('poll.max.rows.per.second holds reads back', async (t) => {
    const db = await ordersIn(engine, t, { rows: 600 });
    const began = performance.now();
    const poller = await Poller.start(t, db.config({ ...BY_ID, 'poll.max.rows.per.second': '1000' }));
    await poller.exactly(600);
    assert.ok(performance.now() - began >= 490);
  });

  test('full pages follow each other with no pause, and a paused reader gets all of a long statement', async (t) => {
    const db = await engine.database(t);
    await db.query(`CREATE TABLE wide (id ${engine.sql.serial}, body ${engine.isPostgres ? '' : 'medium'}text)`);
    await db.query(`INSERT INTO wide SELECT n, REPEAT('é', n * 400) FROM ${engine.sql.series(200)}`);
    for (const size of ['0', '30']) {
      const poller = new Poller(t, db.config({ ...BY_ID, 'page.size': size, 'poll.interval.ms': '3600000' }));
      const sizes = [];
      poller.afterBatch = ({ records }) => sizes.push(records.length) && db.query('SELECT 1');
      await poller.start();
      await poller.until(() => assert.equal(poller.records.length, 200));
      assert.ok(poller.records.every(({ value }) => value.body === 'é'.repeat(value.id * 400)));
      assert.ok(Math.max(...sizes) <= 52, 'a batch holds about a megabyte');
    }
  });

  for (const mode of modes) {
    test(`${mode.mode}: reconciliation finds deletes, silent updates and very late rows, across a restart`, async (t) => {
      const db = await ordersIn(engine, t, { rows: 3000 });
      await db.query('DELETE FROM orders WHERE id = 7');
      const reconciled = { 'reconcile.interval.ms': '30', 'key.enabled': 'true', 'gap.max.age.ms': '0' };
      const poller = await Poller.start(t, db.config({ ...mode, ...reconciled }));
      const awaitRound = async () => {
        const asked = new Date(Date.now() + 30).toISOString();
        await poller.until(() => assert.ok(poller.table().reconciliation.nextRoundAt > asked));
      };
      await poller.exactly(2999);
      await awaitRound();
      await poller.stop();
      await db.query('DELETE FROM orders WHERE id = 2 OR id > 2040');
      await db.query('UPDATE orders SET amount = 3001 - amount WHERE id IN (1500, 1501)');
      await db.query("INSERT INTO orders VALUES (7, 7, '2020-01-01 00:00:07')");
      await poller.start();
      await poller.exactly(2999 + 961 + 3);
      await poller.restart();
      await awaitRound();
      await awaitRound();
      const changes = poller.records.slice(2999);
      const keys = (isDelete) =>
        sorted(changes.filter(({ value }) => (value === null) === isDelete).map(({ key }) => key.id));
      assert.deepEqual(keys(false), [7, 1500, 1501]);
      assert.deepEqual(keys(true), [2, ...upTo(3000).slice(2040)]);
      assert.equal(poller.table().reconciliation.knownRows, 2039);
    });
  }
}
