import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { Tuple } from '#connectors/postgres/protocol/tuple.js';
import { compareCloseNumbers, readNumber, readTime } from '#connectors/postgres/snapshot/sort-value.js';
import { createSource, setUp } from '../support.js';
import { column, ids, markers, ORDER, reads, snapshot } from './support.js';

const MERGED = { [ORDER]: 'at', 'snapshot.scan.order.merge': 'true', 'snapshot.mode': 'initial_only' };

const labels = (records) => records.map(({ value }) => value.source.table + value.after.id);

/** The order that Postgres gives the tables as one. */
function expectedLabels(db, names, type, nulls = 'last') {
  const union = names.map((name) => `SELECT '${name}' AS name, id, at::${type} FROM ${name}`).join(' UNION ALL ');
  return column(db, `SELECT name || id FROM (${union}) AS each ORDER BY at NULLS ${nulls}, name COLLATE "C", id`);
}

const fill = (name, type, values) => `CREATE TABLE ${name} (id int PRIMARY KEY, at ${type});
  INSERT INTO ${name} SELECT row_number() OVER (), value::${type} FROM (${values}) AS given (value);`;

test('dates and timestamps are merged as Postgres would order them, after the unsorted tables', async (t) => {
  const odd = `SELECT unnest('{infinity,-infinity,NULL,0044-03-15 BC,21016-11-04,1969-12-31}'::timestamp[])`;
  const times = (step) =>
    `${odd} UNION ALL SELECT '2020-01-01'::timestamp + (g * 7919 % 2000) * interval '${step}' FROM generate_series(1, 2000) g`;
  const { db } = await setUp(
    t,
    `SET TimeZone = 'UTC'; ${fill('a', 'timestamptz', times('1 hour'))} ${fill('b', 'timestamp', times('3600.000001 s'))}
     ${fill('c', 'date', times('5 hours'))} ${fill('d', 'date', 'SELECT now() LIMIT 0')} ${fill('z', 'text', 'VALUES (1), (2)')}`,
  );
  for (const nulls of ['last', 'first']) {
    const config = { ...MERGED, 'snapshot.scan.order.nulls': nulls, [`${ORDER}.public.z`]: '' };
    const source = await snapshot(createSource(t, db, config));
    assert.deepEqual(labels(source.records), [
      'z1',
      'z2',
      ...(await expectedLabels(db, ['a', 'b', 'c'], 'timestamp', nulls)),
    ]);
    const ends = (table) =>
      markers(reads(source, table)).flatMap((marker, index) =>
        marker.endsWith(':true') ? [] : [`${index} ${marker}`],
      );
    assert.deepEqual(ends('z'), ['0 z:first', '1 z:last_in_data_collection']);
    assert.deepEqual(ends('a'), ['0 a:first_in_data_collection', '2005 a:last_in_data_collection']);
    assert.deepEqual(ends('c'), ['0 c:first_in_data_collection', '2005 c:last']);
    assert.ok(source.task.report().snapshot.tables.every(({ state }) => state === 'finished'));
  }
});

test('numbers are merged exactly, beyond what a double holds', async (t) => {
  const near = (step) =>
    `SELECT 9007199254740992 + g * ${step} FROM generate_series(-20, 20) g UNION ALL VALUES (-5), (0), (NULL::int)`;
  const { db, source } = await setUp(
    t,
    fill('a', 'bigint', near(3)) +
      fill('b', 'numeric', `${near(0.7)} UNION ALL SELECT 'NaN'`) +
      fill('c', 'float8', 'VALUES (-5.5), (1e-9), (1e30)'),
    { ...MERGED, 'decimal.handling.mode': 'string' },
  );
  await snapshot(source);
  assert.deepEqual(labels(source.records), await expectedLabels(db, ['a', 'b', 'c'], 'numeric'));
  assert.deepEqual(markers(source.records.slice(0, 2)), ['c:first', 'a:first_in_data_collection']);
});

test('first order columns that cannot be compared are refused', async (t) => {
  const { source } = await setUp(
    t,
    'CREATE TABLE a (at date, n int, s text); CREATE TABLE b (at timestamptz, n numeric, s text)',
    MERGED,
  );
  const refusals = async (config) =>
    (await source.validate(config)).map(({ key, message }) => `${key}: ${message}`).join('\n');
  assert.equal(await refusals({ [ORDER]: 'n,s' }), '');
  assert.match(
    await refusals({ [ORDER]: 's' }),
    /^snapshot\.scan\.order\.merge: Invalid order column "s" for table public\.a: its type is text/,
  );
  assert.match(
    await refusals({ [`${ORDER}.public.b`]: 'n' }),
    /"n" for table public\.b: .*while "at" for table public\.a has the type date/,
  );
});

test('a hundred tables are merged on one connection', async (t) => {
  const names = Array.from({ length: 100 }, (_, index) => `t${index}_`);
  const create = (name, index) =>
    `CREATE TABLE ${name} AS SELECT g AS id, g * ${index + 1} % 97 AS at FROM generate_series(1, 60) g;`;
  const { db, source } = await setUp(t, names.map(create).join(''), { ...MERGED, [ORDER]: 'at,id' });
  let sessions = 0;
  source.onBatch = async () => {
    const count = `SELECT count(*)::int FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'Penstock'`;
    sessions = Math.max(sessions, ...(await column(db, count)));
  };
  await snapshot(source);
  assert.deepEqual(labels(source.records), await expectedLabels(db, names, 'int'));
  assert.equal(sessions, 2);
});

test('a fetch that meets far wider rows is cut off, and loses none', async (t) => {
  const { source } = await setUp(
    t,
    `CREATE TABLE a AS SELECT g AS id, g AS at, repeat('x', CASE WHEN g BETWEEN 200 AND 259 THEN 700000 ELSE 1 END) AS pad
       FROM generate_series(1, 400) g;
     CREATE TABLE b AS SELECT g AS id, g AS at FROM generate_series(1, 400) g`,
    MERGED,
  );
  source.encode = ({ value }) => ({ value: { after: { id: value.get('after').get('id') } } });
  await snapshot(source);
  assert.deepEqual(
    ids(source.records),
    Array.from({ length: 800 }, (_, index) => 1 + (index >> 1)),
  );
});

test('a merge whose connection is lost goes on where it was', async (t) => {
  const rows = 'SELECT g * 7919 % 5000 FROM generate_series(1, 5000) g';
  const widen = (name) => `ALTER TABLE ${name} ADD pad text DEFAULT repeat('x', 300);`;
  const { db, source } = await setUp(t, fill('a', 'int', rows) + fill('b', 'int', rows) + widen('a') + widen('b'), {
    ...MERGED,
    'snapshot.mode': 'initial',
  });
  source.onBatch = async ({ records }) => {
    if (records.length === 0) return;
    source.onBatch = () => {};
    await db.query(
      `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'FETCH%'`,
    );
  };
  await snapshot(source);
  assert.equal(source.retried.length, 1);
  assert.deepEqual(labels(source.records), await expectedLabels(db, ['a', 'b'], 'int'));
});

const read = (reader, text) => reader(Buffer.from(`..${text}..`), 2, 2 + text.length);

test('sort values are read as the times and numbers that they spell', () => {
  const dates = fc.date({ min: new Date('1700-01-01'), max: new Date('2200-01-01'), noInvalidDate: true });
  fc.assert(
    fc.property(dates, fc.constantFrom('', '+00'), (date, zone) => {
      const text = date
        .toISOString()
        .replace('T', ' ')
        .replace(/\.?0*Z/, zone);
      assert.equal(read(readTime, text), date.getTime() * 1000);
    }),
    { seed: 1 },
  );
  const cell = (text) => {
    const tuple = new Tuple(Buffer.from(text), 1);
    tuple.set(0, 0, text.length);
    return tuple;
  };
  fc.assert(
    fc.property(fc.bigInt(-(2n ** 63n), 2n ** 63n), fc.bigInt(-3n, 3n), (one, step) => {
      const [left, right] = [String(one), String(one + step)];
      const difference =
        read(readNumber, right) - read(readNumber, left) || compareCloseNumbers(cell(right), 0, cell(left), 0);
      assert.equal(Math.sign(difference), Math.sign(Number(step)));
    }),
    { seed: 1 },
  );
});
