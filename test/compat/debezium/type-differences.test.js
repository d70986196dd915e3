// Where Debezium sends a wrong value or a silent null, Penstock sends the true value or fails.
import { test } from 'node:test';
import { MODES } from '../../postgres/fixtures/modes.js';
import {
  CORE,
  CORE_SETUP,
  inBothPhases,
  LONG_TEXT,
  lacksSpatial,
  longArray,
  plainTable,
  SPATIAL_SETUP,
  toastedTable,
} from '../../postgres/fixtures/types.js';
import { differential } from './harness.js';
import { valueDiffers } from './type-scenarios.js';

const compare = differential();

const FIRST_ROWS = '1|1000001';
const PLACEHOLDER = '__debezium_unavailable_value';
const PLACEHOLDER_NUMBERS = JSON.stringify([...Buffer.from(PLACEHOLDER)]);
const SCHEMALESS = {
  'value.converter': 'org.apache.kafka.connect.json.JsonConverter',
  'value.converter.schemas.enable': 'false',
};

/** Each case is a type, a value of it, and the JSON that Debezium and Penstock send for it. */
function trueValues(config, cases) {
  const table = plainTable('t', Object.fromEntries(cases.map(([type, text]) => [type, [text]])));
  return {
    config,
    ...inBothPhases(CORE_SETUP, [table]),
    differences: cases.map(([type, , ...sent]) => valueDiffers('the true value', type, FIRST_ROWS, ...sent)),
  };
}

test('values that Debezium loses', (t) =>
  compare(
    t,
    trueValues({}, [
      ['name', 'some name', 'null', '"some name"'],
      ['interval', '1.235 s', '1234999', '1235000'],
      ['timetz', '00:30+05:30:15', 'null', '"18:59:45Z"'],
      ['numeric(4,2)[]', '{NaN,1}', 'null', '[null,"ZA=="]'],
      ['line[]', '{"{1,2,3}"}', 'null', '[{"a":1.0,"b":2.0,"c":3.0}]'],
      ['int2vector', '1 2', '[]', '[1,2]'],
    ]),
  ));

test('values that Debezium loses, as text', (t) =>
  compare(
    t,
    trueValues({ ...MODES.isostring, ...SCHEMALESS }, [
      ['interval', '1.235 s', '"P0Y0M0DT0H0M1.234999999S"', '"P0Y0M0DT0H0M1.235S"'],
      ['numeric(5,-2)', '12300', /"12300\.0{2046}"/, '"12300"'],
      ['bit(3)[]', '{101}', 'null', '["BQ=="]'],
    ]),
  ));

test('the end of the day, structured', (t) =>
  compare(
    t,
    trueValues(MODES.structured, [
      ['time', '24:00', 'null', '{"hour":24,"minute":0,"second":0,"nanos":0,"precision":6}'],
    ]),
  ));

test('large values that an update leaves alone get a placeholder, not null', (t) => {
  const placeholders = { int2: PLACEHOLDER_NUMBERS, timestamp: PLACEHOLDER_NUMBERS, inet: `["${PLACEHOLDER}"]` };
  const types = Object.keys(placeholders);
  return compare(t, {
    setup: toastedTable('t', Object.fromEntries(types.map((type) => [`${type}[]`, longArray(CORE[type][0], type)]))),
    steps: ['UPDATE t SET n = 1'],
    differences: types.map((type) => valueDiffers('a placeholder', `${type}[]`, '1', 'null', placeholders[type])),
  });
});

test('the placeholder is neither cut nor hashed', (t) =>
  compare(t, {
    config: {
      'column.truncate.to.3.chars': 'public.t.c_text',
      'column.mask.hash.v2.MD5.with.salt.s': 'public.t.c_varchar',
    },
    setup: toastedTable('t', { text: LONG_TEXT, varchar: LONG_TEXT }),
    steps: ['UPDATE t SET n = 1'],
    differences: [
      {
        why: 'what is left of the placeholder would pass for data',
        debezium: /"c_text":"__d","c_varchar":"[\da-f]{32}"/g,
        penstock: `"c_text":"${PLACEHOLDER}","c_varchar":"${PLACEHOLDER}"`,
      },
    ],
  }));

test('another setting does not unmask a column', (t) =>
  compare(t, {
    config: {
      ...SCHEMALESS,
      'column.propagate.source.type': '.*',
      'column.mask.hash.v2.MD5.with.salt.s': 'public.t.c_text',
      'column.truncate.to.4.chars': 'public.t.c_varchar',
      'column.mask.with.2.chars': 'public.t.c_varchar',
    },
    ...inBothPhases('', [plainTable('t', { text: ['secret'], varchar: ['secret'] })]),
    differences: [
      valueDiffers('hashed', 'text', FIRST_ROWS, '"secret"', '"1590a9c2e6ee3fc96982de1ba80c6534"'),
      valueDiffers('masked', 'varchar', '\\d+', /("secr"|null)/, '"**"'),
    ],
  }));

test('defaults that Debezium garbles', (t) =>
  compare(t, {
    setup: `CREATE TYPE e AS ENUM ('it''s');
      CREATE TABLE t (id int PRIMARY KEY, d date DEFAULT 'infinity', m time DEFAULT '24:00', e e DEFAULT 'it''s');
      INSERT INTO t VALUES (1)`,
    differences: [
      { why: 'an infinite default is left out', debezium: ',"default":169560311', penstock: '' },
      { why: 'the end of the day', debezium: '"default":86399999999', penstock: '"default":86400000000' },
      { why: 'a quote in a label', debezium: `"default":"it''s"`, penstock: `"default":"it's"` },
    ],
  }));

const FAILURES = [
  ['sparsevec', '{1:1}/40000', /32767 dimensions/],
  ['int4[]', '{{1,2},{3,4}}', /more than one dimension/],
  ['mood[]', '{ok,NULL}', /a NULL in it/],
  ['interval', '300000 years', /over 292,000 years/],
  ['timestamp', '1500-01-01', /outside the years 1677 to 2262/, MODES.nanoseconds],
];

for (const [type, text, reason, config] of FAILURES) {
  test(`${type} ${text} fails the task`, (t) =>
    compare(t, {
      config,
      skip: type === 'sparsevec' ? lacksSpatial : undefined,
      setup: `${type === 'sparsevec' ? SPATIAL_SETUP : CORE_SETUP} CREATE TABLE t (id int, v ${type}); INSERT INTO t VALUES (1)`,
      steps: ['INSERT INTO t VALUES (2)', `INSERT INTO t VALUES (3, '${text}')`],
      penstockFails: new RegExp(`public\\.t\\.v holds .*${reason.source}`),
      differences: [{ why: 'the row has no true form', topic: 'p.public.t', rewrite: (all) => all.slice(0, -1) }],
    }));
}
