import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { MODES } from '../fixtures/modes.js';
import { CORE_SETUP, columnOf, lacksSpatial, SPATIAL_SETUP } from '../fixtures/types.js';
import { setUp } from '../support.js';
import { RANDOM_SPATIAL_TYPES, ROWS, randomTypes, SEED } from './random-types.js';

process.env.TZ = 'Pacific/Chatham';

/** They reach the connector's sessions, and not the test's, which is open already. */
const AWKWARD_SETTINGS = {
  TimeZone: 'Asia/Kathmandu',
  DateStyle: 'SQL, DMY',
  IntervalStyle: 'sql_standard',
  bytea_output: 'escape',
  extra_float_digits: '-5',
  standard_conforming_strings: 'off',
  client_encoding: 'LATIN1',
};

const NOT_IN_DEBEZIUM_ARRAYS = /^(money|name|interval|varbit|xml|point)$/;

/** Sends the same random rows through a snapshot and the stream. Each value is also in an array, twice. */
async function sendBothWays(t, prelude, allTypes, config, skip) {
  const { db, source } = await setUp(t, '', { ...config, 'table.include.list': 'public.t' });
  const reason = await skip?.(db);
  if (reason) return t.skip(reason);
  const types = Object.keys(allTypes);
  const inputs = types.map((type, at) => fc.sample(allTypes[type].input, { seed: SEED + at, numRuns: ROWS }));
  const cells = types.map((type, at) => {
    const value = `($${at + 1}::text[])[id]::${type}`;
    return `${value} AS ${columnOf(type)}, ARRAY[${value}, ${value}]::${type}[] AS ${columnOf(type)}_array`;
  });
  await db.query(`${prelude} SET TimeZone = 'UTC'; SET DateStyle = 'ISO'`);
  await db.query(`CREATE TABLE t AS SELECT id, ${cells} FROM generate_series(1, ${ROWS}) id`, inputs);
  for (const [name, value] of Object.entries(AWKWARD_SETTINGS)) {
    await db.query(`ALTER DATABASE ${db.name} SET ${name} = '${value}'`);
  }
  await source.start();
  const read = await source.take(ROWS);
  await db.query('INSERT INTO t TABLE t');
  const streamed = await source.take(ROWS);
  const byId = (records) => records.toSorted((one, other) => one.value.after.id - other.value.after.id);
  const rowText = ({ valueText }) => valueText.slice(0, valueText.lastIndexOf(',"source":'));
  assert.deepEqual([read[0].value.op, streamed[0].value.op], ['r', 'c']);
  assert.deepEqual(byId(streamed).map(rowText), byId(read).map(rowText));
  const rows = byId(read).map(({ value }) => value.after);
  const hasArray = (type) => !('include.unknown.datatypes' in config && NOT_IN_DEBEZIUM_ARRAYS.test(type));
  for (const type of types.filter(hasArray)) {
    for (const { [columnOf(type)]: value, [`${columnOf(type)}_array`]: array } of rows) {
      assert.ok(value !== null && value !== undefined, `${type} has a value`);
      assert.deepEqual(array, [value, value], `${type}[]`);
    }
  }
  return { db, rows };
}

async function assertTrueValues({ db, rows }, types) {
  for (const [type, { truth, sent, told }] of Object.entries(types)) {
    const { rows: truths } = await db.query(
      `SELECT DISTINCT ON (id) v::text AS shown, (${truth})::text AS truth
       FROM (SELECT id, ${columnOf(type)} AS v FROM t) each ORDER BY id`,
    );
    for (const [at, row] of rows.entries()) {
      const [actual, expected] = [sent(row[columnOf(type)]), told(truths[at].truth)];
      assert.deepEqual({ type, of: truths[at].shown, is: actual }, { type, of: truths[at].shown, is: expected });
    }
  }
}

for (const [name, config] of Object.entries(MODES)) {
  test(`snapshot and stream agree on random values: ${name}, seed ${SEED}`, async (t) => {
    const types = randomTypes({ isAncient: name !== 'nanoseconds' });
    const sent = await sendBothWays(t, CORE_SETUP, types, config);
    if (name === 'default') await t.test('and Postgres agrees with both', () => assertTrueValues(sent, types));
  });
}

test(`snapshot, stream and Postgres agree on random values of PostGIS and pgvector, seed ${SEED}`, async (t) => {
  const sent = await sendBothWays(t, SPATIAL_SETUP, RANDOM_SPATIAL_TYPES, {}, lacksSpatial);
  if (sent) await assertTrueValues(sent, RANDOM_SPATIAL_TYPES);
});
