import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { catchUp, ids, ORDER, reads, runUntil } from '../snapshot/support.js';
import { ownServer } from '../stream/helpers.js';
import { openSession } from '../support.js';
import {
  assertMirrors,
  capturing,
  eventsOf,
  ITEMS,
  MODE,
  ORDERS,
  opsOf,
  published,
  settle,
  TABLES,
  TOGETHER,
  table,
  topics,
  wideTable,
  writes,
} from './support.js';

const ONE = { [TABLES]: 'public.orders' };
const BOTH = { [TABLES]: 'public.orders,public.items' };
const COPY =
  "CREATE TABLE next (LIKE orders INCLUDING ALL); INSERT INTO next VALUES (1, 'copied'), (2, 'copied'), (7, 'new');";
const MIGRATIONS = [
  [
    'swapped for a copy',
    `INSERT INTO orders VALUES (4, 'doomed'); ${COPY} DROP TABLE orders; ALTER TABLE next RENAME TO orders`,
  ],
  [
    'swapped, with the old one kept and written to',
    `${COPY} ALTER TABLE orders RENAME TO old; ALTER TABLE next RENAME TO orders; INSERT INTO old VALUES (5, 'old')`,
  ],
  ['dropped and made again', `INSERT INTO orders VALUES (4, 'doomed'); DROP TABLE orders; ${ORDERS}`],
  [
    'renamed, written to and renamed back',
    "ALTER TABLE orders RENAME TO away; INSERT INTO away VALUES (5, 'away'); ALTER TABLE away RENAME TO orders",
  ],
  [
    'swapped for a partitioned one',
    `INSERT INTO orders VALUES (4, 'moved'); ALTER TABLE orders RENAME TO old; CREATE TABLE orders (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
     ALTER TABLE orders ATTACH PARTITION old DEFAULT`,
  ],
];

describe('a table that comes', TOGETHER, () => {
  for (const [publication, mode] of [
    ["the connector's publication", {}],
    ['a publication for all tables', { [MODE]: 'all_tables' }],
  ]) {
    test(`by being added to the list gets its rows once, then its changes, in ${publication}`, async (t) => {
      const { db, source } = await capturing(t, ORDERS + ITEMS, { ...ONE, ...mode });
      await source.stop();
      await db.query(writes('items') + writes('orders'));
      await source.start(BOTH);
      await assertMirrors(db, source, 'orders', 'items');
      await db.query('DELETE FROM items WHERE id = 1');
      await source.restart();
      await assertMirrors(db, source, 'orders', 'items');
      assert.match(opsOf(source, 'items'), /^rrd+$/);
      assert.equal(opsOf(source, 'orders'), 'rrcud');
    });

    test(`by being created has each row once, also without a key, in ${publication}`, async (t) => {
      const { db, source } = await capturing(t, ORDERS, mode);
      await db.query(`${ITEMS} CREATE TABLE copied AS TABLE orders; CREATE SCHEMA shop; ${table('shop.carts')}`);
      await db.query(`${writes('items')} INSERT INTO copied VALUES (1, 'a')`);
      await assertMirrors(db, source, 'items', 'copied', 'shop.carts');
      assert.equal(opsOf(source, 'orders'), 'rr');
    });

    for (const [what, sql] of MIGRATIONS) {
      test(`by being ${what} has its topic follow, in ${publication}`, async (t) => {
        const { db, source } = await capturing(t, ORDERS, { ...ONE, ...mode });
        await db.query(sql);
        await db.query(writes('orders'));
        await assertMirrors(db, source, 'orders');
        assert.deepEqual(topics(source), ['test.public.orders']);
      });
    }
  }

  test('by a swap while the connector is stopped replaces the old rows', async (t) => {
    const { db, source } = await capturing(t, ORDERS, ONE);
    await source.stop();
    await db.query(MIGRATIONS[0][1]);
    await db.query(writes('orders'));
    await source.start();
    await assertMirrors(db, source, 'orders');
  });

  test('by trading names with another takes over its topic', async (t) => {
    const { db, source } = await capturing(t, ORDERS + ITEMS + writes('items'));
    await db.query(`INSERT INTO orders VALUES (8, 'before'); ALTER TABLE orders RENAME TO x; ALTER TABLE items RENAME TO orders;
      ALTER TABLE x RENAME TO items; INSERT INTO orders VALUES (9, 'after')`);
    await assertMirrors(db, source, 'orders', 'items');
  });

  test('by a new name or schema has all its rows in the new topic', async (t) => {
    const { db, source } = await capturing(t, `${ORDERS + ITEMS} CREATE SCHEMA shop`);
    await db.query(
      `ALTER TABLE orders RENAME TO sales; ALTER TABLE items SET SCHEMA shop; ${writes('sales') + writes('shop.items')}`,
    );
    await assertMirrors(db, source, 'sales', 'shop.items');
    await db.query('ALTER SCHEMA shop RENAME TO store; DELETE FROM store.items WHERE id = 1');
    await assertMirrors(db, source, 'store.items');
    assert.equal(opsOf(source, 'orders'), 'rr');
  });

  test('back to the list loses the rows that were deleted meanwhile', async (t) => {
    const { db, source } = await capturing(t, ORDERS + ITEMS, BOTH);
    await source.restart(ONE);
    await db.query(writes('items'));
    await settle(db, source);
    await source.restart(BOTH);
    await assertMirrors(db, source, 'items');
  });

  test('to a list that matched nothing at first is captured', async (t) => {
    const { db, source } = await capturing(t, ITEMS, ONE);
    await db.query(ORDERS);
    await assertMirrors(db, source, 'orders');
  });

  test('and goes between two looks at the catalog does not stop the task', async (t) => {
    const { db, source } = await capturing(t, ORDERS, { [MODE]: 'all_tables' });
    await db.query(`${ITEMS} DROP TABLE items; ${writes('orders')}`);
    await assertMirrors(db, source, 'orders');
    await db.query('CREATE TABLE items (id int PRIMARY KEY, v text); INSERT INTO items VALUES (7)');
    await assertMirrors(db, source, 'items');
  });

  test('without the order columns, or without any columns, is captured all the same', async (t) => {
    const { db, source } = await capturing(t, ORDERS, { [ORDER]: 'v' });
    await db.query('CREATE TABLE items AS SELECT 1 AS id; CREATE TABLE bare (); INSERT INTO bare DEFAULT VALUES');
    await assertMirrors(db, source, 'items', 'bare');
  });

  test('as a temporary table or a view is passed over', async (t) => {
    const { db, source } = await capturing(t, ORDERS);
    await db.query(`CREATE TEMP TABLE scratch AS TABLE orders; CREATE VIEW plain AS TABLE orders;
      CREATE MATERIALIZED VIEW stored AS TABLE orders; ${ITEMS}`);
    await assertMirrors(db, source, 'items');
    assert.deepEqual(topics(source), ['test.public.items', 'test.public.orders']);
  });

  test('is sorted by the order columns', async (t) => {
    const { db, source } = await capturing(t, ORDERS, { [ORDER]: 'v' });
    await db.query(`${ITEMS} INSERT INTO items VALUES (3, 'ab'), (4, '')`);
    await assertMirrors(db, source, 'items');
    assert.deepEqual(ids(eventsOf(source, 'items')), [4, 1, 3, 2]);
  });

  test('to the list sends only its changes where no snapshots are wanted', async (t) => {
    const { db, source } = await capturing(t, ORDERS + ITEMS, { ...ONE, 'snapshot.mode': 'no_data' });
    await source.restart(BOTH);
    await db.query(writes('items'));
    await settle(db, source);
    assert.equal(opsOf(source, 'items'), 'cud');
  });

  test('under constant writes has no gap and no repeat', async (t) => {
    const { db, source } = await capturing(t, `${ORDERS} CREATE TABLE items (id int, v text)`, ONE);
    const writer = await openSession(t, db);
    let isDone = false;
    const writing = (async () => {
      for (let id = 0; !isDone; id++) await writer.query('INSERT INTO items SELECT $1 FROM pg_sleep(0.002)', [id]);
    })();
    try {
      await source.restart(BOTH);
      await source.until(() => opsOf(source, 'items').includes('c'));
    } finally {
      isDone = true;
      await writing;
    }
    await assertMirrors(db, source, 'items');
  });
});

describe("a crash during a new table's snapshot", TOGETHER, () => {
  const KEYLESS = 'ALTER TABLE items DROP CONSTRAINT items_pkey';
  const STIR = `UPDATE items SET v = 'stirred' WHERE id IN (1, 299); DELETE FROM items WHERE id IN (2, 298);
    INSERT INTO items VALUES (0, 'first'), (400, 'last'); UPDATE items SET id = -1 WHERE id = 297;`;
  const CRASHES = [
    ['with FULL identity', wideTable('items', 'FULL'), STIR],
    ['with the default identity', wideTable('items'), STIR],
    ['without a key', wideTable('items') + KEYLESS, STIR],
    ['that is then truncated', wideTable('items'), "TRUNCATE items; INSERT INTO items VALUES (200, 'only');"],
    ['that is then swapped', wideTable('items'), `DROP TABLE items; ${ITEMS}`],
  ];

  async function crashed(t, sql) {
    const { db, source } = await capturing(t, ORDERS + sql, { ...ONE, [ORDER]: 'id' });
    await source.stop();
    await runUntil(source, () => reads(source, 'items').length >= 100, BOTH);
    assert.ok(reads(source, 'items').length < 290);
    return { db, source };
  }

  for (const [what, sql, meanwhile] of CRASHES) {
    test(`leaves no trace in a table ${what}`, async (t) => {
      const { db, source } = await crashed(t, sql);
      await db.query(meanwhile + writes('orders'));
      await source.start();
      await assertMirrors(db, source, 'orders', 'items');
      assert.equal(opsOf(source, 'orders'), 'rrcud');
    });
  }

  test('goes on where it stopped', async (t) => {
    const { db, source } = await crashed(t, wideTable('items'));
    await source.start();
    await assertMirrors(db, source, 'items');
    assert.equal(opsOf(source, 'items'), 'r'.repeat(300));
  });

  test('loses no rows when the table is off the list for a while', async (t) => {
    const { db, source } = await crashed(t, wideTable('items'));
    await source.start(ONE);
    await db.query(STIR);
    await settle(db, source);
    await source.restart(BOTH);
    await assertMirrors(db, source, 'items');
  });
});

describe('on a server of its own', () => {
  const server = ownServer();

  for (const [kind, sql] of [
    ['with a key', ITEMS],
    ['that needs an identity', 'CREATE TABLE items (id int, v text)'],
  ]) {
    test(`an open transaction's row arrives in a table ${kind} that joins the list, and no other waits for it`, async (t) => {
      const { db, source } = await capturing(t, ORDERS + sql, ONE, { url: server.url });
      const writer = await openSession(t, db);
      await writer.query("BEGIN; INSERT INTO items VALUES (3, 'open')");
      await source.restart(BOTH);
      await db.query(`${writes('orders')} INSERT INTO items VALUES (4, 'beside')`);
      await catchUp(db, source);
      assert.equal(opsOf(source, 'orders'), 'rrcud');
      assert.deepEqual(source.task.report().pendingTables, ['public.items']);
      await writer.query('COMMIT');
      await assertMirrors(db, source, 'items');
    });
  }

  test('the row of an open transaction that is then prepared arrives too', async (t) => {
    await server.restart({ max_prepared_transactions: 1 });
    const { db, source } = await capturing(t, ORDERS + ITEMS, ONE, { url: server.url });
    const writer = await openSession(t, db);
    await writer.query("BEGIN; INSERT INTO items VALUES (3, 'open')");
    await source.restart(BOTH);
    await source.until(() => source.log.messages('info').some((text) => text.includes('waits for open transactions')));
    await writer.query("PREPARE TRANSACTION 'later'");
    await db.query(writes('orders'));
    await catchUp(db, source);
    await db.query("COMMIT PREPARED 'later'");
    await assertMirrors(db, source, 'items');
  });

  test('a new table is found although nothing else is written', async (t) => {
    const { db, source } = await capturing(t, ORDERS, {}, { url: server.url });
    await db.query(ITEMS);
    await source.until(() => opsOf(source, 'items') === 'rr');
    assert.deepEqual(await published(db), ['items', 'orders']);
  });
});
