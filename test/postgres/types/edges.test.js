import assert from 'node:assert/strict';
import { test } from 'node:test';
import { MODES } from '../fixtures/modes.js';
import {
  CORE_SETUP,
  columnOf,
  inBothPhases,
  lacksSpatial,
  longArray,
  plainTable,
  SPATIAL_SETUP,
  toastedTable,
} from '../fixtures/types.js';
import { createSource, setUp } from '../support.js';

const PLACEHOLDER = '__debezium_unavailable_value';
const INT64_MAX = 2n ** 63n - 1n;
const LOSSY = { 'event.converting.failure.handling.mode': 'warn' };
const OMITTING = { 'include.unknown.datatypes': 'false' };
const afters = (records) => records.map(({ value }) => value.after);
const serverVersion = async (db) => Number((await db.query('SHOW server_version_num')).rows[0].server_version_num);

/** Each case is a type, a value of it, and what must be sent, in the snapshot and in the stream. */
async function assertSent(t, config, cases, prelude = '') {
  const tables = cases.map(([type, text], at) => plainTable(`t${String(at).padStart(2, '0')}`, { [type]: [text] }));
  const { setup, steps } = inBothPhases(prelude, tables);
  const { db, source } = await setUp(t, setup, config);
  await source.start();
  for (const step of ['', ...steps]) {
    await db.query(step);
    const rows = afters(await source.take(2 * cases.length));
    const sent = cases.map(([type, text], at) => [type, text, rows[2 * at][columnOf(type)]]);
    assert.deepEqual(sent, cases);
  }
  return source;
}

/** The value must fail the task, in the snapshot and in the stream. */
async function assertFails(t, definition, value, reason, config = {}, prelude = '') {
  const { db, source: streaming } = await setUp(t, `${prelude} CREATE TABLE t (v ${definition})`, config);
  await streaming.start();
  await db.query(`INSERT INTO t VALUES ('${value}')`);
  const reading = createSource(t, db, config);
  await reading.start();
  for (const source of [streaming, reading]) {
    assert.match((await source.failure()).message, new RegExp(`The column public\\.t\\.v holds .*${reason.source}`));
    assert.deepEqual(source.records, []);
  }
}

test('extreme values', async (t) => {
  await assertSent(t, {}, [
    ['timestamp', 'infinity', INT64_MAX],
    ['timestamptz', '-infinity', '-infinity'],
    ['timestamptz', '21016-11-04 00:00+00', '+21016-11-04T00:00:00.000000Z'],
    ['timestamptz', '0001-02-29 00:00+00 BC', '0000-02-29T00:00:00.000000Z'],
    ['date', '0044-03-15 BC', -735_160],
    ['date', '5874897-12-31', 2_145_042_905],
    ['time', '24:00', 86_400_000_000],
    ['timetz', '24:00+00', '24:00:00Z'],
    ['interval', '1.000001 s', 1_000_001],
    ['interval', '2562047788 hours', 9_223_372_036_800_000_000n],
    ['numeric(5,-2)', '12300', 'ew=='],
    ['timetz', '13:00+05:30:15', '13:00:00+05:30:15'],
    ['varbit', '0001', 'AQAAAA=='],
    ['oidvector', '1 4294967295', [1, 4_294_967_295]],
  ]);
});

test("Debezium's lossy values are sent on request, with a warning", async (t) => {
  const cases = [
    ['timestamp', '294276-12-31', INT64_MAX],
    ['numeric', 'NaN', null],
    ['numeric(4,2)[]', '{NaN,1}', [null, 'ZA==']],
    ['int4[]', '[2:3]={1,NULL}', [1, null]],
    ['money', '0.15', 'Ag=='],
    ['timetz', '13:00+02', '11:00:00Z'],
    ['varbit', '0001', 'AQ=='],
  ];
  const source = await assertSent(t, { ...LOSSY, 'money.fraction.digits': '1' }, cases);
  const warned = source.log
    .messages('warn')
    .flatMap((text) => /\.(\w+) holds .* not sent exactly/.exec(text)?.[1] ?? []);
  assert.deepEqual(new Set(warned), new Set(cases.map(([type]) => columnOf(type))));
});

test('a type with no mapping is its text, and an array of anything may hold NULL', (t) =>
  assertSent(
    t,
    {},
    [
      ['pair', '(1,"a b")', '(1,"a b")'],
      ['floatrange', '[1.5,2.5)', '[1.5,2.5)'],
      ['int4multirange', '{[1,3),[5,7)}', '{[1,3),[5,7)}'],
      ['tsquery', 'a & b', "'a' & 'b'"],
      ['pair[]', '{"(1,a)",NULL}', ['(1,a)', null]],
      ['mood[]', '{ok,NULL}', ['ok', null]],
      ['tsvector[]', '{a,NULL}', ["'a'", null]],
      ['price[]', '{1,NULL}', ['ZA==', null]],
      ['ints[]', '{"{1,NULL}",NULL}', [[1, null], null]],
      ['money[]', '{1,NULL}', ['ZA==', null]],
      ['name[]', '{a,NULL}', ['a', null]],
      ['interval[]', '{1 s,NULL}', [1_000_000, null]],
      ['varbit[]', '{01,NULL}', ['AQA=', null]],
      ['xml[]', '{<a/>,NULL}', ['<a/>', null]],
      ['refcursor[]', '{a,NULL}', ['a', null]],
    ],
    `${CORE_SETUP} CREATE DOMAIN price AS numeric(4,2); CREATE DOMAIN ints AS int[];`,
  ));

test('different keys stay different', async (t) => {
  const keys = { varbit: ['', '0', '00', '1', '0001'], timetz: ['13:00+02', '11:00+00'], pair: ['(1,)', '(1,"")'] };
  const tables = Object.entries(keys).map(
    ([type, texts]) =>
      `CREATE TABLE of_${type} (id ${type} PRIMARY KEY); INSERT INTO of_${type} VALUES ${texts.map((text) => `('${text}')`)};`,
  );
  const { source } = await setUp(t, CORE_SETUP + tables.join(''));
  const count = Object.values(keys).flat().length;
  const records = await (await source.start()).take(count);
  assert.equal(new Set(records.map(({ key }) => key.id)).size, count);
});

test('a key that its mode holds exactly is sent', async (t) => {
  const sql = `CREATE TABLE t (n numeric, at timestamp, PRIMARY KEY (n, at));
    INSERT INTO t VALUES (0.100000000000000000, '1970-01-01 00:00:00.123')`;
  const { source } = await setUp(t, sql, MODES.connect);
  assert.deepEqual((await (await source.start()).take(1))[0].key, { n: 0.1, at: 123 });
});

test('extreme values, as text', (t) =>
  assertSent(t, MODES.isostring, [
    ['timestamp', '294276-12-31 23:59:59.999999', '+294276-12-31T23:59:59.999999Z'],
    ['interval', '178000000 years -0.000001 s', 'P178000000Y0M0DT0H0M-0.000001S'],
    ['time', '24:00', '24:00:00Z'],
    ['interval', '10 s', 'P0Y0M0DT0H0M10S'],
    ['numeric(5,-2)', '12300', '12300'],
    ['numeric', '-Infinity', 'NEGATIVE_INFINITY'],
    ['money', '-92233720368547758.08', '-92233720368547758.08'],
  ]));

test('a type that only has the name of a known one is unknown', (t) =>
  assertSent(
    t,
    { 'include.unknown.datatypes': 'true', 'binary.handling.mode': 'hex' },
    ['geometry', 'vector', 'public.date'].map((type) => [type, '(1)', Buffer.from('(1)').toString('hex')]),
    ['geometry', 'vector', 'public.date'].map((type) => `CREATE TYPE ${type} AS (x int);`).join(''),
  ));

const EXCLUDE = /Add public\.t\.v to column\.exclude\.list/;

const FAILURES = [
  ['text[]', '{{a},{b}}', EXCLUDE],
  ['int4[]', '[0:1]={1,2}', EXCLUDE],
  ['varbit(1)', '', EXCLUDE],
  ['mood[]', '{ok,NULL}', /a NULL in it/, OMITTING, CORE_SETUP],
  ['numeric(6,2)', 'NaN', /not finite.* Set decimal\.handling\.mode=string /],
  ['numeric[]', '{1,-Infinity}', /not finite.* Set decimal\.handling\.mode=string /],
  ['numeric(6,2) NOT NULL', 'NaN', /not finite/, LOSSY],
  ['numeric NOT NULL UNIQUE', 'Infinity', /not finite.* message\.key\.columns/, LOSSY],
  ['numeric', '1e400', /range of a double.* Set decimal\.handling\.mode=string /, MODES.connect],
  ['numeric', '1e-400', /range of a double/, MODES.connect],
  ['numeric PRIMARY KEY', '9007199254740993', /more digits than a double/, MODES.connect],
  ['money', '0.15', /Set money\.fraction\.digits=2 /, { 'money.fraction.digits': '1' }],
  ['interval', '300000 years', /Set interval\.handling\.mode=string /],
  ['interval PRIMARY KEY', '1 month', /months or years.* Set interval\.handling\.mode=string /],
  ['timestamp', '1500-01-01', /outside the years 1677 to 2262/, MODES.nanoseconds],
  ['timestamp', '294276-12-31', /after the year 294246.* Set time\.precision\.mode=isostring /],
  ['timestamp PRIMARY KEY', '294276-12-31', /after the year 294246/, LOSSY],
  ['timestamp PRIMARY KEY', '2020-01-02 03:04:05.0001', /Set time\.precision\.mode=adaptive /, MODES.connect],
  ['time PRIMARY KEY', '03:04:05.0001', /finer than a millisecond/, MODES.connect],
];

for (const [definition, value, ...rest] of FAILURES) {
  test(`${value} in ${definition} fails the task`, (t) => assertFails(t, definition, value, ...rest));
}

test('a sparsevec that is too long for its schema fails the task', async (t) => {
  const reason = await lacksSpatial((await setUp(t)).db);
  if (reason) return t.skip(reason);
  await assertFails(t, 'sparsevec', '{1:1}/40000', /32767 dimensions/, {}, SPATIAL_SETUP);
});

test('infinite intervals', async (t) => {
  if ((await serverVersion((await setUp(t)).db)) < 170_000) return t.skip('needs Postgres 17');
  await assertSent(t, {}, [['interval', 'infinity', INT64_MAX]]);
  await assertSent(t, MODES.isostring, [['interval', '-infinity', '-infinity']]);
  await assertFails(t, 'interval', 'infinity', /an interval that is not finite/, MODES.structured);
});

test('a NULL under a NOT NULL that is not yet valid stays null', async (t) => {
  const { db, source } = await setUp(t, 'CREATE TABLE t (v int); INSERT INTO t VALUES (NULL)');
  if ((await serverVersion(db)) < 180_000) return t.skip('needs Postgres 18');
  await db.query('ALTER TABLE t ADD NOT NULL v NOT VALID');
  await source.start();
  assert.deepEqual(afters(await source.take(1)), [{ v: null }]);
});

test('on request, a large value that an update leaves alone is a placeholder, if its type has one', async (t) => {
  const roomy = { 'float8[]': longArray('1', 'float8'), polygon: "polygon(200, circle '<(0,0),1>')" };
  const { db, source } = await setUp(
    t,
    toastedTable('roomy', roomy) + toastedTable('tight', { numeric: "repeat('7', 9000)" }),
    { 'snapshot.mode': 'no_data', 'unavailable.value.placeholder': PLACEHOLDER },
  );
  await source.start();
  await db.query('UPDATE roomy SET n = 1');
  const [{ c_float8, c_polygon }] = afters(await source.take(1));
  assert.equal(Buffer.from(c_float8).toString(), PLACEHOLDER);
  assert.equal(Buffer.from(c_polygon.wkb, 'base64').toString(), PLACEHOLDER);
  await db.query('UPDATE tight SET n = 1');
  const [{ c_numeric }] = afters(await source.take(1));
  assert.equal(BigInt(`0x${Buffer.from(c_numeric.value, 'base64').toString('hex')}`), BigInt('7'.repeat(9000)));
});

test('NULL in a column with a default stays null, unless the converter is told otherwise', async (t) => {
  const rows = (base) => `INSERT INTO t VALUES (${base}, NULL), (${base + 1}, '')`;
  const { db, source } = await setUp(t, `CREATE TABLE t (id int PRIMARY KEY, v text DEFAULT 'd'); ${rows(1)}`);
  const converter = { 'schemas.enable': 'false', 'replace.null.with.default': 'true' };
  const replacing = createSource(t, db, {}, { converter });
  for (const each of [source, replacing]) await (await each.start()).until(() => each.records.length === 2);
  await db.query(rows(3));
  const values = async (each) => afters(await each.take(4)).map(({ v }) => v);
  assert.deepEqual(await values(replacing), ['d', '', 'd', '']);
  assert.deepEqual(await values(source), [null, '', null, '']);
});

test('a streamed event says that it is not from a snapshot', async (t) => {
  const { db, source } = await setUp(t, 'CREATE TABLE t (id int PRIMARY KEY)');
  await source.start();
  await db.query('INSERT INTO t VALUES (1)');
  assert.equal((await source.take(1))[0].value.source.snapshot, 'false');
});

test('on request, a type without a mapping is left out with a warning, and refused in a key', async (t) => {
  const { db, source } = await setUp(t, `CREATE TABLE t (id int, v pg_lsn); INSERT INTO t VALUES (1, '0/1')`, OMITTING);
  assert.deepEqual(afters(await (await source.start()).take(1)), [{ id: 1 }]);
  assert.match(source.log.messages('warn').join(), /column v of public\.t has the type pg_lsn.* is left out/);
  await db.query('ALTER TABLE t ADD PRIMARY KEY (v)');
  await assert.rejects(
    createSource(t, db, OMITTING).start(),
    /column v of public\.t has the type pg_lsn.* cannot be sent in a key/,
  );
});
