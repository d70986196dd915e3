import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { eventually } from '../../support/servers.js';
import { column } from '../snapshot/support.js';
import { createSource, setUp, versionOf } from '../support.js';
import {
  applyRemedies,
  assertMirrors,
  assertRefused,
  capturing,
  eventsOf,
  ITEMS,
  large,
  MODE,
  mend,
  ORDERS,
  opsOf,
  published,
  run,
  settle,
  skipsBefore,
  TABLES,
  TOGETHER,
  table,
  topics,
  useRole,
  writes,
} from './support.js';

const NOTES = "CREATE TABLE notes (id int, v text); INSERT INTO notes VALUES (1, 'a'), (2, 'b');";
const MINE = { 'publication.name': 'mine' };
const identityOf = async (db, name) =>
  (await column(db, `SELECT relreplident FROM pg_class WHERE oid = '${name}'::regclass`))[0];

describe('the application', TOGETHER, () => {
  test('can still update a table without a key that is not captured, also a later one', async (t) => {
    const { db, source } = await capturing(t, ORDERS + NOTES, { [TABLES]: 'public.orders' });
    await db.query(`CREATE TABLE later AS TABLE notes; ${writes('notes') + writes('later') + writes('orders')}`);
    await assertMirrors(db, source, 'orders');
    assert.deepEqual(await published(db), ['orders']);
    assert.equal(await identityOf(db, 'notes'), 'd');
  });

  test('can still update a captured table without a key, and one with a key keeps its identity', async (t) => {
    const { db, source } = await capturing(t, ORDERS + NOTES);
    await db.query(writes('notes'));
    await assertMirrors(db, source, 'notes', 'orders');
    assert.deepEqual([await identityOf(db, 'notes'), await identityOf(db, 'orders')], ['f', 'd']);
  });

  test('can update a new table without a key both before and after it is captured', async (t) => {
    const { db, source } = await capturing(t, ORDERS);
    await db.query(NOTES + writes('notes'));
    await assertMirrors(db, source, 'notes');
    await db.query("UPDATE notes SET v = 'again'");
    await assertMirrors(db, source, 'notes');
  });

  test('can update a table again whose primary key was dropped', async (t) => {
    const { db, source } = await capturing(t, ORDERS);
    await db.query('ALTER TABLE orders DROP CONSTRAINT orders_pkey');
    await settle(db, source, async () => assert.equal(await identityOf(db, 'orders'), 'f'));
    await db.query(`${writes('orders')} INSERT INTO orders VALUES (1, 'twin')`);
    await assertMirrors(db, source, 'orders');
  });

  test('can update a table again that was given REPLICA IDENTITY NOTHING, and the task says how to go on', async (t) => {
    const { db, source } = await capturing(t, ORDERS);
    await db.query('ALTER TABLE orders REPLICA IDENTITY NOTHING');
    assert.match((await source.failure()).message, /public\.orders has REPLICA IDENTITY NOTHING/);
    await db.query(writes('orders'));
    await mend(db, source, /public\.orders has REPLICA IDENTITY NOTHING/);
    await assertMirrors(db, source, 'orders');
  });

  test('finds nothing changed by a validation or a refused start', async (t) => {
    const { db, source } = await setUp(t, `${NOTES} CREATE UNLOGGED TABLE scratch (id int PRIMARY KEY)`);
    await assertRefused(db, source, /public\.scratch is unlogged/);
    assert.deepEqual(await source.validate({ [TABLES]: 'public.notes' }), []);
    assert.deepEqual(await column(db, 'SELECT pubname FROM pg_publication'), []);
    assert.equal(await identityOf(db, 'notes'), 'd');
  });
});

describe("someone else's publication", TOGETHER, () => {
  test('is not altered for a listed table that it lacks', async (t) => {
    const { db, source } = await setUp(t, `${ORDERS + ITEMS + NOTES} CREATE PUBLICATION mine FOR TABLE items`, {
      ...MINE,
      [TABLES]: 'public.orders,public.items,public.notes',
    });
    const messages = await assertRefused(db, source, /mine does not send the changes of .*public\.orders/);
    assert.deepEqual(await published(db, 'mine'), ['items']);
    await applyRemedies(db, source, messages);
    await run(db, source);
    await db.query(writes('orders') + writes('items') + writes('notes'));
    await assertMirrors(db, source, 'orders', 'items', 'notes');
  });

  test('says which tables are meant where the config lists none, also when it gains one', async (t) => {
    const { db, source } = await capturing(t, `${ORDERS + ITEMS} CREATE PUBLICATION mine FOR TABLE items`, MINE);
    await db.query(writes('orders'));
    await assertMirrors(db, source, 'items');
    assert.deepEqual(topics(source), ['test.public.items']);
    await db.query('ALTER PUBLICATION mine ADD TABLE orders');
    await assertMirrors(db, source, 'orders', 'items');
  });

  test('keeps the tables that the connector has no use for', async (t) => {
    const { db, source } = await capturing(t, `${ORDERS + ITEMS} CREATE PUBLICATION mine FOR TABLE orders, items`, {
      ...MINE,
      [TABLES]: 'public.orders',
    });
    await db.query(writes('orders') + writes('items'));
    await assertMirrors(db, source, 'orders');
    assert.deepEqual(topics(source), ['test.public.orders']);
    assert.deepEqual(await published(db, 'mine'), ['items', 'orders']);
  });

  test('fails the task when a table leaves it, and the remedy closes the gap', async (t) => {
    const { db, source } = await capturing(
      t,
      `${ORDERS + ITEMS} CREATE PUBLICATION mine FOR TABLE orders, items`,
      MINE,
    );
    await db.query(`ALTER PUBLICATION mine DROP TABLE orders; ${writes('orders')}`);
    assert.match((await source.failure()).message, /does not send the changes of public\.orders/);
    await mend(db, source, /public\.orders/);
    await assertMirrors(db, source, 'orders', 'items');
    assert.equal(opsOf(source, 'items'), 'rr');
  });

  test('is refused if it leaves out deletes', async (t) => {
    const sql = `${ORDERS} CREATE PUBLICATION mine FOR TABLE orders WITH (publish = 'insert, update')`;
    const { db, source } = await setUp(t, sql, MINE);
    assert.deepEqual(await source.validate({ 'skipped.operations': 'd' }), []);
    await mend(db, source, /mine does not publish delete/);
    await db.query(writes('orders'));
    await assertMirrors(db, source, 'orders');
  });

  test('that leaves out deletes has a remedy that spares a table without a key', async (t) => {
    const sql = `${NOTES} CREATE PUBLICATION mine FOR TABLE notes WITH (publish = 'insert')`;
    const { db, source } = await setUp(t, sql, MINE);
    await mend(db, source, /mine does not publish update, delete/);
    await db.query(writes('notes'));
    await assertMirrors(db, source, 'notes');
  });

  test('loses no delete that was made while it left them out for a moment', async (t) => {
    const { db, source } = await capturing(t, `${ORDERS} CREATE PUBLICATION mine FOR TABLE orders`, MINE);
    await db.query("ALTER PUBLICATION mine SET (publish = 'insert')");
    await db.query(writes('orders'));
    assert.match((await source.failure()).message, /mine does not publish update, delete/);
    await mend(db, source, /mine does not publish/);
    await assertMirrors(db, source, 'orders');
  });

  test('need not publish truncates for the topic to follow one', async (t) => {
    const sql = `${ORDERS} CREATE PUBLICATION mine FOR TABLE orders WITH (publish = 'insert, update, delete')`;
    const { db, source } = await capturing(t, sql, MINE);
    await db.query("TRUNCATE orders; INSERT INTO orders VALUES (7, 'after')");
    await assertMirrors(db, source, 'orders');
  });

  test('for all tables loses no change that was made while a table was unlogged', async (t) => {
    const { db, source } = await capturing(t, `${ORDERS} CREATE PUBLICATION mine FOR ALL TABLES`, MINE);
    await source.stop();
    await db.query(`ALTER TABLE orders SET UNLOGGED; ${writes('orders')} ALTER TABLE orders SET LOGGED`);
    await source.start();
    await assertMirrors(db, source, 'orders');
  });

  test('for all tables sends a fixed-width table again after it was unlogged, and not after a truncate', async (t) => {
    const sql = 'CREATE TABLE pairs (id int PRIMARY KEY, n int); CREATE PUBLICATION mine FOR ALL TABLES';
    const { db, source } = await capturing(t, sql, MINE);
    await source.stop();
    await db.query('TRUNCATE pairs; INSERT INTO pairs VALUES (1, 1)');
    await source.start();
    await assertMirrors(db, source, 'pairs');
    assert.doesNotMatch(source.log.messages('info').join(), /will be sent again/);
    await source.stop();
    await db.query(`ALTER TABLE pairs SET UNLOGGED; UPDATE pairs SET n = 2; INSERT INTO pairs VALUES (2, 2);
      ALTER TABLE pairs SET LOGGED`);
    await source.start();
    await assertMirrors(db, source, 'pairs');
  });

  test('for a schema loses no change that was made while a table was in another', async (t) => {
    const { db, source } = await setUp(t, `${ORDERS} CREATE SCHEMA aside`, MINE);
    if (await skipsBefore(t, db, 15)) return;
    await db.query('CREATE PUBLICATION mine FOR TABLES IN SCHEMA public');
    await run(db, source);
    await source.stop();
    await db.query(
      `ALTER TABLE orders SET SCHEMA aside; ${writes('aside.orders')} ALTER TABLE aside.orders SET SCHEMA public`,
    );
    await source.start();
    await assertMirrors(db, source, 'orders');
  });

  test('may name a schema, whose new tables are then captured', async (t) => {
    const { db, source } = await setUp(t, `${ORDERS} CREATE SCHEMA shop; ${table('shop.carts')}`, MINE);
    if (await skipsBefore(t, db, 15)) return;
    await db.query('CREATE PUBLICATION mine FOR TABLES IN SCHEMA shop');
    await run(db, source);
    await db.query(table('shop.bills') + writes('shop.bills') + writes('shop.carts'));
    await assertMirrors(db, source, 'shop.carts', 'shop.bills');
    assert.deepEqual(topics(source), ['test.shop.bills', 'test.shop.carts']);
  });
});

describe("a publication's limits", TOGETHER, () => {
  test('a row filter binds the snapshot, and rows come and go as they cross it', async (t) => {
    const { db, source } = await setUp(t, `${ORDERS} INSERT INTO orders VALUES (11, 'c'), (12, 'd')`, MINE);
    if (await skipsBefore(t, db, 15)) return;
    await db.query(
      `UPDATE orders SET v = ${large('a')} WHERE id = 1; CREATE PUBLICATION mine FOR TABLE orders WHERE (id > 10)`,
    );
    await run(db, source);
    const filtered = { orders: 'SELECT * FROM orders WHERE id > 10' };
    await assertMirrors(db, source, filtered);
    await db.query('UPDATE orders SET id = 21 WHERE id = 1; UPDATE orders SET id = 3 WHERE id = 11');
    await assertMirrors(db, source, filtered);
  });

  test('a changed row filter brings and takes the rows that it now decides otherwise on', async (t) => {
    const { db, source } = await setUp(t, ORDERS, MINE);
    if (await skipsBefore(t, db, 15)) return;
    await db.query('CREATE PUBLICATION mine FOR TABLE orders WHERE (id = 1)');
    await run(db, source);
    await db.query('ALTER PUBLICATION mine SET TABLE orders WHERE (id > 1)');
    await assertMirrors(db, source, { orders: 'SELECT * FROM orders WHERE id > 1' });
  });

  test('a column list binds the snapshot, and a column that joins it is sent for the old rows', async (t) => {
    const { db, source } = await setUp(t, ORDERS, MINE);
    if (await skipsBefore(t, db, 15)) return;
    await db.query('CREATE PUBLICATION mine FOR TABLE orders (id)');
    await run(db, source);
    await db.query("INSERT INTO orders VALUES (3, 'c')");
    await settle(db, source);
    assert.deepEqual(
      eventsOf(source, 'orders').map(({ value }) => value.after),
      [{ id: 1 }, { id: 2 }, { id: 3 }],
    );
    await db.query('ALTER PUBLICATION mine SET TABLE orders (id, v)');
    await assertMirrors(db, source, 'orders');
  });

  test("each partition's own row filter binds its rows", async (t) => {
    const { db, source } = await setUp(
      t,
      `CREATE TABLE orders (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
       CREATE TABLE low PARTITION OF orders FOR VALUES FROM (0) TO (10); CREATE TABLE high PARTITION OF orders DEFAULT;
       INSERT INTO orders VALUES (1), (2), (11), (12)`,
      MINE,
    );
    if (await skipsBefore(t, db, 15)) return;
    await db.query('CREATE PUBLICATION mine FOR TABLE low WHERE (id % 2 = 0), high WHERE (id % 2 = 1)');
    await run(db, source);
    await db.query('INSERT INTO orders VALUES (3), (4), (13), (14)');
    await assertMirrors(db, source, { orders: 'SELECT * FROM orders WHERE id IN (2, 4, 11, 13)' });
  });
});

describe("the connector's own publication", TOGETHER, () => {
  for (const [how, mode] of [
    ['by default', {}],
    ['when filtered', { [MODE]: 'filtered' }],
  ]) {
    test(`serves two connectors ${how}, whichever of them restarts`, async (t) => {
      const { db, source } = await capturing(t, ORDERS + ITEMS, { ...mode, [TABLES]: 'public.orders' });
      const other = createSource(t, db, { ...mode, [TABLES]: 'public.items' });
      await run(db, other);
      await other.stop();
      await source.restart();
      await db.query(writes('orders') + writes('items'));
      await other.start();
      await assertMirrors(db, source, 'orders');
      await assertMirrors(db, other, 'items');
      assert.deepEqual([opsOf(source, 'orders'), opsOf(other, 'items')], ['rrcud', 'rrcud']);
      assert.deepEqual([topics(source), topics(other)], [['test.public.orders'], ['test.public.items']]);
    });
  }

  test('serves connectors that start at the same moment', async (t) => {
    const names = ['a', 'b', 'c'];
    const { db } = await setUp(t, names.map(table).join(''));
    const sources = names.map((name) => createSource(t, db, { [TABLES]: `public.${name}` }));
    await Promise.all(sources.map((source) => run(db, source)));
    await db.query(names.map(writes).join(''));
    for (const [index, name] of names.entries()) await assertMirrors(db, sources[index], name);
  });

  test('is not narrowed for the second connector by what the first one skips', async (t) => {
    const { db } = await capturing(t, ORDERS + ITEMS, { [TABLES]: 'public.orders', 'skipped.operations': 'd' });
    const other = createSource(t, db, { [TABLES]: 'public.items' });
    await applyRemedies(
      db,
      other,
      (await other.validate()).map(({ message }) => message),
    );
    await run(db, other);
    await db.query(writes('items'));
    await assertMirrors(db, other, 'items');
  });

  test('gets back a table that was taken out, and the changes that were missed', async (t) => {
    const { db, source } = await capturing(t, ORDERS + ITEMS);
    await db.query(`ALTER PUBLICATION dbz_publication DROP TABLE orders; ${writes('orders')}`);
    await assertMirrors(db, source, 'orders', 'items');
    assert.deepEqual(await published(db), ['items', 'orders']);
    assert.equal(opsOf(source, 'items'), 'rr');
  });

  test('has no gap for a table that was out of it only while the connector was stopped', async (t) => {
    const { db, source } = await capturing(t, ORDERS);
    await source.stop();
    await db.query(`ALTER PUBLICATION dbz_publication DROP TABLE orders; ${writes('orders')}`);
    await db.query('ALTER PUBLICATION dbz_publication ADD TABLE orders');
    await source.start();
    await assertMirrors(db, source, 'orders');
  });

  test("can be dropped without the loss of a change, if need be by the task's remedy", async (t) => {
    const { db, source } = await capturing(t, ORDERS);
    await source.stop();
    await db.query('DROP PUBLICATION dbz_publication');
    await db.query(writes('orders'));
    await source.start();
    // Postgres 18 passes over the changes that are older than the publication, where earlier versions fail on them.
    if ((await versionOf(db)) < 180_000) {
      assert.match((await source.failure()).message, /drop the slot and set snapshot\.mode=when_needed/);
      await eventually(() => db.query('SELECT pg_drop_replication_slot($1)', [source.config['slot.name']]));
      await source.start({ 'snapshot.mode': 'when_needed' });
    }
    await assertMirrors(db, source, 'orders');
  });

  test('gives up a table that is taken off the list', async (t) => {
    const { db, source } = await capturing(t, ORDERS + ITEMS);
    await source.restart({ [TABLES]: 'public.orders' });
    assert.deepEqual(await published(db), ['orders']);
  });
});

describe('a refusal has a remedy that works', TOGETHER, () => {
  const UNFIT = [
    ['an unlogged table', 'ALTER TABLE orders SET UNLOGGED', {}, /public\.orders is unlogged/],
    ['REPLICA IDENTITY NOTHING', 'ALTER TABLE orders REPLICA IDENTITY NOTHING', {}, /public\.orders has REPLICA/],
    [
      'a listed view',
      'CREATE VIEW recent AS TABLE orders',
      { [TABLES]: 'public.orders,public.recent' },
      /public\.recent is a view/,
    ],
    [
      'a listed materialized view',
      'CREATE MATERIALIZED VIEW recent AS TABLE orders',
      { [TABLES]: 'public.orders,public.recent' },
      /public\.recent is a .*view/,
    ],
    ['a name that needs quotes', 'CREATE UNLOGGED TABLE "Odd ""one""; --" (id int)', {}, /Odd "one"; -- is unlogged/],
  ];
  for (const [what, sql, config, pattern] of UNFIT) {
    test(`for ${what}`, async (t) => {
      const { db, source } = await setUp(t, ORDERS + sql, config);
      await mend(db, source, pattern);
      await db.query(writes('orders'));
      await assertMirrors(db, source, 'orders');
    });
  }

  test('for a role that may neither read nor publish, with every problem in one reply', async (t) => {
    const { db, source } = await setUp(t, `${ORDERS + NOTES} CREATE SCHEMA shop; ${table('shop.carts')}`);
    await useRole(t, db, source);
    await mend(db, source, /must have CREATE on the database/, /read public\.orders/, /read shop\.carts/);
    await db.query(writes('orders') + writes('notes') + writes('shop.carts'));
    await assertMirrors(db, source, 'orders', 'notes', 'shop.carts');
  });

  test("for a new table that the connector's role does not own", async (t) => {
    const { db, source } = await setUp(t, ORDERS);
    const role = await useRole(t, db, source);
    await db.query(`GRANT CREATE ON DATABASE ${db.name} TO ${role}; ALTER TABLE orders OWNER TO ${role}`);
    await run(db, source);
    await db.query(ITEMS + writes('orders'));
    assert.match((await source.failure()).message, /must own public\.items/);
    await mend(db, source, /must own public\.items/);
    await db.query(writes('items'));
    await assertMirrors(db, source, 'orders', 'items');
  });

  test('for row-level security that hides rows from the role', async (t) => {
    const { db, source } = await setUp(
      t,
      `${ORDERS} CREATE PUBLICATION dbz_publication FOR TABLE orders; GRANT SELECT ON orders TO PUBLIC;
       ALTER TABLE orders ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON orders USING (id = 1)`,
    );
    await useRole(t, db, source);
    await mend(db, source, /Row-level security hides rows of public\.orders/);
    await assertMirrors(db, source, 'orders');
  });

  test('for row-level security that is forced on the owner, by the policy that it suggests', async (t) => {
    const { db, source } = await setUp(
      t,
      `${ORDERS} CREATE PUBLICATION dbz_publication FOR TABLE orders;
       ALTER TABLE orders ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY`,
    );
    const role = await useRole(t, db, source);
    await db.query(`ALTER TABLE orders OWNER TO ${role}`);
    await assertRefused(db, source, /Row-level security hides rows of public\.orders.*USING \(true\)/);
    await db.query(`CREATE POLICY everything ON orders TO ${role} USING (true);
      CREATE POLICY few ON orders AS RESTRICTIVE USING (id = 1)`);
    await assertRefused(db, source, /Row-level security/);
    await db.query('DROP POLICY few ON orders');
    await run(db, source);
    await assertMirrors(db, source, 'orders');
  });

  test('for row-level security on a table that comes later', async (t) => {
    const { db, source } = await setUp(
      t,
      `${ORDERS} CREATE PUBLICATION dbz_publication FOR TABLE orders; GRANT SELECT ON orders TO PUBLIC`,
    );
    await useRole(t, db, source);
    await run(db, source);
    await db.query(`${ITEMS} GRANT SELECT ON items TO PUBLIC; ALTER TABLE items ENABLE ROW LEVEL SECURITY;
      ALTER PUBLICATION dbz_publication ADD TABLE items`);
    assert.match((await source.failure()).message, /Row-level security hides rows of public\.items/);
    await mend(db, source, /Row-level security hides rows of public\.items/);
    await assertMirrors(db, source, 'orders', 'items');
  });
});
