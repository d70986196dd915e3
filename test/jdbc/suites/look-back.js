import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BY_BOTH, BY_ID, BY_TIME, ordersIn, Poller, sorted, upTo, validate } from '../support/poller.js';

export function lookBack(engine) {
  const { now, series, serial, stamp } = engine.sql;
  const text = (sql) => (engine.isPostgres ? `(${sql})::text` : `CAST(${sql} AS char)`);
  const second = (n) => `'2020-01-01 00:00:${String(n).padStart(2, '0')}'`;

  for (const [mode, server] of [
    [BY_ID, 'replica'],
    [BY_TIME, 'replica'],
    [BY_BOTH, 'primary'],
  ]) {
    test(`${mode.mode}: a commit years late arrives once from the ${server}, though its neighbours leave`, async (t) => {
      const db = await ordersIn(engine, t, { rows: 9000 });
      await db.query('DELETE FROM orders WHERE id IN (7, 8)');
      const late = await db.connect();
      await late.query(`BEGIN; INSERT INTO orders VALUES (7, 7, ${second(7)}), (8, 8, ${second(8)})`);
      await engine.awaitReplay();
      const poller = await Poller.start(t, db.config({ ...mode, 'gap.max.age.ms': '0' }, engine[server]));
      await poller.exactly(8998);
      await poller.lookedBack();
      await poller.stop();
      // As many rows leave the range as arrive, so its count stays the same.
      await db.query(`DELETE FROM orders WHERE id IN (5, 6)`);
      await late.query('COMMIT');
      await engine.awaitReplay();
      await poller.start();
      await poller.exactly(9000);
      await db.query(`DELETE FROM orders WHERE id % 3 = 0; UPDATE orders SET amount = 0 WHERE id = 10`);
      await engine.awaitReplay();
      await poller.lookedBack();
      assert.deepEqual(poller.column('id').slice(8998), [7, 8]);
    });
  }

  test('an id that stays open while 21,000 later ones with gaps between them are read arrives once', async (t) => {
    const db = await ordersIn(engine, t, { rows: 1 });
    const late = await db.connect();
    await late.query(`BEGIN; INSERT INTO orders VALUES (3, 0, ${now})`);
    await db.query(`INSERT INTO orders SELECT 2 * n + 3, n, ${now} FROM ${series(21_000)}`);
    const poller = await Poller.start(t, db.config(BY_ID));
    await poller.exactly(21_001);
    await late.query('COMMIT');
    await poller.exactly(21_002);
    await poller.lookedBack();
    assert.deepEqual(poller.column('id').slice(21_001), [3]);
    assert.ok(poller.table().lookBack.bytes < 1000);
  });

  if (engine.isPostgres) {
    test('old ranges have their turn even if every statement is slow', async (t) => {
      const db = await ordersIn(engine, t, { rows: 1100 });
      const slowly = { 'table.where': '(SELECT pg_sleep(0.26)) IS NOT NULL', 'overlap.window.ms': '0' };
      const poller = await Poller.start(t, db.config({ ...BY_TIME, ...slowly }));
      await poller.until(() => assert.equal(poller.table().phase, 'polling'));
      await db.query(`INSERT INTO orders VALUES (0, 0, ${second(1)})`);
      await poller.until(() => assert.equal(poller.column('id')[1100], 0));
    });
  }

  test('a late update within the second of the version that was sent arrives', async (t) => {
    const db = await ordersIn(engine, t, { digits: 0 });
    const ago = (seconds) => `'${new Date(Date.now() - 1000 * seconds).toISOString().slice(0, 19)}'`;
    await db.query(`INSERT INTO orders VALUES (1, 1, ${second(1)}), (2, 2, ${ago(5)})`);
    const poller = await Poller.start(t, db.config(BY_BOTH));
    await poller.exactly(2);
    await poller.restart();
    await db.query(`INSERT INTO orders VALUES (3, 3, ${ago(600)})`);
    await poller.exactly(3);
    await db.query('UPDATE orders SET amount = 30 WHERE id = 3');
    await poller.exactly(4);
    assert.deepEqual(poller.column('amount'), [1, 2, 3, 30]);
  });

  test('a late row with no key arrives once, from a table and from a query with the time of reading', async (t) => {
    const db = await engine.database(t);
    await db.query(`CREATE TABLE log (line varchar(9), updated ${stamp(0)} NOT NULL);
      INSERT INTO log VALUES ('same', ${second(1)}), ('gone', ${second(1)}), ('last', ${second(59)})`);
    const query = { query: `SELECT log.*, ${now} AS seen FROM log`, 'topic.prefix': 'q' };
    const pollers = await Promise.all([{}, query].map((own) => Poller.start(t, db.config({ ...BY_TIME, ...own }))));
    const old = (poller) => poller.column('line').filter((line) => line !== 'last');
    for (const poller of pollers) await poller.lookedBack();
    await db.query(`UPDATE log SET line = 'same' WHERE line = 'gone'`);
    for (const poller of pollers) await poller.lookedBack();
    for (const poller of pollers) assert.deepEqual(old(poller).sort(), ['gone', 'same', 'same']);
  });

  test('rows that differ at each reading and have no key fail the task', async (t) => {
    const db = await ordersIn(engine, t, { rows: 60 });
    const query = `SELECT updated, ${engine.isPostgres ? 'random' : 'rand'}() AS noise FROM orders`;
    const poller = await Poller.start(t, db.config({ ...BY_TIME, query, 'topic.prefix': 'q' }));
    assert.match(await poller.failed(), /different each time that it is read.*Set key.columns/);
  });

  test("after a JVM connector's offset, the rows before it are not sent, and a late one among them is", async (t) => {
    const db = await ordersIn(engine, t, { rows: 10_000 });
    for (const mode of [BY_ID, BY_BOTH]) {
      await db.query('DELETE FROM orders WHERE id IN (7, 9000)');
      const poller = new Poller(t, db.config(mode));
      poller.storeOffset(db.partition, { timestamp: 1577836800000n + 9_999_000n, incrementing: 9999n });
      await poller.start();
      await poller.lookedBack();
      await db.query(`INSERT INTO orders VALUES (7, 0, ${second(7)}), (9000, 0, '2020-01-01 02:30:00')`);
      await poller.exactly(3);
      await poller.lookedBack();
      assert.deepEqual(sorted(poller.column('id')), [7, 9000, 10_000]);
      await poller.stop();
    }
  });

  test('a late commit of far more rows than a range holds arrives once, through restarts', async (t) => {
    const db = await ordersIn(engine, t, { rows: 60 });
    const poller = await Poller.start(t, db.config(BY_BOTH));
    await poller.exactly(60);
    poller.restartOften(7);
    await db.query(`INSERT INTO orders SELECT n + 60, n, ${second(3)} FROM ${series(20_000)}`);
    await poller.until(() => assert.ok(poller.records.length >= 20_060));
    poller.afterBatch = () => {};
    await poller.lookedBack();
    assert.deepEqual(sorted(poller.column('id')), upTo(20_060));
  });

  if (engine.name === 'mariadb') {
    test('once old ranges are sketches, late rows still arrive, and a purge repeats only a few neighbours', async (t) => {
      const db = await ordersIn(engine, t, { rows: 60_000 });
      const poller = new Poller(t, db.config(BY_BOTH));
      // As one of many tables that share a task's memory, it has too little to list every row.
      const { startTask } = poller.connector;
      poller.connector.startTask = async (...args) =>
        Object.defineProperty(await startTask(...args), 'tableCount', { get: () => 64, set() {} });
      await poller.start();
      await poller.exactly(60_000);
      await poller.lookedBack();
      assert.ok(poller.table().lookBack.bytes <= 256 * 1024);
      await db.query(`DELETE FROM orders WHERE id < 200; INSERT INTO orders VALUES (-1, 0, ${second(1)})`);
      await poller.exactly(60_001);
      await poller.lookedBack();
      await poller.stop();
      await db.query(`DELETE FROM orders WHERE id < 2000; INSERT INTO orders VALUES (-2, 0, '2020-01-01 01:00:00')`);
      await poller.start();
      await poller.lookedBack();
      const later = poller.column('id').slice(60_001);
      assert.equal(poller.table().lookBack.rangesSentAgain, 1);
      assert.ok(later.includes(-2) && later.length < 500, `${later.length} rows were sent`);
    });
  }

  test('ids that start again are noticed, whether or not they pass the old ones, and an update is no restart', async (t) => {
    const db = await engine.database(t);
    await db.query(`CREATE TABLE notes (id ${serial}, note varchar(20), state int)`);
    const load = (name, count) =>
      db.query(`TRUNCATE notes ${engine.isPostgres ? 'RESTART IDENTITY' : ''};
        INSERT INTO notes (note, state) SELECT CONCAT('${name}', n), 0 FROM ${series(count)} ORDER BY n`);
    const notes = (name, count) => upTo(count).map((n) => name + n);
    await load('a', 9);
    const poller = await Poller.start(t, db.config(BY_ID));
    await poller.exactly(9);
    // Only Postgres can tell an update of every row from a reload.
    await db.query(`UPDATE notes SET state = 1 ${engine.isPostgres ? '' : 'WHERE id <> 5'}`);
    await poller.exactly(9);
    await load('b', 4);
    await poller.exactly(13);
    await poller.stop();
    await load('c', 12);
    await poller.start();
    await poller.exactly(25);
    await db.query('DELETE FROM notes WHERE id > 10');
    await poller.settle();
    await db.query("INSERT INTO notes VALUES (11, 'd1', 0)");
    await poller.exactly(26);
    assert.deepEqual(poller.column('note'), [...notes('a', 9), ...notes('b', 4), ...notes('c', 12), 'd1']);
    assert.equal(poller.offset({ protocol: '1', table: db.qualified('notes') }).incrementing, 11n);
  });

  test('a text column is tracked as an id and as a time, in the order of its collation', async (t) => {
    const db = await engine.database(t);
    await db.query(`CREATE TABLE docs (code varchar(20) PRIMARY KEY, n int, version varchar(20) NOT NULL);
      INSERT INTO docs SELECT CONCAT('k', ${text('100 + n')}), n, '2020-02' FROM ${series(30)}`);
    const byCode = { ...BY_ID, 'incrementing.column.name': 'code' };
    const byVersion = { ...BY_TIME, 'timestamp.column.name': 'version' };
    const configs = [
      [byCode, [0, 31]],
      [{ ...byCode, 'incrementing.initial': 'k110' }, [31], 20],
      [byVersion, [0, 31, 50]],
      [{ ...byCode, ...byVersion, mode: 'timestamp+incrementing', 'snapshot.scan.order.columns': 'n' }, [0, 31, 50]],
    ];
    const start = ([own]) => new Poller(t, db.config({ ...own, 'page.size': '8' })).restartOften().start();
    const pollers = await Promise.all(configs.map(start));
    for (const [index, poller] of pollers.entries()) await poller.exactly(configs[index][2] ?? 30);
    await db.query(`INSERT INTO docs VALUES ('a''', 0, '2020-01'), ('z', 31, '2020-03');
      UPDATE docs SET n = 50, version = '2020-04' WHERE n = 15`);
    for (const [index, [, later, first = 30]] of configs.entries()) {
      await pollers[index].exactly(first + later.length);
      assert.deepEqual(sorted(pollers[index].column('n').slice(first)), later);
    }
    const [problem] = await validate(db.config({ ...byVersion, 'timestamp.initial': '5' }));
    assert.match(problem.message, /timestamp.initial cannot apply, since "version" of table \w+.docs is text/);
  });

  for (const key of ['id', 'id,amount']) {
    test(`a row with the key ${key} that is sent just before a crash, and then deleted, gets its tombstone`, async (t) => {
      const db = await ordersIn(engine, t, { rows: 1 });
      const reconciled = { 'reconcile.interval.ms': '30', 'key.enabled': 'true', 'key.columns': key };
      const poller = await Poller.start(t, db.config({ ...BY_ID, ...reconciled }));
      await poller.exactly(1);
      let stored;
      poller.afterBatch = ({ storeNow }) => {
        if (storeNow) stored = { offsets: new Map(poller.offsets), state: new Map(poller.state) };
      };
      await db.query(`INSERT INTO orders VALUES (2, 2, ${now})`);
      await poller.exactly(2);
      await poller.stop();
      Object.assign(poller, stored);
      await db.query('DELETE FROM orders WHERE id = 2');
      await poller.start();
      await poller.exactly(3);
      assert.deepEqual([poller.records[2].key, poller.records[2].value], [poller.records[1].key, null]);
      assert.ok(stored && ![...poller.state.keys()].some((name) => name.includes('/intent/')));
    });
  }

  test('reconciliation works for keys of text, of several columns, of wide numbers and of enums', async (t) => {
    const db = await engine.database(t);
    if (engine.isPostgres) await db.query("CREATE TYPE size AS ENUM ('z', 'a', 'm')");
    const keys = {
      named: ['a varchar(9)', 'a', ["'é'", "'B'", "'c'"]],
      pairs: ['a int, b date', 'a, b', ["1, '2020-01-02'", "1, '2020-01-01'", "-1, '2020-01-01'"]],
      wide: ['a decimal(30, 0)', 'a', ['1', '1e25', '2e25']],
      sized: [`a ${engine.isPostgres ? 'size' : "enum('z', 'a', 'm')"}`, 'a', ["'z'", "'a'", "'m'"]],
    };
    for (const [table, [columns, key, values]] of Object.entries(keys)) {
      await db.query(`CREATE TABLE ${table} (${columns}, n int, updated ${stamp(6)} NOT NULL, PRIMARY KEY (${key}));
        INSERT INTO ${table} VALUES ${values.map((value, n) => `(${value}, ${n}, '202${n}-01-01')`)}`);
    }
    const reconciled = { 'reconcile.interval.ms': '30', 'key.enabled': 'true', 'page.size': '2' };
    const poller = await Poller.start(t, db.config({ ...BY_TIME, ...reconciled }));
    await poller.exactly(12);
    await poller.stop();
    for (const table of Object.keys(keys)) {
      await db.query(`DELETE FROM ${table} WHERE n = 1; UPDATE ${table} SET n = 10 WHERE n = 0`);
    }
    await poller.start();
    await poller.exactly(20);
    for (const table of Object.keys(keys)) {
      const [first, deleted, , ...later] = poller.records.filter(({ topic }) => topic === table);
      assert.deepEqual(
        later.map(({ key, value }) => [key, value?.n]),
        [
          [first.key, 10],
          [deleted.key, undefined],
        ],
      );
    }
  });
}
