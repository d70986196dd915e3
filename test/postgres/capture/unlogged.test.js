import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { assertMirrors, capturing, opsOf, published, settle, TABLES, TOGETHER } from './support.js';

const ROWS = "INSERT INTO orders VALUES (1, '1'), (2, '2');";
const partitioned = (type) => `
  CREATE TABLE orders (id int PRIMARY KEY, v ${type}) PARTITION BY RANGE (id);
  CREATE TABLE low PARTITION OF orders FOR VALUES FROM (0) TO (10); ${ROWS}`;
const plain = (type) => `CREATE TABLE orders (id int PRIMARY KEY, v ${type}); ${ROWS}`;
const publication = (target) => `CREATE PUBLICATION dbz_publication FOR ${target};`;
const RETYPE = 'ALTER TABLE orders ALTER v TYPE float8 USING v::float8';

/** pg_repack copies the table in one transaction, and swaps the two files in another. */
const REPACK = {
  copy: 'CREATE TABLE copy AS TABLE orders',
  swap: `UPDATE pg_class one SET relfilenode = other.relfilenode FROM pg_class other
    WHERE (one.relname, other.relname) IN (('orders', 'copy'), ('copy', 'orders'));
    REINDEX TABLE orders; DROP TABLE copy`,
};

/** The connector is stopped meanwhile, so that it sees only the outcome of the statements. */
async function after(t, sql, statements) {
  const { db, source } = await capturing(t, sql);
  await source.stop();
  for (const statement of statements) await db.query(statement);
  await source.start();
  await assertMirrors(db, source, 'orders');
  return source;
}

describe("in the connector's own publication", TOGETHER, () => {
  test('a partition cannot be made unlogged, old or new, until it is detached', async (t) => {
    const { db, source } = await capturing(t, partitioned('int'), { [TABLES]: 'public.orders' });
    await db.query('CREATE TABLE rest PARTITION OF orders DEFAULT; INSERT INTO orders VALUES (11, 1)');
    await settle(db, source, () => assert.match(opsOf(source, 'orders'), /rrr/));
    for (const name of ['low', 'rest']) {
      await assert.rejects(db.query(`ALTER TABLE ${name} SET UNLOGGED`), /part of a publication/);
    }
    await db.query('ALTER TABLE orders DETACH PARTITION low');
    await settle(db, source, async () => assert.deepEqual(await published(db), ['rest']));
    await db.query('ALTER TABLE low SET UNLOGGED');
    await assertMirrors(db, source, 'orders');
  });
});

describe('in another publication, a row that is deleted while its table is unlogged leaves the topic', TOGETHER, () => {
  const unlogged = (name) =>
    `ALTER TABLE ${name} SET UNLOGGED; DELETE FROM orders WHERE id = 2; ALTER TABLE ${name} SET LOGGED`;
  const CASES = [
    ['is retyped', RETYPE],
    ['gains a default', 'ALTER TABLE orders ADD n int DEFAULT 7'],
    ['is vacuumed', 'VACUUM FULL low'],
    ['has its TOAST table altered', 'ALTER TABLE low SET (toast.autovacuum_enabled = off)'],
    ['is named in the publication', 'ALTER PUBLICATION dbz_publication ADD TABLE low'],
  ];
  for (const [what, statement] of CASES) {
    test(`although the partition then ${what}`, (t) =>
      after(t, partitioned('text') + publication('TABLE orders'), [unlogged('low'), statement]));
  }

  const FIXED_WIDTH_CASES = [
    ['is left alone', []],
    ['is retyped', [RETYPE]],
    ['is vacuumed', ['VACUUM FULL orders']],
    ['is clustered', ['CLUSTER orders USING orders_pkey']],
    ['is repacked', [REPACK.copy, REPACK.swap]],
  ];
  for (const [what, statements] of FIXED_WIDTH_CASES) {
    test(`although the table has no TOAST table, and then ${what}`, (t) =>
      after(t, plain('int') + publication('ALL TABLES'), [unlogged('orders'), ...statements]));
  }

  test('although it was the last row, and the connector is running', async (t) => {
    const { db, source } = await capturing(t, plain('int') + publication('ALL TABLES'));
    await db.query(`DELETE FROM orders WHERE id = 1; ${unlogged('orders')}`);
    await assertMirrors(db, source, 'orders');
  });

  test('although the offset does not say when the catalog was last read', async (t) => {
    const { db, source } = await capturing(t, plain('int') + publication('ALL TABLES'));
    await source.stop();
    await db.query(unlogged('orders'));
    source.offset = { ...source.offset, penstock_catalog: null };
    await source.start();
    await assertMirrors(db, source, 'orders');
  });
});

describe('no truncate is sent', TOGETHER, () => {
  const CASES = [
    ['VACUUM FULL of a fixed-width partition', partitioned('int'), 'VACUUM FULL low', 'rr'],
    ['CLUSTER of a fixed-width partition', partitioned('int'), 'CLUSTER low USING low_pkey', 'rr'],
    ['a new type in a partition', partitioned('int'), RETYPE, 'rrrr'],
    [
      'VACUUM FULL under a publication for all tables',
      plain('text') + publication('ALL TABLES'),
      'VACUUM FULL orders',
      'rr',
    ],
    ['the same with fixed-width columns', plain('int') + publication('ALL TABLES'), 'VACUUM FULL orders', 'rr'],
    ['CLUSTER of such a table', plain('int') + publication('ALL TABLES'), 'CLUSTER orders USING orders_pkey', 'rr'],
  ];
  for (const [what, sql, statement, ops] of CASES) {
    test(`for ${what}`, async (t) => assert.equal(opsOf(await after(t, sql, [statement]), 'orders'), ops));
  }

  test('for pg_repack, if the connector has seen its copy', async (t) => {
    const { db, source } = await capturing(t, plain('int') + publication('ALL TABLES'));
    await db.query(REPACK.copy);
    await assertMirrors(db, source, 'copy');
    await db.query(REPACK.swap);
    await db.query('CREATE TABLE later AS SELECT 1 AS id');
    await assertMirrors(db, source, 'later');
    await assertMirrors(db, source, 'orders');
    assert.equal(opsOf(source, 'orders'), 'rr');
  });
});
