import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { assertMirrors, capturing, opsOf, TOGETHER } from './support.js';

const ROWS = "INSERT INTO orders VALUES (1, '1'), (2, '2');";
const partitioned = (type) => `
  CREATE TABLE orders (id int PRIMARY KEY, v ${type}) PARTITION BY RANGE (id);
  CREATE TABLE low PARTITION OF orders FOR VALUES FROM (0) TO (10); ${ROWS}`;
const plain = (type) => `CREATE TABLE orders (id int PRIMARY KEY, v ${type}); ${ROWS}`;
const publication = (target) => `CREATE PUBLICATION dbz_publication FOR ${target};`;
const RETYPE = 'ALTER TABLE orders ALTER v TYPE float8 USING v::float8';

/** The connector is stopped meanwhile, so that it sees only the outcome of the statements. */
async function after(t, sql, statements) {
  const { db, source } = await capturing(t, sql);
  await source.stop();
  for (const statement of statements) await db.query(statement);
  await source.start();
  await assertMirrors(db, source, 'orders');
  return source;
}

describe('a row that is deleted while its table is unlogged leaves the topic', TOGETHER, () => {
  const unlogged = (name) =>
    `ALTER TABLE ${name} SET UNLOGGED; DELETE FROM orders WHERE id = 2; ALTER TABLE ${name} SET LOGGED`;
  const CASES = [
    ['a fixed-width partition', partitioned('int'), 'low'],
    ['a partition that is then retyped', partitioned('text'), 'low', RETYPE],
    ['a partition that then gains a default', partitioned('text'), 'low', 'ALTER TABLE orders ADD n int DEFAULT 7'],
    ['a partition that is then vacuumed', partitioned('text'), 'low', 'VACUUM FULL low'],
    [
      'a partition whose TOAST table is then altered',
      partitioned('text'),
      'low',
      'ALTER TABLE low SET (toast.autovacuum_enabled = off)',
    ],
    [
      'a partition that is then named in the publication',
      partitioned('text'),
      'low',
      'ALTER PUBLICATION dbz_publication ADD TABLE low',
    ],
    ['a retyped table of a publication for all tables', plain('int') + publication('ALL TABLES'), 'orders', RETYPE],
  ];
  for (const [what, sql, name, ...statements] of CASES) {
    test(`for ${what}`, (t) => after(t, sql, [unlogged(name), ...statements]));
  }
});

describe('a rewrite that cannot hide such a delete sends no truncate', TOGETHER, () => {
  const named = partitioned('int') + publication('TABLE orders, low');
  const CASES = [
    ['VACUUM FULL of a partition with a TOAST table', partitioned('text'), 'VACUUM FULL low', 'rr'],
    ['VACUUM FULL of a fixed-width table', plain('int'), 'VACUUM FULL orders', 'rr'],
    ['VACUUM FULL of a fixed-width partition that the publication names', named, 'VACUUM FULL low', 'rr'],
    ['a new type in a partition that the publication names', named, RETYPE, 'rrrr'],
  ];
  for (const [what, sql, statement, ops] of CASES) {
    test(what, async (t) => assert.equal(opsOf(await after(t, sql, [statement]), 'orders'), ops));
  }
});
