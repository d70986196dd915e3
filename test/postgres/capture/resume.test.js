import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setTimeout as delay } from 'node:timers/promises';
import { startPostgres } from '#scripts/stack/index.js';
import { RetriableError } from '#src/api/index.js';
import { eventually } from '../../support/servers.js';
import { column, ids, interrupt, ORDER, reads, tableReport } from '../snapshot/support.js';
import { openSession, setUp } from '../support.js';
import { assertMirrors, eventsOf, MODE, opsOf, skipsBefore, TABLES, TOGETHER, wideTable } from './support.js';

const KEYLESS = 'ALTER TABLE orders DROP CONSTRAINT orders_pkey;';
const NEW_ROWS = 'INSERT INTO orders (id) SELECT generate_series(301, 310);';

/** Under exactly-once, a connector whose sorted snapshot has been cut short. */
async function interrupted(t, sql, config) {
  const { db, source } = await setUp(t, sql, { [ORDER]: 'id', ...config });
  source.contextExtras = { exactlyOnce: true };
  await interrupt(source, 100);
  return { db, source };
}

async function resume(db, source, meanwhile) {
  await db.query(meanwhile);
  await source.start();
  await assertMirrors(db, source, 'orders');
}

describe('a resumed snapshot', TOGETHER, () => {
  const TABLES_OF = [
    ['the default identity', wideTable('orders')],
    ['FULL identity', wideTable('orders', 'FULL')],
    ['no key', wideTable('orders') + KEYLESS],
  ];
  for (const [what, sql] of TABLES_OF) {
    test(`leaves the rows that were inserted meanwhile to the stream, with ${what}`, async (t) => {
      const { db, source } = await interrupted(t, sql);
      await resume(db, source, NEW_ROWS);
      assert.equal(opsOf(source, 'orders'), 'r'.repeat(300) + 'c'.repeat(10));
    });

    test(`has each row once after inserts in subtransactions and a freeze, with ${what}`, async (t) => {
      const { db, source } = await interrupted(t, sql);
      await db.query(
        `BEGIN; SAVEPOINT a; ${NEW_ROWS} RELEASE a; SAVEPOINT b; INSERT INTO orders VALUES (311); ROLLBACK TO b; COMMIT`,
      );
      await resume(db, source, 'VACUUM FREEZE orders');
    });

    test(`ends with the table after changes on both sides of its position, with ${what}`, async (t) => {
      const { db, source } = await interrupted(t, sql);
      await resume(
        db,
        source,
        `${NEW_ROWS} UPDATE orders SET id = -1 WHERE id = 299; UPDATE orders SET id = 500 WHERE id = 1;
         DELETE FROM orders WHERE id IN (2, 298, 301); INSERT INTO orders VALUES (298, 'again'); UPDATE orders SET v = 'z' WHERE id IN (3, 297)`,
      );
    });

    test(`ends with the table after a truncate, with ${what}`, async (t) => {
      const { db, source } = await interrupted(t, sql);
      await resume(db, source, `TRUNCATE orders; ${NEW_ROWS}`);
    });

    test(`ends with the table after a column has gained a default, with ${what}`, async (t) => {
      const { db, source } = await interrupted(t, sql);
      await resume(db, source, `ALTER TABLE orders ADD n int DEFAULT 7; ${NEW_ROWS}`);
    });
  }

  test('sends the NULL that a row held, although its column has become NOT NULL', async (t) => {
    const sql = `${wideTable('orders', 'FULL')} ALTER TABLE orders ADD cents int; UPDATE orders SET cents = nullif(id, 290)`;
    const { db, source } = await interrupted(t, sql);
    await resume(
      db,
      source,
      'UPDATE orders SET cents = 7 WHERE cents IS NULL; ALTER TABLE orders ALTER cents SET NOT NULL',
    );
    const history = eventsOf(source, 'orders').filter(({ key }) => key.id === 290);
    assert.deepEqual(
      history.map(({ value }) => [value.op, value.before?.cents, value.after.cents]),
      [
        ['r', undefined, null],
        ['u', null, 7],
      ],
    );
  });

  test('goes on exactly after a column is added', async (t) => {
    const { db, source } = await interrupted(t, wideTable('orders', 'FULL'));
    await resume(db, source, 'ALTER TABLE orders ADD n int; UPDATE orders SET n = 1 WHERE id IN (1, 300)');
    assert.equal(tableReport(source, 'public.orders').resumed, 'exact');
    assert.equal(opsOf(source, 'orders'), `${'r'.repeat(300)}uu`);
  });

  test('stays exact after more changes to other tables than it could hold', async (t) => {
    const sql = `${wideTable('orders', 'FULL')} CREATE TABLE noise (id int PRIMARY KEY, pad text)`;
    const { db, source } = await interrupted(t, sql, { [TABLES]: 'public.orders', [MODE]: 'all_tables' });
    await db.query(
      "INSERT INTO noise SELECT g, repeat('x', 1000000) FROM generate_series(1, 20) g; ALTER TABLE noise REPLICA IDENTITY FULL",
    );
    await resume(db, source, "DELETE FROM noise; UPDATE orders SET v = 'z' WHERE id = 300");
    assert.equal(tableReport(source, 'public.orders').resumed, 'exact');
    assert.equal(reads(source).at(-1).value.after.v, 'v300');
  });

  const DDL = [
    ['a renamed column', 'ALTER TABLE orders RENAME v TO w'],
    ['rewritten keys', 'ALTER TABLE orders ALTER id TYPE int USING id + 1000'],
    ['a swap', "DROP TABLE orders; CREATE TABLE orders AS SELECT 200 AS id, 'only' AS v"],
    [
      'a gap in the publication',
      'ALTER PUBLICATION dbz_publication DROP TABLE orders; DELETE FROM orders WHERE id IN (1, 300)',
    ],
    ['VACUUM FULL', 'VACUUM FULL orders'],
  ];
  for (const [what, sql] of DDL) {
    test(`ends with the table after ${what}`, async (t) => {
      const { db, source } = await interrupted(t, wideTable('orders'));
      await resume(db, source, sql);
    });
  }

  test('follows partitions that were dropped and attached meanwhile', async (t) => {
    const { db, source } = await interrupted(
      t,
      `${wideTable('spare')} CREATE TABLE orders (LIKE spare INCLUDING ALL) PARTITION BY RANGE (id);
       CREATE TABLE low PARTITION OF orders FOR VALUES FROM (1) TO (50); CREATE TABLE high PARTITION OF orders FOR VALUES FROM (50) TO (400);
       INSERT INTO orders TABLE spare; UPDATE spare SET id = -id`,
      { [TABLES]: 'public.orders' },
    );
    await resume(db, source, 'DROP TABLE low; ALTER TABLE orders ATTACH PARTITION spare FOR VALUES FROM (-400) TO (0)');
  });

  test('is followed by a table that was created meanwhile', async (t) => {
    const { db, source } = await interrupted(t, wideTable('orders'));
    await resume(db, source, 'CREATE TABLE items AS SELECT 1 AS id');
    await assertMirrors(db, source, 'items');
    assert.equal(ids(reads(source, 'orders')).length, 300);
  });

  test('waits for a standby that has come back without rows that it had shown', async (t) => {
    const primary = await startPostgres({ version: 18, settings: { autovacuum: 'off' } });
    t.after(() => primary.stop());
    const sql = `${wideTable('orders')} CREATE PUBLICATION dbz_publication FOR TABLE orders`;
    const { db, source } = await setUp(t, sql, { [ORDER]: 'id' }, { url: primary.url });
    // A page that is written out would keep the standby from opening before it has replayed that far.
    const standby = await startPostgres({
      replicaOf: primary,
      settings: { hot_standby_feedback: 'on', bgwriter_lru_maxpages: 0 },
    });
    t.after(() => standby.stop());
    const countOnStandby = async () => {
      const session = await openSession(t, { connection: { ...db.connection, port: standby.port } });
      return (await column(session, 'SELECT count(*)::int FROM orders').finally(() => session.end()))[0];
    };
    await db.query(NEW_ROWS);
    await eventually(async () => assert.equal(await countOnStandby(), 310));

    // A slot on a standby waits for the primary to log its running transactions.
    const nudging = setInterval(() => db.query('SELECT pg_log_standby_snapshot()').catch(() => {}), 100);
    await interrupt(source, 100, { 'database.port': `${standby.port}` }).finally(() => clearInterval(nudging));
    await standby.crash();
    await standby.start({ recovery_min_apply_delay: '1h' });
    assert.equal(await countOnStandby(), 300);
    await assert.rejects(
      source.start(),
      (error) => error instanceof RetriableError && /standby to catch up/.test(error.message),
    );

    await standby.restart();
    await eventually(() => source.start());
    await assertMirrors(db, source, 'orders');
  });
});

test('a snapshot goes on while DDL waits for it, although reading the catalog would queue behind that DDL', async (t) => {
  const { db, source } = await setUp(t, `${wideTable('orders')} CREATE PUBLICATION mine`, {
    'publication.name': 'mine',
  });
  if (await skipsBefore(t, db, 15)) return;
  await db.query('ALTER PUBLICATION mine ADD TABLE orders WHERE (id > 0)');
  source.onBatch = ({ records }) => records.length > 0 && source.pause();
  await (await source.start()).take(1);
  const altered = (await openSession(t, db)).query('ALTER TABLE orders ADD n int');
  const waiting = `SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`;
  await eventually(async () => assert.equal((await db.query(waiting)).rowCount, 1));
  // The catalog is due to be read a second after the start.
  await delay(1100);
  source.onBatch = () => {};
  source.resume();
  await source.until(() => reads(source).length === 300);
  await altered;
});
