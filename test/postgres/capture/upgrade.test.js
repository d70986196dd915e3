import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { createSource } from '../support.js';
import {
  assertMirrors,
  capturing,
  ITEMS,
  MODE,
  ORDERS,
  opsOf,
  run,
  settle,
  TABLES,
  TOGETHER,
  table,
  topics,
  writes,
} from './support.js';

const ALL_TABLES = 'CREATE PUBLICATION dbz_publication FOR ALL TABLES';
const PARTITIONED = `CREATE TABLE orders (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
  CREATE TABLE low PARTITION OF orders FOR VALUES FROM (0) TO (10); INSERT INTO orders VALUES (1, 'a'), (2, 'b');`;

/** Stops the connector, and leaves it with an offset such as Debezium and Penstock 0.1 store. */
async function forgetState(source) {
  await source.stop();
  const { penstock_tables: state, ...offset } = source.offset;
  assert.ok(state);
  source.offset = offset;
}

describe('an offset without a capture state', TOGETHER, () => {
  test('goes on with no second snapshot, and later tables get theirs', async (t) => {
    const { db, source } = await capturing(t, `${ORDERS + ITEMS + ALL_TABLES}`, { [TABLES]: 'public.orders' });
    await forgetState(source);
    await db.query(writes('orders'));
    await source.start();
    await assertMirrors(db, source, 'orders');
    await source.restart({ [TABLES]: 'public.orders,public.items' });
    await assertMirrors(db, source, 'orders', 'items');
    assert.equal(opsOf(source, 'orders'), 'rrcud');
  });

  test('keeps a topic for each partition, also for a new one and after another restart', async (t) => {
    const { db, source } = await capturing(t, PARTITIONED + ALL_TABLES, { 'publish.via.partition.root': 'false' });
    await forgetState(source);
    delete source.config['publish.via.partition.root'];
    await db.query(writes('orders'));
    await run(db, source);
    await source.restart();
    await db.query("CREATE TABLE rest PARTITION OF orders DEFAULT; INSERT INTO orders VALUES (11, 'c')");
    await assertMirrors(db, source, 'low', 'rest');
    assert.deepEqual(topics(source), ['test.public.low', 'test.public.rest']);
    assert.equal(opsOf(source, 'low'), 'rrcud');
  });

  test("keeps the root's topic where the publication sends partitions under it", async (t) => {
    const { db, source } = await capturing(t, `${PARTITIONED + ALL_TABLES} WITH (publish_via_partition_root)`);
    await forgetState(source);
    await db.query(writes('orders'));
    await source.start();
    await assertMirrors(db, source, 'orders');
    assert.equal(opsOf(source, 'orders'), 'rrcud');
  });

  test('has a table sent again that had dropped out of a filtered publication', async (t) => {
    const { db, source } = await capturing(t, ORDERS + ITEMS, { [MODE]: 'filtered' });
    await forgetState(source);
    await db.query(
      `COMMENT ON PUBLICATION dbz_publication IS NULL; ALTER PUBLICATION dbz_publication DROP TABLE items; ${writes('items')}`,
    );
    await source.start();
    await assertMirrors(db, source, 'orders', 'items');
    assert.equal(opsOf(source, 'orders'), 'rr');
  });

  test('has a partitioned table sent again whose root alone was listed, and so never streamed', async (t) => {
    const { db, source } = await capturing(t, PARTITIONED + ALL_TABLES, { [TABLES]: 'public.orders' });
    const sent = source.records.length;
    await db.query(writes('orders'));
    await settle(db, source);
    await forgetState(source);
    source.records.length = sent;
    await source.start();
    await assertMirrors(db, source, 'orders');
  });

  test('parts two tables that had to share a topic', async (t) => {
    const { db, source } = await capturing(t, `${table('a_b') + table('"a b"') + writes('"a b"') + ALL_TABLES}`);
    const [, own] = topics(source);
    await forgetState(source);
    for (const record of source.records) if (record.topic === own) record.topic = 'test.public.a_b';
    await source.start();
    await assertMirrors(db, source, 'a_b', { [own.replace('test.', '')]: 'TABLE "a b"' });
  });

  test('does not miss the rows of a table that was created just before the upgrade', async (t) => {
    const { db, source } = await capturing(t, ORDERS + ALL_TABLES);
    await forgetState(source);
    await db.query(ITEMS + writes('items'));
    await source.start();
    await assertMirrors(db, source, 'items');
  });
});

describe('a capture state', TOGETHER, () => {
  /** Their columns have names that do not compress. */
  const MANY = `DO $$ BEGIN FOR n IN 1..12 LOOP
    EXECUTE format('CREATE TABLE t%s (id int PRIMARY KEY, %s)', n,
      (SELECT string_agg(format('c%s int', md5(n || '.' || c)), ', ') FROM generate_series(1, 25) c));
  END LOOP; END $$;`;
  const isPart = ({ partition }) => 'penstock_tables' in partition;
  const partsOf = (source) => source.batches.flatMap(({ offsets }) => offsets).filter(isPart);

  test('that is large is stored apart, only when it changes, and survives restarts', async (t) => {
    const { db, source } = await capturing(t, ORDERS + ITEMS + MANY, { 'table.exclude.list': 'public.items' });
    assert.ok(partsOf(source)[0].offset.text.length > 4096);
    assert.ok(source.offset.penstock_tables.length < 100);
    const written = partsOf(source).length;
    await db.query(writes('orders'));
    await settle(db, source);
    assert.equal(partsOf(source).length, written);

    await source.stop();
    await db.query('ALTER TABLE orders ADD n int DEFAULT 7');
    await source.start({ 'table.exclude.list': '' });
    await assertMirrors(db, source, 'orders', 'items');
    await source.restart();
    await assertMirrors(db, source, 'orders', 'items');
    assert.equal(opsOf(source, 'items'), 'rr');
    assert.equal(new Set(partsOf(source).map(({ partition }) => partition.penstock_tables)).size, 2);
  });

  test('survives a crash between its parts and the offset that names them', async (t) => {
    const { db, source } = await capturing(t, ORDERS + MANY);
    for (const name of ['one', 'two']) {
      const from = source.batches.length;
      await db.query(`CREATE TABLE ${name} AS TABLE orders`);
      const parts = await source.until(() => source.batches.slice(from).find(({ offsets }) => offsets.some(isPart)));
      source.autoStore = false;
      await source.crash();
      source.rewindTo(parts);
      await source.start();
      await assertMirrors(db, source, 'orders', name);
    }
  });

  test('whose parts were not copied with the offset is refused, and the remedy works', async (t) => {
    const { db, source } = await capturing(t, ORDERS + MANY);
    await source.stop();
    const copy = createSource(t, db, source.config);
    copy.offset = source.offset;
    await assert.rejects(copy.start(), /"penstock_tables" .*copied without the connector's other offsets/);
    await forgetState(copy);
    await db.query(writes('orders'));
    await run(db, copy);
    assert.equal(opsOf(copy, 'orders'), 'cud');
  });

  test('that is damaged, or of a later version, is refused by a validation and a start', async (t) => {
    const { source } = await capturing(t, ORDERS);
    await source.stop();
    const { offset } = source;
    const text = offset.penstock_tables;
    const DAMAGED = /"penstock_tables" of the offset is damaged.*without that member/;
    const STATES = [
      [text.slice(0, -20), DAMAGED],
      ['v1;', DAMAGED],
      ['nonsense', DAMAGED],
      [7, DAMAGED],
      ['v1;@0,99999999999,digest', DAMAGED],
      [text.replace('v1;', 'v99;'), /penstock_tables.*(later|newer)/],
    ];
    for (const [state, pattern] of STATES) {
      source.offset = { ...offset, penstock_tables: state };
      await assert.rejects(source.start(), pattern);
      assert.match((await source.validate())[0].message, pattern);
    }
  });

  test("that is removed leaves a partitioned table in its root's topic", async (t) => {
    const { db, source } = await capturing(t, PARTITIONED);
    await forgetState(source);
    await db.query(writes('orders'));
    await source.start();
    await assertMirrors(db, source, 'orders');
    assert.deepEqual(topics(source), ['test.public.orders']);
  });
});
