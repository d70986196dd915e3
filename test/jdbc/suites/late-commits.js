import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BY_BOTH, BY_ID, BY_TIME, BY_XMIN, ordersIn, Poller, sorted, upTo } from '../support/poller.js';

export function lateCommits(engine) {
  const { now, series, stamp } = engine.sql;
  const updateModes = [BY_TIME, BY_BOTH, ...(engine.isPostgres ? [BY_XMIN] : [])];

  for (const server of ['primary', 'replica']) {
    test(`a smaller id that commits after a restart arrives from the ${server}`, async (t) => {
      const db = await ordersIn(engine, t);
      const [late, undone] = [await db.connect(), await db.connect()];
      const insert = `INSERT INTO orders (amount, updated) VALUES (0, ${now})`;
      await late.query(`BEGIN; ${insert}`);
      await undone.query(`BEGIN; ${insert}`);
      await db.query(insert);
      await engine.awaitReplay();
      const poller = await Poller.start(t, db.config(BY_ID, engine[server]));
      await poller.exactly(1);
      await poller.restart();
      await late.query('COMMIT');
      await undone.query('ROLLBACK');
      await poller.exactly(2);
      await db.query(insert);
      await poller.exactly(3);
      assert.deepEqual(poller.column('id'), [3, 1, 4]);
      assert.equal(poller.offset(db.partition).incrementing, 4n);
      assert.equal(poller.table().gaps.open, 2);

      await poller.restart({ 'gap.max.age.ms': '0' });
      await db.query(insert);
      await poller.exactly(4);
      assert.deepEqual(poller.table().gaps, { open: 0, oldest: null, expired: 2 });
    });
  }

  for (const mode of updateModes) {
    test(`${mode.mode}: an update that commits polls later arrives once`, async (t) => {
      const db = await ordersIn(engine, t, { rows: 2 });
      const poller = await Poller.start(t, db.config(mode));
      await poller.exactly(2);
      const late = await db.connect();
      await late.query(`BEGIN; UPDATE orders SET amount = 10, updated = ${now} WHERE id = 1`);
      await db.query(`UPDATE orders SET amount = 20, updated = ${now} WHERE id = 2`);
      await poller.exactly(3);
      await poller.restart();
      await poller.exactly(3);
      await late.query('COMMIT');
      await poller.exactly(4);
      assert.deepEqual(poller.column('amount'), [1, 2, 20, 10]);
    });
  }

  test('a stalled replica does not use up the window', async (t) => {
    const db = await ordersIn(engine, t);
    const late = await db.connect();
    const [{ at }] = await db.query(`SELECT CAST(${now} AS char(26)) AS at`);
    const moment = `'${at.replace(/\+.*| +$/, '')}'`;
    await late.query(`BEGIN; INSERT INTO orders VALUES (1, 1, ${moment})`);
    await db.query(`INSERT INTO orders VALUES (2, 2, ${moment})`);
    await engine.awaitReplay();
    await engine.pauseReplay();
    t.after(engine.resumeReplay);
    await late.query('COMMIT');
    const poller = await Poller.start(t, db.config({ ...BY_BOTH, 'overlap.window.ms': '20' }, engine.replica));
    const stalledAt = Date.now();
    while (Date.now() < stalledAt + 200) await poller.exactly(1);
    await engine.resumeReplay();
    await poller.exactly(2);
  });

  test('versions that share a second all arrive, even one that returns to an earlier state', async (t) => {
    const db = await ordersIn(engine, t, { rows: 1, digits: 0 });
    const poller = await Poller.start(t, db.config({ ...BY_TIME, 'overlap.window.ms': '0' }));
    await poller.exactly(1);
    for (const [index, amount] of [2, 1, null].entries()) {
      await db.query(`UPDATE orders SET amount = ${amount}`);
      await poller.exactly(index + 2);
    }
    assert.deepEqual(poller.column('amount'), [1, 2, 1, null]);
  });

  test('a row that moves between two pages skips no other', async (t) => {
    const db = await ordersIn(engine, t, { rows: 10 });
    const poller = new Poller(t, db.config({ ...BY_TIME, 'page.size': '5' }));
    poller.afterBatch = async () => {
      if (poller.records.length !== 5) return;
      poller.afterBatch = () => {};
      await db.query(`UPDATE orders SET updated = ${now} WHERE id = 2; INSERT INTO orders VALUES (11, 11, ${now})`);
    };
    await poller.start();
    await poller.exactly(12);
    assert.deepEqual(sorted(poller.column('id')), sorted([2, ...upTo(11)]));
  });

  test('a column that is added between two pages is in the rows of the second', async (t) => {
    const db = await ordersIn(engine, t, { rows: 10 });
    const poller = new Poller(t, db.config({ ...BY_ID, 'page.size': '5', 'connection.backoff.ms': '1' }));
    poller.afterBatch = async () => {
      if (poller.records.length !== 5) return;
      poller.afterBatch = () => {};
      await db.query('ALTER TABLE orders ADD COLUMN note int DEFAULT 7');
    };
    await poller.start();
    await poller.exactly(10);
    assert.deepEqual(poller.column('note').slice(5), [7, 7, 7, 7, 7]);
  });

  for (const key of ['PRIMARY KEY', '']) {
    test(`20,000 rows of three timestamps arrive once in pages of 100, ${key ? 'with' : 'without'} a key`, async (t) => {
      const db = await engine.database(t);
      await db.query(`CREATE TABLE ties (id int ${key}, updated ${stamp(0)} NOT NULL)`);
      await db.query(
        `INSERT INTO ties SELECT n, CAST(CONCAT('2020-01-0', n % 3 + 1) AS date) FROM ${series(20_000)};` +
          'CREATE INDEX by_time ON ties (updated, id)',
      );
      const poller = new Poller(t, db.config({ ...BY_TIME, 'page.size': '100' })).restartOften(key ? 70 : 1);
      await poller.start();
      await poller.exactly(20_000);
      assert.ok(poller.restarts >= 2);
      assert.deepEqual(sorted(poller.column('id')), upTo(20_000));
    });
  }

  test('equal rows of a table without a key are each sent', async (t) => {
    const db = await engine.database(t);
    const insert = "INSERT INTO log VALUES ('same', '2020-01-01 00:00:00')";
    await db.query(`CREATE TABLE log (line text, updated ${stamp(0)} NOT NULL); ${insert}; ${insert}`);
    const poller = await Poller.start(t, db.config(BY_TIME));
    await poller.exactly(2);
    await poller.restart();
    await db.query(insert);
    await poller.exactly(3);
  });

  for (const server of ['primary', 'replica']) {
    test(`a window with more rows than are remembered loses and repeats none on the ${server}`, async (t) => {
      const db = await ordersIn(engine, t);
      await db.query(`INSERT INTO orders SELECT n, n, TIMESTAMP '2020-01-01 00:00:00' FROM ${series(500)}`);
      await engine.awaitReplay();
      const small = { ...BY_BOTH, 'overlap.max.rows': '50', 'overlap.window.ms': '50', 'batch.max.rows': '20' };
      const poller = await Poller.start(t, db.config(small, engine[server]));
      await poller.exactly(500);
      await db.query("INSERT INTO orders VALUES (501, 0, '2020-01-01 00:00:00')");
      await poller.exactly(501);
      assert.deepEqual(poller.column('id'), upTo(501));
    });
  }

  test('rows with a NULL, negative or ancient cursor are in the first pass', async (t) => {
    const db = await engine.database(t);
    await db.query(`CREATE TABLE odd (id int PRIMARY KEY, updated ${stamp(6)} NULL)`);
    await db.query(
      `INSERT INTO odd VALUES (-5, '1066-10-14 09:00:00'), (1, NULL), (2, NULL), (3, '1969-12-31 23:59:59.5')`,
    );
    for (const mode of [BY_TIME, BY_BOTH, BY_ID]) {
      const config = { ...mode, 'incrementing.column.name': 'id', 'validate.non.null': 'false', 'page.size': '1' };
      const poller = await new Poller(t, db.config(config)).restartOften().start();
      await poller.exactly(4);
      assert.deepEqual(sorted(poller.column('id')), [-5, 1, 2, 3]);
    }
  });

  test('local times arrive as the right instant, and without db.timezone are reported as in the future', async (t) => {
    const db = await ordersIn(engine, t);
    const instant = Date.now() - 1000;
    const inNairobi = new Date(instant + 3 * 3_600_000).toISOString().slice(0, -1);
    await db.query(`INSERT INTO orders VALUES (1, 1, '${inNairobi}')`);
    const poller = await Poller.start(t, db.config(BY_BOTH));
    await poller.exactly(0);
    assert.equal(poller.table().rowsInTheFuture, 1);
    await poller.restart({ 'db.timezone': 'Africa/Nairobi' });
    await poller.exactly(1);
    assert.deepEqual(poller.column('updated'), [1000 * instant]);
    assert.equal(poller.offset(db.partition).timestamp, BigInt(instant));

    const shifted = await Poller.start(t, db.config({ ...BY_BOTH, 'timestamp.delay.interval.ms': '-10800000' }));
    await shifted.exactly(1);
    assert.match(shifted.log.messages('warn').join(), /is negative.*set db.timezone/);
  });

  test('the hour that comes twice in autumn is read both times', async (t) => {
    const db = await ordersIn(engine, t);
    const poller = await Poller.start(t, db.config({ ...BY_TIME, 'db.timezone': 'America/New_York' }));
    for (const [index, time] of ['01:50', '01:10', '02:05'].entries()) {
      await db.query(`INSERT INTO orders VALUES (${index + 1}, 0, '2023-11-05 ${time}:00')`);
      await poller.exactly(index + 1);
    }
    assert.equal(poller.table().window.after, '2023-11-05 02:04:29.999999');
  });
}
