import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { test } from 'node:test';
import { setUp } from '../support.js';

const sha256 = (...parts) =>
  createHash('sha256')
    .update(Buffer.concat(parts.map((part) => Buffer.from(part))))
    .digest('hex');

test('masks and truncation reach snapshots, inserts and old rows, and a masked column is no key', async (t) => {
  const row = (id) => `INSERT INTO t VALUES ('${id}', NULL, 'secret', 'é', 'secret', '\\x01020304', 7)`;
  const { db, source } = await setUp(
    t,
    `CREATE TABLE t (id text PRIMARY KEY, stars text, v2 varchar(10), v1 text, cut text, bytes bytea, n int);
     ALTER TABLE t REPLICA IDENTITY FULL; ${row('a')}`,
    {
      'column.mask.with.4.chars': 'public.t.(id|stars), public.t.n',
      'column.mask.hash.v2.sha-256.with.salt.pepper': 'public.t.v2',
      'column.mask.hash.SHA-256.with.salt.pepper': 'public.t.v1',
      'column.truncate.to.3.chars': 'public.t.(cut|bytes|v2)',
      'column.propagate.source.type': '.*',
    },
  );
  await (await source.start()).take(1);
  await db.query(`${row('b')}; DELETE FROM t WHERE id = 'b'`);
  await source.take(2);
  const expected = {
    id: '****',
    stars: '****',
    v2: sha256('pepper', 'secret').slice(0, 10),
    v1: sha256('pepper', [0xac, 0xed, 0, 5, 0x74, 0, 2], 'é'),
    cut: 'sec',
    bytes: 'AQID',
    n: '****',
  };
  const sent = source.records.slice(0, 3).map(({ key, value }) => [key, value.after ?? value.before]);
  assert.deepEqual(sent, Array(3).fill([null, expected]));
});

test('a rule that cannot be followed is refused, without its salt', async (t) => {
  const { source } = await setUp(t);
  const refusals = [
    ['column.mask.hash.CRC32.with.salt.pepper', '.*', /salt\.\[hidden\]: Use MD5/],
    ['column.mask.hash.v2.MD5.with.salt.pepper', '(', /salt\.\[hidden\]: /],
    ['column.mask.hash.MD5.salt.pepper', '.*', /mask\.\[hidden\]: Write column\.truncate/],
    ['column.mask.hash.MD5.with.slat.pepper', '.*', /mask\.\[hidden\]: Write column\.truncate/],
    ['column.mask.with.x.chars', '.*', /with\.x\.chars: Write column\.truncate/],
    ['column.mask.with.999999999.chars', '.*', /at most/],
  ];
  for (const [key, value, reason] of refusals) {
    const problems = await source.validate({ [key]: value });
    assert.equal(problems.length, 1, key);
    assert.match(problems[0].message, reason);
    assert.doesNotMatch(JSON.stringify(problems), /pepper/);
  }
});
