import assert from 'node:assert/strict';
import { test } from 'node:test';
import { eventually } from '../../support/servers.js';
import { createSource, openSession, setUp, slotOf, versionOf } from '../support.js';
import { assertWarned, drainBriefly, streaming, TABLE, walEnd } from './helpers.js';

test('changes made while the publication was missing fail the task, and stay in the slot', async (t) => {
  const { db, source } = await streaming(t, TABLE);
  await source.stop();
  await db.query(`ALTER DATABASE ${db.name} SET client_min_messages = error`);
  await db.query('DROP PUBLICATION dbz_publication');
  await db.query('INSERT INTO t VALUES (1)');
  const afterGap = await walEnd(db);
  await db.query('CREATE PUBLICATION dbz_publication FOR ALL TABLES');
  await db.query('INSERT INTO t VALUES (2)');

  const failure = await source.start().then(
    () => source.failure(),
    (error) => error,
  );
  assert.match(failure.message, /A publication must be older than the changes read through it/);
  assert.deepEqual(source.records, []);
  await source.stop();
  assert.ok((await slotOf(db, source)).confirmed < afterGap);

  if ((await versionOf(db)) < 180_000) return;
  assert.equal(await drainBriefly(db, await source.start({ 'offset.mismatch.strategy': 'trust_slot' })), 'c2');
  assertWarned(source, /skipped loading publication/);
});

test('a database in another encoding, with unusual settings, gives the same values', async (t) => {
  const { db: admin } = await setUp(t);
  const name = `${admin.name}_latin`;
  await admin.query(`CREATE DATABASE ${name} TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'`);
  const db = await openSession(t, { connection: { ...admin.connection, database: name } });
  const source = createSource(t, admin, { 'database.dbname': name }, { converter: { 'schemas.enable': 'true' } });
  try {
    await db.query(`CREATE TABLE t (id serial PRIMARY KEY, "größe" text, tags text[], at timestamptz)`);
    const settings = [`quote_all_identifiers = on`, `array_nulls = off`, `DateStyle = 'SQL, DMY'`, `TimeZone = 'Iran'`];
    for (const setting of settings) await db.query(`ALTER DATABASE ${name} SET ${setting}`);
    const insert = `INSERT INTO t VALUES (DEFAULT, 'née', '{é,NULL}', '2020-01-02 03:04:05Z')`;
    await db.query(insert);
    await (await source.start()).take(1);
    await db.query(insert);
    await source.take(1);
    for (const [index, { key, value }] of source.records.entries()) {
      const row = { id: index + 1, größe: 'née', tags: ['é', null], at: '2020-01-02T03:04:05.000000Z' };
      assert.deepEqual(value.payload.after, row);
      assert.equal(key.schema.fields[0].default, 0);
    }
  } finally {
    await source.stop();
    await eventually(() => admin.query(`DROP DATABASE ${name} WITH (FORCE)`));
  }
});
