import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { startPostgres } from '#scripts/stack/index.js';
import { ids, ORDER } from '../snapshot/support.js';
import { setUp } from '../support.js';
import {
  applyRemedies,
  assertMirrors,
  assertRefused,
  capturing,
  eventsOf,
  large,
  MODE,
  mend,
  ORDERS,
  opsOf,
  published,
  run,
  TABLES,
  TOGETHER,
  topics,
  useRole,
  writes,
} from './support.js';

const partitioned = (key = 'PRIMARY KEY') => `
  CREATE TABLE orders (id int ${key}, v text) PARTITION BY RANGE (id);
  CREATE TABLE low PARTITION OF orders FOR VALUES FROM (0) TO (10);
  CREATE TABLE high PARTITION OF orders FOR VALUES FROM (10) TO (20);
  INSERT INTO orders VALUES (1, 'd'), (2, 'b'), (11, 'c'), (12, 'a');`;
/** Its columns are in another order than the root's, with a dropped one among them. */
const SPARE = `
  CREATE TABLE spare (v text, gone int, id int NOT NULL); ALTER TABLE spare DROP gone;
  INSERT INTO spare VALUES ('z', 21), ('y', 22);`;
const ATTACH = 'ALTER TABLE orders ATTACH PARTITION spare FOR VALUES FROM (20) TO (30);';
const ROOT = { [TABLES]: 'public.orders' };

const KINDS = [
  ['with a key', partitioned(), ROOT],
  ['without a key', partitioned(''), ROOT],
  ['published by its root', partitioned(), { ...ROOT, 'publish.via.partition.root': 'true' }],
  ['without a key, published by its root', partitioned(''), { ...ROOT, 'publish.via.partition.root': 'true' }],
  ['in a publication for all tables', partitioned(), { ...ROOT, [MODE]: 'all_tables' }],
];

describe('the topic of a partitioned table', TOGETHER, () => {
  for (const [kind, sql, config] of KINDS) {
    test(`${kind} follows writes, row movement, and partitions that come`, async (t) => {
      const { db, source } = await capturing(t, sql + SPARE, config);
      await db.query(
        `${writes('orders')} UPDATE orders SET id = 4 WHERE id = 11; INSERT INTO high VALUES (13, 'direct')`,
      );
      await assertMirrors(db, source, 'orders');
      assert.equal(opsOf(source, 'orders'), 'rrrrcuddcc');
      await db.query(`${ATTACH} INSERT INTO orders VALUES (23, 'x');
        CREATE TABLE rest PARTITION OF orders DEFAULT; INSERT INTO orders VALUES (31, 'w')`);
      await assertMirrors(db, source, 'orders');
      await db.query("UPDATE orders SET v = 'all'; UPDATE orders SET id = 32 WHERE id = 21");
      await assertMirrors(db, source, 'orders');
      assert.deepEqual(topics(source), ['test.public.orders']);
    });

    test(`${kind} loses the rows of a partition that is truncated, detached or dropped`, async (t) => {
      const { db, source } = await capturing(t, sql + SPARE + ATTACH, config);
      await db.query("TRUNCATE low; INSERT INTO orders VALUES (5, 'after')");
      await assertMirrors(db, source, 'orders');
      await db.query(
        "UPDATE orders SET v = 'last'; ALTER TABLE orders DETACH PARTITION high; INSERT INTO high VALUES (14, 'apart')",
      );
      await assertMirrors(db, source, 'orders');
      await db.query(
        "INSERT INTO orders VALUES (24, 'doomed'); DROP TABLE spare; INSERT INTO orders VALUES (6, 'kept')",
      );
      await assertMirrors(db, source, 'orders');
    });

    test(`${kind} catches up on partitions that came and went while the connector was stopped`, async (t) => {
      const { db, source } = await capturing(t, sql + SPARE, config);
      await source.stop();
      await db.query(`${writes('orders')} ${ATTACH} INSERT INTO orders VALUES (23, 'x'), (13, 'y')`);
      await db.query('DROP TABLE high');
      await source.start();
      await assertMirrors(db, source, 'orders');
    });
  }

  test('gets one truncate when the root is truncated', async (t) => {
    const { db, source } = await capturing(t, partitioned());
    await db.query("TRUNCATE orders; INSERT INTO orders VALUES (5, 'after')");
    await assertMirrors(db, source, 'orders');
    assert.equal(opsOf(source, 'orders'), 'rrrrtc');
  });

  test('gets only the new rows when a partition is attached', async (t) => {
    const { db, source } = await capturing(t, partitioned() + SPARE, ROOT);
    await db.query(ATTACH);
    await assertMirrors(db, source, 'orders');
    assert.deepEqual(ids(eventsOf(source, 'orders').slice(4)).sort(), [21, 22]);
  });

  test('has what happened to a partition between its detachment and its return', async (t) => {
    const { db, source } = await capturing(t, partitioned(), ROOT);
    await source.stop();
    await db.query('ALTER TABLE orders DETACH PARTITION low');
    await db.query(writes('low'));
    await db.query('ALTER TABLE orders ATTACH PARTITION low FOR VALUES FROM (0) TO (10)');
    await source.start();
    await assertMirrors(db, source, 'orders');
  });

  test('has what happened below a partitioned partition while that was detached', async (t) => {
    const { db, source } = await capturing(
      t,
      `${partitioned()} CREATE TABLE middle PARTITION OF orders DEFAULT PARTITION BY RANGE (id);
       CREATE TABLE bottom PARTITION OF middle DEFAULT; INSERT INTO orders VALUES (31, 'w')`,
      ROOT,
    );
    await source.stop();
    await db.query('ALTER TABLE orders DETACH PARTITION middle');
    await db.query('UPDATE middle SET id = 32');
    await db.query('ALTER TABLE orders ATTACH PARTITION middle DEFAULT');
    await source.start();
    await assertMirrors(db, source, 'orders');
  });

  test('under a new name has the changes that follow its snapshot at once', async (t) => {
    const { db, source } = await capturing(t, partitioned());
    await source.stop();
    await db.query('ALTER TABLE orders RENAME TO sales');
    source.onBatch = async () => {
      if (!opsOf(source, 'sales').endsWith('rrrr')) return;
      source.onBatch = () => {};
      await db.query(writes('sales'));
    };
    await source.start();
    await source.until(() => opsOf(source, 'sales').endsWith('cud'));
    await assertMirrors(db, source, 'sales');
    assert.equal(opsOf(source, 'orders'), 'rrrr');
  });

  test('has the later changes of a table that was filled and attached in one transaction, on Postgres 14', async (t) => {
    const server = await startPostgres({ version: 14 });
    t.after(() => server.stop());
    const { db, source } = await capturing(t, partitioned(), ROOT, { url: server.url });
    await db.query(SPARE + ATTACH);
    await assertMirrors(db, source, 'orders');
    await db.query("UPDATE orders SET v = 'later'");
    await assertMirrors(db, source, 'orders');
  });

  test('has no rows of a partition that was both created and detached while the connector was stopped', async (t) => {
    const { db, source } = await capturing(t, partitioned(), ROOT);
    await source.stop();
    await db.query("CREATE TABLE rest PARTITION OF orders DEFAULT; INSERT INTO orders VALUES (31, 'w')");
    await db.query('ALTER TABLE orders DETACH PARTITION rest');
    await source.start();
    await assertMirrors(db, source, 'orders');
  });

  test('keeps a row that moved out of a partition which was then dropped, and one that moved in does not stay', async (t) => {
    const { db, source } = await capturing(t, partitioned());
    await source.stop();
    await db.query('UPDATE orders SET id = 3 WHERE id = 11; UPDATE orders SET id = 13 WHERE id = 1; DROP TABLE high');
    await source.start();
    await assertMirrors(db, source, 'orders');
  });

  test('is the only one without a list, at any depth and across schemas', async (t) => {
    const { db, source } = await capturing(
      t,
      `${partitioned()} CREATE SCHEMA cold;
       CREATE TABLE cold.rest PARTITION OF orders DEFAULT PARTITION BY HASH (id);
       CREATE TABLE cold.even PARTITION OF cold.rest FOR VALUES WITH (MODULUS 2, REMAINDER 0);
       CREATE TABLE cold.odd PARTITION OF cold.rest FOR VALUES WITH (MODULUS 2, REMAINDER 1);
       INSERT INTO orders SELECT generate_series(30, 39)`,
    );
    await db.query('UPDATE orders SET id = id + 100');
    await assertMirrors(db, source, 'orders');
    assert.deepEqual(topics(source), ['test.public.orders']);
  });

  test('follows a table that had no partitions at first', async (t) => {
    const { db, source } = await capturing(
      t,
      `CREATE TABLE orders (id int PRIMARY KEY, v text) PARTITION BY RANGE (id)`,
    );
    await db.query("CREATE TABLE rest PARTITION OF orders DEFAULT; INSERT INTO orders VALUES (1, 'a')");
    await assertMirrors(db, source, 'orders');
  });

  test('keeps a large value whose row moves to another partition', async (t) => {
    const { db, source } = await capturing(t, `${partitioned()} UPDATE orders SET v = ${large('a')}`);
    await db.query('UPDATE orders SET id = 15 WHERE id = 1; UPDATE orders SET id = 3 WHERE id = 2');
    await assertMirrors(db, source, 'orders');
  });

  test('keeps rows apart whose key is unique only within each partition', async (t) => {
    const { db, source } = await setUp(
      t,
      `CREATE TABLE orders (id int NOT NULL, v text) PARTITION BY LIST (v);
       CREATE TABLE a PARTITION OF orders (PRIMARY KEY (id)) FOR VALUES IN ('a');
       CREATE TABLE b PARTITION OF orders (PRIMARY KEY (id)) FOR VALUES IN ('b');
       INSERT INTO orders VALUES (1, 'a'), (1, 'b'), (2, 'a'), (2, 'b')`,
    );
    await applyRemedies(
      db,
      source,
      (await source.validate()).map(({ message }) => message),
    );
    await run(db, source);
    await db.query("DELETE FROM a WHERE id = 1; UPDATE orders SET id = 3 WHERE (id, v) = (2, 'b')");
    await assertMirrors(db, source, 'orders');
  });

  test('needs no privilege on the partitions', async (t) => {
    const { db, source } = await setUp(
      t,
      `${partitioned() + SPARE} CREATE PUBLICATION dbz_publication FOR TABLE orders; GRANT SELECT ON orders TO PUBLIC`,
    );
    await useRole(t, db, source);
    await run(db, source);
    await db.query(writes('orders') + ATTACH);
    await assertMirrors(db, source, 'orders');
  });
});

describe('partitions', TOGETHER, () => {
  test("are sorted together by the root's order columns, and so is one that is attached", async (t) => {
    const { db, source } = await capturing(t, partitioned() + SPARE, { ...ROOT, [`${ORDER}.public.orders`]: 'v' });
    await db.query(ATTACH);
    await assertMirrors(db, source, 'orders');
    assert.deepEqual(ids(eventsOf(source, 'orders')), [12, 2, 11, 1, 22, 21]);
  });

  test("with topics of their own take the root's order columns and masks", async (t) => {
    const { db, source } = await capturing(t, `${partitioned()} ALTER TABLE orders ADD note text DEFAULT 'secret'`, {
      'publish.via.partition.root': 'false',
      [`${ORDER}.public.orders`]: 'v',
      'column.mask.with.3.chars': 'public.orders.note',
    });
    assert.deepEqual(ids(eventsOf(source, 'low')), [2, 1]);
    await db.query("CREATE TABLE rest PARTITION OF orders DEFAULT; INSERT INTO orders VALUES (31, 'w'), (3, 'x')");
    const masked = (name) => ({ [name]: `SELECT id, v, '***' AS note FROM ${name}` });
    await assertMirrors(db, source, ...['low', 'high', 'rest'].map(masked));
    assert.deepEqual(topics(source), ['test.public.high', 'test.public.low', 'test.public.rest']);
  });

  test('can be listed alone', async (t) => {
    const { db, source } = await capturing(t, partitioned(), { [TABLES]: 'public.low' });
    await db.query('UPDATE orders SET id = 3 WHERE id = 11; UPDATE orders SET id = 13 WHERE id = 1');
    await assertMirrors(db, source, 'low');
    assert.deepEqual([topics(source), await published(db)], [['test.public.low'], ['low']]);
  });

  test('that are excluded are in neither the snapshot nor the stream', async (t) => {
    const { db, source } = await capturing(t, partitioned(), { 'table.exclude.list': 'public.high' });
    await db.query("INSERT INTO orders VALUES (3, 'in'), (13, 'out'); UPDATE orders SET id = 14 WHERE id = 1");
    await assertMirrors(db, source, { orders: 'TABLE low' });
    assert.ok(eventsOf(source, 'orders').every(({ key }) => key.id < 10));
  });

  test('are all excluded with their root', async (t) => {
    const { db, source } = await capturing(t, `${partitioned()} CREATE TABLE other AS SELECT 1 AS id`, {
      'table.exclude.list': 'public.orders',
    });
    await db.query(writes('orders'));
    await assertMirrors(db, source, 'other');
    assert.deepEqual(topics(source), ['test.public.other']);
  });

  test('become tables of their own when detached, and the reverse', async (t) => {
    const { db, source } = await capturing(t, partitioned() + SPARE);
    await db.query('ALTER TABLE orders DETACH PARTITION low CONCURRENTLY');
    await db.query(`${ATTACH + writes('low')} INSERT INTO orders VALUES (23, 'x')`);
    await assertMirrors(db, source, 'orders', 'low');
    await db.query("UPDATE low SET v = 'later'");
    await assertMirrors(db, source, 'orders', 'low');
  });

  test('take their rows and their later changes along to another root', async (t) => {
    const { db, source } = await capturing(
      t,
      `${partitioned()} CREATE TABLE archive (LIKE orders INCLUDING ALL) PARTITION BY RANGE (id)`,
    );
    // The update follows the snapshots so closely that no regular look at the catalog comes between.
    source.onBatch = async () => {
      if (!opsOf(source, 'orders').endsWith('trr') || !opsOf(source, 'archive').endsWith('rrr')) return;
      source.onBatch = () => {};
      await db.query("UPDATE archive SET v = 'later'");
    };
    await db.query(`INSERT INTO orders VALUES (4, 'before'); ALTER TABLE orders DETACH PARTITION low;
      ALTER TABLE archive ATTACH PARTITION low DEFAULT; ${writes('archive')}`);
    await assertMirrors(db, source, 'orders', 'archive', { archive: "SELECT id, 'later' AS v FROM archive" });
  });

  test('that are new can be updated at once, although the root has no key', async (t) => {
    const { db, source } = await capturing(t, partitioned(''));
    await db.query(
      "CREATE TABLE rest PARTITION OF orders DEFAULT; INSERT INTO orders VALUES (31); UPDATE orders SET v = 'z'",
    );
    await assertMirrors(db, source, 'orders');
  });

  test('that are unlogged are refused by name', async (t) => {
    const { db, source } = await setUp(t, `${partitioned()} ALTER TABLE low SET UNLOGGED`);
    await mend(db, source, /partition public\.low of public\.orders is unlogged/);
    await db.query(writes('orders'));
    await assertMirrors(db, source, 'orders');
  });

  test('that are foreign tables are refused by name', async (t) => {
    const { db, source } = await setUp(
      t,
      `${partitioned('')} CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
       CREATE FOREIGN TABLE far PARTITION OF orders FOR VALUES FROM (20) TO (30) SERVER files
         OPTIONS (program 'echo 21,far', format 'csv')`,
    );
    await mend(db, source, /partition public\.far of public\.orders is a foreign table/);
    await db.query(writes('low'));
    await assertMirrors(db, source, { orders: 'TABLE low UNION ALL TABLE high' });
  });

  test('cannot be picked from a publication that sends them under their root', async (t) => {
    const { db, source } = await setUp(
      t,
      `${partitioned()} CREATE PUBLICATION dbz_publication FOR TABLE orders WITH (publish_via_partition_root)`,
      { [TABLES]: 'public.low' },
    );
    await assertRefused(db, source, /Only some partitions of public\.orders .*publish_via_partition_root/);
  });
});

describe('inheritance', TOGETHER, () => {
  const FAMILY = `${ORDERS} CREATE TABLE archive (why text) INHERITS (orders); INSERT INTO archive VALUES (9, 'old', 'age'), (1, 'twin', 'age');`;

  test("leaves a child's rows out of its parent's topic, and the child free to be updated", async (t) => {
    const { db, source } = await capturing(t, FAMILY, ROOT);
    await db.query(`${writes('orders')} DELETE FROM orders WHERE id = 9`);
    await assertMirrors(db, source, { orders: 'TABLE ONLY orders' });
    assert.equal(opsOf(source, 'orders'), 'rrcud');
    assert.deepEqual(await published(db), ['orders']);
  });

  test('gives parent and child a topic each, also through a truncate of either', async (t) => {
    const { db, source } = await capturing(t, FAMILY);
    const both = [{ orders: 'TABLE ONLY orders' }, 'archive'];
    await db.query(`${writes('orders')} TRUNCATE ONLY orders`);
    await assertMirrors(db, source, ...both);
    await db.query("TRUNCATE orders; INSERT INTO archive VALUES (8, 'new', 'none')");
    await assertMirrors(db, source, ...both);
  });

  test("does not take a large value from a child's row with the same key", async (t) => {
    const { db, source } = await capturing(
      t,
      `${FAMILY} UPDATE ONLY orders SET v = ${large('a')}; INSERT INTO archive VALUES (5, 'child')`,
      ROOT,
    );
    await db.query('UPDATE ONLY orders SET id = 5 WHERE id = 1');
    await assertMirrors(db, source, { orders: 'TABLE ONLY orders' });
  });
});
