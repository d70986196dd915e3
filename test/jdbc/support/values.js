import assert from 'node:assert/strict';
import { Poller } from './poller.js';

/** Reads one row with a column for each `[type, literal, schema, json]`, and checks each field's schema and JSON. */
export async function checkValues(t, db, cases, overrides = {}, options = {}) {
  await db.query('DROP TABLE IF EXISTS typed');
  await db.query(`CREATE TABLE typed (${cases.map(([type], index) => `c${index} ${type}`)})`);
  await db.query(`INSERT INTO typed VALUES (${cases.map(([, literal]) => literal)})`);
  const config = db.config({ mode: 'bulk', 'poll.interval.ms': '3600000', ...overrides });
  const poller = await Poller.start(t, config, { converter: { 'decimal.format': 'NUMERIC' }, ...options });
  await poller.exactly(1);
  const [{ schema, json }] = poller.records;
  const texts = json
    .slice(0, -1)
    .split(/[{,]"c\d+":/)
    .slice(1);
  const nameOf = ({ name, type }) => name?.split('.').at(-1) ?? type;
  assert.deepEqual(
    cases.map(([type], index) => [type, nameOf(schema.fields[index].schema), texts[index]]),
    cases.map(([type, , name, text]) => [type, name, text]),
  );
  return schema;
}

export async function checkRefusal(t, db, type, literal, pattern, overrides = {}) {
  await assert.rejects(checkValues(t, db, [[type, literal]], overrides), pattern);
}
