import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { settings } from '#connectors/postgres/config/settings.js';
import { Tuple } from '#connectors/postgres/protocol/tuple.js';
import { EnumLabelWatch } from '#connectors/postgres/relations/enum-label-watch.js';
import { readTables } from '#connectors/postgres/server/catalog.js';
import { parseArray } from '#connectors/postgres/types/arrays.js';
import { decodeText, schemaDefault } from '#connectors/postgres/types/codec.js';
import { moneyCodec, numericCodec } from '#connectors/postgres/types/decimals.js';
import { parseHstore } from '#connectors/postgres/types/hstore.js';
import { parseInterval } from '#connectors/postgres/types/intervals.js';
import { mapType } from '#connectors/postgres/types/mapping.js';
import { DataError, Decimal } from '#src/api/index.js';
import { epochDay } from '#src/support/calendar.js';
import { bytesOf, json } from '../../converters/plugin.js';
import { createDatabase, silentLog } from '../../support/servers.js';
import { MODES } from '../fixtures/modes.js';
import { CORE, CORE_SETUP, plainTable } from '../fixtures/types.js';
import { text } from './random-types.js';

const RUNS = { seed: 1, numRuns: 5000 };

function siteWith(config = {}) {
  const server = { 'database.hostname': 'h', 'database.user': 'u', 'database.dbname': 'd', 'topic.prefix': 'p' };
  const site = { log: silentLog, column: 'public.t.v', nullable: true, isKey: false };
  return { ...site, settings: settings.read({ ...server, ...config }) };
}

const soup = (...pieces) => fc.string({ unit: fc.constantFrom(...pieces), maxLength: 14 });
const quote = (element) => (element === null ? 'NULL' : `"${element.replace(/["\\]/g, '\\$&')}"`);

/** Texts with one character dropped, doubled or replaced, or with the end cut off. */
const damaged = (texts, replacements) =>
  fc.tuple(texts, fc.nat(), fc.constantFrom('', null, ...replacements)).map(([whole, at, by]) => {
    const index = at % (whole.length + 1);
    return whole.slice(0, index) + (by === null ? '' : by + whole.slice(index + 1));
  });

test('the array and hstore parsers read whatever Postgres writes', async (t) => {
  const db = await createDatabase(t);
  await db.query('CREATE EXTENSION hstore');
  const lists = fc.sample(fc.array(fc.option(text), { maxLength: 6 }), { seed: 1, numRuns: 2000 });
  const { rows } = await db.query(
    `SELECT list::text AS "array", hstore(keys, list)::text AS hstore, hstore_to_json(hstore(keys, list)) AS pairs
     FROM json_array_elements($1) WITH ORDINALITY AS given (elements, n),
       LATERAL (SELECT ARRAY(SELECT json_array_elements_text(elements)) AS list) a,
       LATERAL (SELECT array_replace(list, NULL, 'NULL') AS keys) b
     ORDER BY n`,
    [JSON.stringify(lists)],
  );
  assert.deepEqual(
    rows.map((row) => parseArray(row.array)),
    lists,
  );
  for (const { hstore, pairs } of rows) assert.deepEqual(Object.fromEntries(parseHstore(hstore)), pairs);
});

test('the array parser knows bounds, delimiters and dimensions', () => {
  assert.deepEqual(parseArray('[-1:0]={a,NULL}'), ['a', null]);
  assert.deepEqual(parseArray('{(1,2),(3,4);NULL}', ';'), ['(1,2),(3,4)', null]);
  assert.deepEqual(parseArray('{"{a}"}'), ['{a}']);
  assert.equal(parseArray('{{1},{2}}'), 'nested');
  assert.equal(parseArray('[0:0][1:1]={{1}}'), 'nested');
  for (const bad of ['', '{', '{a', '{,}', '{a,}', '{"a}', '{"a"b}', '{"a\\"}', '{a}}', 'x{a}']) {
    assert.equal(parseArray(bad), null, bad);
  }
});

test('the array parser accounts for every character of what it accepts', () => {
  const written = fc.array(fc.option(text)).map((list) => `{${list.map(quote)}}`);
  const inputs = fc.oneof(
    soup(...'{}",\\a ', 'NULL').map((inner) => `{${inner}}`),
    damaged(written, '{}",\\'),
  );
  const unquoted = (each) => each.replace(/["\\]/g, '');
  let accepted = 0;
  const property = fc.property(inputs, (input) => {
    const elements = parseArray(input);
    if (!Array.isArray(elements)) return;
    accepted++;
    assert.equal(unquoted(`{${elements.map(quote)}}`), unquoted(input));
  });
  fc.assert(property, RUNS);
  assert.ok(accepted > 500 && accepted < RUNS.numRuns - 500, `${accepted} were accepted`);
});

test('the hstore parser accounts for every character of what it accepts', () => {
  const write = (pairs) => Array.from(pairs, (pair) => pair.map(quote).join('=>')).join(', ');
  const written = fc
    .array(fc.tuple(text, fc.option(text)))
    .map((pairs) => write(pairs.map(([key, value], at) => [`${at}${at}${key}`, value])));
  let accepted = 0;
  const property = fc.property(damaged(written, '",\\=>'), (input) => {
    const pairs = parseHstore(input);
    if (!pairs) return;
    accepted++;
    assert.equal(write(pairs).replaceAll('\\', ''), input.replaceAll('\\', ''));
  });
  fc.assert(property, RUNS);
  assert.ok(accepted > 500 && accepted < RUNS.numRuns - 500, `${accepted} were accepted`);
});

test('the parsers take a value of megabytes', () => {
  assert.equal(parseArray(`{${'1,'.repeat(1_000_000)}1}`).length, 1_000_001);
  assert.equal(parseArray(`{"${'\\"'.repeat(1_000_000)}"}`)[0].length, 1_000_000);
  assert.equal(parseHstore(`"k"=>"${'\\\\'.repeat(1_000_000)}"`).get('k').length, 1_000_000);
});

test('the interval parser gives numbers, or names the column', () => {
  const site = siteWith();
  const property = fc.property(soup(...'TYMDHS-.019'), (rest) => {
    try {
      assert.ok(Object.values(parseInterval(site, `P${rest}`)).every(Number.isInteger));
    } catch (error) {
      assert.ok(error instanceof DataError && error.message.includes('public.t.v'), error);
    }
  });
  fc.assert(property, RUNS);
});

test('days since 1970 are those of the proleptic Gregorian calendar', () => {
  const property = fc.property(fc.integer({ min: -2_500_000, max: 99_000_000 }), (days) => {
    const date = new Date(days * 86_400_000);
    assert.equal(epochDay(date.getUTCFullYear(), date.getUTCMonth() + 1, date.getUTCDate()), days);
  });
  fc.assert(property, RUNS);
});

test('money is read in any locale', () => {
  const forms = [
    ['-$1,234.50', 2, -123_450n],
    ['($1,234.50)', 2, -123_450n],
    ['1.234,50 €', 2, 123_450n],
    ['1 234,50- kr.', 2, -123_450n],
    ['￥-1,235', 0, -123_500n],
  ];
  for (const [written, serverScale, cents] of forms) {
    assert.deepEqual(decodeText(moneyCodec(siteWith(), serverScale), written), new Decimal(cents, 2), written);
  }
  assert.deepEqual(decodeText(moneyCodec(siteWith(), 3), 'د.ك. 1.235'), new Decimal(1235n, 3));
});

test('the quick ways of reading a numeric agree with exact arithmetic', () => {
  const [precise, double, string] = ['precise', 'double', 'string'].map((mode) =>
    siteWith({ 'decimal.handling.mode': mode }),
  );
  const unscaledValues = fc
    .integer({ min: 1, max: 20 })
    .chain((digits) => fc.bigInt(-(10n ** BigInt(digits)), 10n ** BigInt(digits)));
  const property = fc.property(unscaledValues, fc.nat(16), (unscaled, scale) => {
    const digits = `${unscaled}`.replace('-', '').padStart(scale + 1, '0');
    const written =
      (unscaled < 0n ? '-' : '') + (scale ? `${digits.slice(0, -scale)}.${digits.slice(-scale)}` : digits);
    const read = (site, declared = scale) => decodeText(numericCodec(site, (40 << 16) + declared + 4), written);
    assert.deepEqual(
      [read(precise), read(double), read(string)],
      [new Decimal(unscaled, scale), Number(written), written],
    );
    assert.deepEqual(read(precise, scale + 1), new Decimal(unscaled * 10n, scale + 1));
    assert.equal(read(string, scale + 1), written + (scale ? '0' : '.0'));
  });
  fc.assert(property, RUNS);
});

test('everyday types reach the converter without a string or an object', () => {
  const everyday = [
    ['int4', '7'],
    ['int8', '9007199254740993'],
    ['float8', '1.5'],
    ['bool', 't'],
    ['text', 'é'],
    ['jsonb', '{}'],
    ['uuid', CORE.uuid[0]],
    ['numeric', '12.50', (12 << 16) + 2 + 4],
    ['timestamptz', '2020-01-02 03:04:05+00'],
    ['timestamp', '2020-01-02 03:04:05.6'],
  ];
  for (const site of [MODES.default, MODES.connect, MODES.isostring].map(siteWith)) {
    for (const [name, written, modifier = -1] of everyday) {
      const calls = [];
      const sink = new Proxy({}, { get: () => (given) => calls.push(given) });
      const bytes = Buffer.from(written);
      mapType(site, { name, builtIn: true }, modifier).emit(bytes, 0, bytes.length, sink);
      assert.equal(calls.length, 1);
      assert.ok(Buffer.isBuffer(calls[0]) || /number|boolean/.test(typeof calls[0]), name);
    }
  }
});

test('any default expression gives a default that fits the schema, or none', async (t) => {
  const db = await createDatabase(t);
  await db.query(CORE_SETUP + plainTable('t', CORE).create);
  const queryable = { query: async (_, sql, values) => (await db.query(sql, values)).rows };
  const [{ columns }] = await readTables(queryable, [(await db.query("SELECT 't'::regclass::oid")).rows[0].oid]);
  const literals = fc.constantFrom(...Object.values(CORE).flat(), 'P1Y', 'PT-0.5S', '9999-12-31', '99999');
  const expressions = fc.oneof(
    literals,
    literals.map((literal) => `'${literal.replaceAll("'", "''")}'::text`),
    soup(..."()'-.1 ", '::', 'now', 'NULL', 'CURRENT_DATE'),
  );
  for (const config of Object.values(MODES)) {
    const site = siteWith(config);
    const codecs = columns.map(({ type, modifier }) => mapType(site, type, modifier)).filter((codec) => codec.defaults);
    const property = fc.property(fc.constantFrom(...codecs), expressions, (codec, expression) => {
      const value = schemaDefault(codec, expression);
      if (value !== null) assert.ok(bytesOf(json, {}, codec.schema, value));
    });
    fc.assert(property, { seed: 1, numRuns: 3000 });
  }
});

test('each new label of an enum is found once', () => {
  // "Aa" and "BB" have the same hash.
  const label = fc.string({ unit: fc.constantFrom('Aa', 'BB', 'é'), maxLength: 2 });
  const property = fc.property(fc.array(label), fc.array(label), (labels, rows) => {
    const plain = { base: null, element: null, labels: null };
    const domain = { ...plain, base: { ...plain, labels, labelXids: labels.map(() => 5) } };
    const watch = new EnumLabelWatch({ cells: [{ type: plain }, { type: domain }] }, 9n);
    for (const [at, each] of rows.entries()) {
      const row = new Tuple(Buffer.from(`x${each}y`), 2);
      row.set(1, 1, row.bytes.length - 1);
      assert.equal(watch.findsNewLabel(row, 7), ![...labels, ...rows.slice(0, at)].includes(each));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
