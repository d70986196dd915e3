import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setUp } from '../support.js';
import { assertWarned, drain, streaming, TABLE } from './helpers.js';

const keysAndRows = (records) => records.map(({ key, value }) => [key, value.after]);

const CHANGES = [
  `INSERT INTO t VALUES (1, NULL)`,
  `ALTER TABLE t ADD n int; INSERT INTO t VALUES (2, 'b', 2)`,
  `ALTER TABLE t RENAME id TO k; INSERT INTO t VALUES (3, 'c', 3)`,
  `ALTER TABLE t ALTER n TYPE text; INSERT INTO t VALUES (4, 'd', '4')`,
  `DELETE FROM t WHERE k = 1; ALTER TABLE t ALTER v SET NOT NULL, DROP n; INSERT INTO t VALUES (5, 'e')`,
  'CREATE TABLE fresh (id int PRIMARY KEY); INSERT INTO fresh VALUES (6)',
];

const EXPECTED = [
  [{ id: 1 }, { id: 1, v: null }],
  [{ id: 2 }, { id: 2, v: 'b', n: 2 }],
  [{ k: 3 }, { k: 3, v: 'c', n: 3 }],
  [{ k: 4 }, { k: 4, v: 'd', n: '4' }],
  [{ k: 5 }, { k: 5, v: 'e' }],
  [{ id: 6 }, { id: 6 }],
];

for (const when of ['as they happen', 'after them all']) {
  test(`rows keep the shape that they had between schema changes, read ${when}`, async (t) => {
    const config = { 'skipped.operations': 'u,d,t', 'publication.autocreate.mode': 'all_tables' };
    const { db, source } = await streaming(t, TABLE, config);
    if (when === 'after them all') await source.stop();
    const records = [];
    for (const sql of CHANGES) {
      await db.query(sql);
      if (source.task) records.push(...(await source.take(1)));
    }
    if (!source.task) records.push(...(await drain(db, await source.start())));
    assert.deepEqual(keysAndRows(records), EXPECTED);
  });
}

test('the last changes of a dropped table and type are still sent, with their key', async (t) => {
  const { db, source } = await streaming(t, `CREATE TYPE m AS ENUM ('a'); CREATE TABLE g (id int PRIMARY KEY, x m)`);
  await source.stop();
  await db.query(`INSERT INTO g VALUES (1, 'a')`);
  await db.query('DROP TABLE g; DROP TYPE m');
  assert.deepEqual(keysAndRows(await drain(db, await source.start())), [[{ id: 1 }, { id: 1, x: 'a' }]]);
  assertWarned(source, /public\.g has been dropped/);
});

test('a new enum label reaches the schema', async (t) => {
  const sql = `CREATE TYPE z AS ENUM (); CREATE TYPE m AS ENUM ('b', 'a'); CREATE TABLE k (x m PRIMARY KEY)`;
  const { db, source } = await streaming(t, sql, {}, { converter: {} });
  await db.query(`INSERT INTO k VALUES ('a')`);
  await source.take(1);
  await db.query(`ALTER TYPE m ADD VALUE 'c'`);
  await db.query(`INSERT INTO k VALUES ('c')`);
  const [{ key }] = await source.take(1);
  assert.deepEqual([key.payload, key.schema.fields[0].parameters.allowed], [{ x: 'c' }, 'b,a,c']);
});

const PARTITIONED = `CREATE TABLE pt (id int PRIMARY KEY) PARTITION BY RANGE (id);
  CREATE TABLE pt1 PARTITION OF pt FOR VALUES FROM (0) TO (10); CREATE TABLE pt2 PARTITION OF pt DEFAULT;
  INSERT INTO pt VALUES (1)`;
const topicsAndOps = (records) => records.map(({ topic, value }) => `${topic.slice(12)}:${value?.op ?? '-'}`).join(' ');

for (const mode of ['all_tables', 'filtered']) {
  test(`publish.via.partition.root sends each row once under the root, with ${mode}`, async (t) => {
    const { db, source } = await setUp(t, PARTITIONED, {
      'table.include.list': 'public.pt',
      'publish.via.partition.root': 'true',
      'publication.autocreate.mode': mode,
    });
    await source.start();
    await db.query('INSERT INTO pt VALUES (2); UPDATE pt SET id = 20 WHERE id = 2');
    assert.equal(topicsAndOps(await drain(db, source)), 'pt:r pt:c pt:d pt:- pt:c');
  });
}

test('publish.via.partition.root=false sends changes under the partitions', async (t) => {
  const { db, source } = await streaming(t, PARTITIONED, { 'publish.via.partition.root': 'false' });
  await db.query('UPDATE pt SET id = 20');
  assert.equal(topicsAndOps(await drain(db, source)), 'pt1:d pt1:- pt2:c');
});
