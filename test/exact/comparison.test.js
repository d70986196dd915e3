import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { test } from 'node:test';
import { compare } from '#scripts/exact/compare.js';
import { expectedTables } from '#scripts/exact/expected.js';
import { remediesIn } from '#scripts/exact/remedies.js';
import { replay } from '#scripts/exact/replay.js';
import { scenarioOf } from '#scripts/exact/scenario.js';
import { findSecret, SECRET_TEXT } from '#scripts/exact/secrets.js';
import { createDatabase } from '../support/servers.js';

const record = (key, envelope, aborted = false) => ({
  key: key === null ? null : `{"id":${key}}`,
  // No JavaScript number holds these digits.
  value: JSON.stringify(envelope).replace(/"(\d{16})"/g, '$1'),
  headers: [],
  aborted,
});

async function checker(t, sql, config = {}) {
  const db = await createDatabase(t);
  await db.query(sql);
  const [table] = await expectedTables(db.client, config);
  return (...partitions) => compare(table, replay(partitions)).join('\n');
}

test('each way of tampering with a keyed replay is found', async (t) => {
  const check = await checker(
    t,
    `CREATE TABLE t (id int PRIMARY KEY, v text DEFAULT 'new', n bigint, price numeric(5,2));
     INSERT INTO t VALUES (1, NULL, 9007199254740993, -0.01), (2, '', NULL, NULL)`,
  );
  const one = { id: 1, v: null, n: '9007199254740993', price: '/w==' };
  const truncate = record(null, { op: 't' });
  const first = [record(9, { op: 'r', after: { id: 9 } }), truncate, record(1, { op: 'c', after: one })];
  const second = [
    record(2, { op: 'r', after: { id: 2, v: '', dropped: 1 } }),
    record(3, { op: 'c', after: { id: 3 } }),
    record(3, { op: 'd', before: { id: 3 } }),
    record(4, { op: 'c', after: { id: 4 } }, true),
  ];
  assert.equal(check(first, second), '');

  const changed = (fields) => check([...first, record(1, { op: 'u', after: { ...one, ...fields } })], second);
  assert.match(changed({ v: 'new' }), /id 1: v is null in the table and "new" in the replay/);
  assert.match(changed({ n: '9007199254740992' }), /id 1: n is/);
  assert.match(changed({ price: 'AQ==' }), /price is "-0.01" in the table and "0.01"/);
  assert.match(changed({ n: undefined }), /null in the replay/);
  assert.match(check(first, second.slice(1)), /missing from the replay: \{"id":"2"/);
  assert.match(check(first, second.slice(0, 2)), /only in the replay: \{"id":"3"/);
  assert.match(check(first.toSpliced(1, 1), [truncate, ...second]), /only in the replay: \{"id":"9"/);
  assert.match(check(first, second, first), /0 missing and 1 extra/);
});

test('rows without a key are counted across partitions', async (t) => {
  const check = await checker(t, 'CREATE TABLE t (id int); INSERT INTO t VALUES (1), (1)');
  const insert = (id) => record(null, { op: 'c', after: { id } });
  const update = record(null, { op: 'u', before: { id: 2 }, after: { id: 1 } });
  assert.equal(check([update], [insert(1), insert(2)]), '');
  assert.match(check([update], [insert(1), insert(2), insert(1)]), /1 extra/);
  assert.match(check([update], [insert(1)]), /1 missing/);
});

test('expected values follow masks, exclusions and the decimal mode', async (t) => {
  const check = await checker(
    t,
    `CREATE TABLE t (id int, a int, b int[], c text, d numeric); INSERT INTO t VALUES (1, 5, '{6}', 'x', 'NaN')`,
    {
      'column.mask.with.3.chars': 'public.t.a',
      'column.mask.hash.v2.SHA-256.with.salt.pepper': 'public\\.t\\.b',
      'column.exclude.list': 'public.t.c',
      'decimal.handling.mode': 'string',
    },
  );
  const after = { id: 1, a: '***', b: createHash('sha256').update('pepper{6}').digest('hex'), d: 'NAN' };
  assert.equal(check([record(1, { op: 'r', after })]), '');
  assert.match(check([record(1, { op: 'r', after: { ...after, c: 'x' } })]), /c is null in the table/);
});

test('a secret is found in hex, and in base64 at any position', () => {
  for (const prefix of ['', 'a', 'ab']) {
    for (const encoding of ['utf8', 'hex', 'base64']) {
      assert.ok(findSecret(Buffer.from(`${prefix}${SECRET_TEXT}1`).toString(encoding)), `${prefix} ${encoding}`);
    }
  }
  assert.equal(findSecret('nothing to see'), undefined);
});

test('only the first remedy of each line is applied', () => {
  const config = { 'table.include.list': 'public\\.a,public\\.to b' };
  const ran = [];
  const refusal = [
    'Connector configuration is invalid:',
    'public.u is unlogged. Run: ALTER TABLE "public"."u" SET LOGGED',
    'public.a.n holds NaN. Set decimal.handling.mode=string. Or Add public.a.n to column.exclude.list.',
    'public.a.m has two dimensions. Add public\\.a\\.m to column.exclude.list.',
    'Remove public\\.to b from table.include.list, or give it a key.',
  ].join('\n');
  for (const { apply } of remediesIn(refusal)) apply(config, (sql) => ran.push(sql));
  assert.deepEqual(ran, ['ALTER TABLE "public"."u" SET LOGGED']);
  assert.deepEqual(config, {
    'table.include.list': 'public\\.a',
    'decimal.handling.mode': 'string',
    'column.exclude.list': 'public\\.a\\.m',
  });
  assert.deepEqual(remediesIn('Something went wrong.'), []);
});

test('a seed always gives the same scenario', () => {
  assert.deepEqual(scenarioOf(5, 18), scenarioOf(5, 18));
  assert.notDeepEqual(scenarioOf(5, 18).steps, scenarioOf(6, 18).steps);
});
