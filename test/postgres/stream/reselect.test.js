import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertWarned, drain, streaming } from './helpers.js';

const PLACEHOLDER = '__debezium_unavailable_value';
const LARGE = 'é'.repeat(5000);
const SQL = `CREATE TABLE t (id text PRIMARY KEY, a text, b text, n int);
  ALTER TABLE t ALTER a SET STORAGE EXTERNAL, ALTER b SET STORAGE EXTERNAL;
  INSERT INTO t VALUES ('it''s', '${LARGE}', '${LARGE}', 0)`;

function reselect(options = {}, prefix = 'post.processors.again.') {
  const all = { type: 'io.debezium.processors.reselect.ReselectColumnsPostProcessor', ...options };
  return { 'post.processors': 'again', ...Object.fromEntries(Object.entries(all).map(([k, v]) => [prefix + k, v])) };
}

const rows = async (db, source) => (await drain(db, source)).flatMap(({ value }) => value?.after ?? []);

test('untouched large values are read from the table, also after a key change', async (t) => {
  const { db, source } = await streaming(t, SQL, reselect());
  await db.query('UPDATE t SET n = 1');
  assert.deepEqual(await rows(db, source), [{ id: "it's", a: LARGE, b: LARGE, n: 1 }]);
  await db.query(`UPDATE t SET id = 'new'`);
  assert.deepEqual(await rows(db, source), [{ id: 'new', a: LARGE, b: LARGE, n: 1 }]);
});

test('only the listed columns are read, and NULLs unless that is turned off', async (t) => {
  const options = { 'reselect.columns.include.list': 'public.t:a,public.t:n' };
  const { db, source } = await streaming(t, SQL, reselect(options, 'again.'));
  const work = 'UPDATE t SET n = NULL; UPDATE t SET n = 7';
  await db.query(work);
  assert.deepEqual((await rows(db, source))[0], { id: "it's", a: LARGE, b: PLACEHOLDER, n: 7 });

  await source.restart({ 'again.reselect.null.values': 'false' });
  await db.query(work);
  assert.equal((await rows(db, source))[0].n, null);
});

test('a row that is gone fails the task or keeps its placeholders, as asked', async (t) => {
  const { db, source } = await streaming(t, SQL, reselect({ 'reselect.error.handling.mode': 'fail' }));
  await db.query('UPDATE t SET n = 1; DELETE FROM t');
  assert.match((await source.failure()).message, /row of public\.t cannot be reselected: it is gone/);

  await source.start(reselect({ 'reselect.error.handling.mode': 'warn' }));
  assert.deepEqual(await rows(db, source), [{ id: "it's", a: PLACEHOLDER, b: PLACEHOLDER, n: 1 }]);
  assertWarned(source, /it is gone/);
});
