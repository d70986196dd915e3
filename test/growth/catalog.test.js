import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readTables } from '#connectors/postgres/server/catalog.js';
import { createDatabase } from '../support/servers.js';

test('describing one table does not read the types of all the others', async (t) => {
  const { query } = await createDatabase(t);
  const others = Array.from({ length: 1000 }, (_, index) => `CREATE TYPE other_${index} AS ENUM ();`);
  await query(`${others.join('')} CREATE DOMAIN tags AS text[]; CREATE TABLE notes (id int PRIMARY KEY, tags tags)`);
  const db = { query: async (_doing, sql, values) => (await query(sql, values)).rows };
  const [{ oid }] = await db.query('', "SELECT 'notes'::regclass::oid AS oid");
  const typesScanned = async () =>
    Number((await db.query('', "SELECT pg_stat_get_xact_tuples_returned('pg_type'::regclass) AS rows"))[0].rows);

  await query('BEGIN READ ONLY');
  const before = await typesScanned();
  const [{ columns }] = await readTables(db, [oid]);
  const scanned = (await typesScanned()) - before;
  await query('COMMIT');
  assert.equal(columns[1].type.base.element.name, 'text');
  assert.ok(scanned < others.length, `${scanned} types were scanned`);
});
