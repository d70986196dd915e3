import { test } from 'node:test';
import { DEFAULTS, DEFAULTS_SETUP, defaultsTable } from '../../postgres/fixtures/defaults.js';
import { MODES } from '../../postgres/fixtures/modes.js';
import {
  arrayTable,
  CORE,
  CORE_SETUP,
  domainTable,
  inBothPhases,
  LONG_TEXT,
  lacksSpatial,
  longArray,
  plainTable,
  requiredTable,
  SPATIAL,
  SPATIAL_SETUP,
  toastedTable,
  without,
} from '../../postgres/fixtures/types.js';
import { differential } from './harness.js';
import { allowsNullElements, everyType } from './type-scenarios.js';

const compare = differential();

for (const [name, config] of Object.entries(MODES)) {
  test(`every type: ${name}`, (t) => compare(t, everyType(config)));

  test(`column defaults: ${name}`, (t) =>
    compare(t, { config, ...inBothPhases(CORE_SETUP + DEFAULTS_SETUP, [defaultsTable('defaults', DEFAULTS)]) }));
}

for (const [name, config] of Object.entries({ plain: {}, propagated: { 'column.propagate.source.type': '.*' } })) {
  test(`PostGIS and pgvector: ${name}`, (t) => {
    const dense = without(SPATIAL, 'sparsevec');
    const tables = [
      plainTable('plain', SPATIAL),
      requiredTable('required', dense),
      arrayTable('arrays', dense, allowsNullElements),
      domainTable('domains', SPATIAL),
    ];
    return compare(t, { skip: lacksSpatial, config, ...inBothPhases(SPATIAL_SETUP, tables, 'DELETE FROM required') });
  });
}

test('every type that can be a key, in inserts and key changes', (t) => {
  const unordered = /^(json|xml|point|box|lseg|path|polygon|circle|line|jsonpath|xid|lquery)$/;
  const unmapped = /^(name|pair|floatrange|int4multirange|pg_lsn|tsquery|regclass|tid|isbn13)$/;
  const types = Object.entries(CORE).filter(([type]) => !unordered.test(type) && !unmapped.test(type));
  const table = requiredTable('keyed', Object.fromEntries(types));
  const { setup, steps } = inBothPhases(CORE_SETUP, [table], 'UPDATE keyed SET id = id + 1');
  return compare(t, {
    setup: `${setup} ALTER TABLE keyed REPLICA IDENTITY FULL`,
    config: { 'message.key.columns': 'public.keyed:.*' },
    steps,
  });
});

const ANY_NUMERIC = {
  why: 'Debezium gives a numeric without a precision its length only when streaming',
  debezium: /("__debezium\.source\.column\.type":"NUMERIC","__debezium\.source\.column\.length":")0"/g,
  penstock: '$1131089","__debezium.source.column.scale":"0"',
};

test('source types, by column', (t) =>
  compare(t, { ...everyType({ 'column.propagate.source.type': '.*' }), differences: [ANY_NUMERIC] }));

test('source types, by type', (t) =>
  compare(t, {
    config: { 'datatype.propagate.source.type': '.+\\.(varchar|serial|_int4)', 'field.name.adjustment.mode': 'avro' },
    setup: `CREATE TABLE t (id serial PRIMARY KEY, "a b" varchar(5), c text, d int[]); INSERT INTO t DEFAULT VALUES`,
    steps: [`INSERT INTO t ("a b") VALUES ('x')`],
  }));

const RULES = [
  'column.mask.with.3.chars',
  'column.mask.with.0.chars',
  'column.truncate.to.6.chars',
  'column.mask.hash.SHA-256.with.salt.a.b',
  'column.mask.hash.v2.MD5.with.salt.é',
];

// Debezium sends every other type in clear, and only Penstock's masks apply to them.
const STRING_COLUMNS = 'public\\.(plain|required)\\.c_(text|varchar\\w*|char\\w*)';

for (const rule of RULES) {
  const columns = rule.includes('truncate') ? 'public\\.\\w+\\.(?!c_numeric$).*' : STRING_COLUMNS;
  test(rule, (t) => compare(t, everyType({ [rule]: columns })));
}

test('hashes of long texts, and a masked key', (t) =>
  compare(t, {
    config: {
      'column.mask.hash.SHA-512/256.with.salt.s': 'public.t.(id|a)',
      'column.mask.hash.v2.SHA3-224.with.salt.s': 'public.t.b',
    },
    setup: `CREATE TABLE t (id text PRIMARY KEY, a text, b text); INSERT INTO t VALUES ('k', repeat('é', 32768), repeat('😀', 9))`,
    steps: [`INSERT INTO t VALUES ('l', repeat('x', 65535), '')`],
    differences: [
      {
        why: 'Debezium sends a masked column in clear in the key',
        topic: 'p.public.t',
        rewrite: (records) =>
          records.map((record) => {
            const [, id] = /"after":\{"id":"(\w+)"/.exec(record.value);
            const key = record.key
              .replace('"field":"id"', '"parameters":{"masked":"true"},$&')
              .replace(/"id":"\w"/, `"id":"${id}"`);
            return { ...record, key };
          }),
      },
    ],
  }));

for (const placeholder of ['__debezium_unavailable_value', 'hex:01c3a9']) {
  test(`large values that an update leaves alone: ${placeholder}`, (t) => {
    const arrays = ['text', 'varchar(20)', 'char(4)', 'json', 'jsonb', 'bytea', 'int4', 'int8', 'date', 'uuid'];
    const columns = {
      ...Object.fromEntries(['text', 'varchar', 'citext', 'xml', 'bytea'].map((type) => [type, LONG_TEXT])),
      jsonb: `to_jsonb(${LONG_TEXT})`,
      hstore: `hstore('a', ${LONG_TEXT})`,
    };
    const arrayColumns = Object.fromEntries(arrays.map((type) => [`${type}[]`, longArray(CORE[type][0], type)]));
    return compare(t, {
      config: { 'unavailable.value.placeholder': placeholder },
      setup: CORE_SETUP + toastedTable('plain', columns) + toastedTable('arrays', arrayColumns),
      steps: [
        'UPDATE plain SET n = 1; UPDATE arrays SET n = 1',
        'ALTER TABLE plain REPLICA IDENTITY FULL; UPDATE plain SET n = 2',
      ],
    });
  });
}

test('a cut through a surrogate pair', (t) =>
  compare(t, {
    config: { 'column.truncate.to.2.chars': 'public.t.c_text' },
    ...inBothPhases('', [plainTable('t', { text: ['a😀', '😀b'] })]),
  }));

test('types in other schemas, and domains over domains and arrays', (t) =>
  compare(t, {
    config: { 'include.unknown.datatypes': 'true' },
    ...inBothPhases(
      `CREATE SCHEMA x; CREATE EXTENSION hstore SCHEMA x; CREATE EXTENSION citext SCHEMA x; CREATE TYPE x."Mood" AS ENUM ('a');
       CREATE DOMAIN ints AS int[]; CREATE DOMAIN price AS numeric(8,3); CREATE DOMAIN dear AS price;`,
      [
        plainTable('t', {
          'x.hstore': ['a=>1'],
          'x.citext': ['A'],
          'x."Mood"': ['a'],
          ints: ['{1,2}'],
          dear: ['1.5'],
          'price[]': ['{1.5}'],
        }),
      ],
    ),
  }));

test('an enum gains a label while its table is streamed', (t) =>
  compare(t, {
    setup: `CREATE TYPE m AS ENUM ('b', 'a'); CREATE TYPE empty AS ENUM (); CREATE DOMAIN d AS m;
      CREATE TABLE plain (x m PRIMARY KEY, e empty); CREATE TABLE arrays (x m[]); CREATE TABLE domains (x d)`,
    steps: ['a', 'c'].flatMap((label) => [
      `ALTER TYPE m ADD VALUE IF NOT EXISTS '${label}'`,
      `INSERT INTO plain VALUES ('${label}'); INSERT INTO arrays VALUES ('{${label}}'); INSERT INTO domains VALUES ('${label}')`,
    ]),
    differences: [
      {
        why: "Debezium leaves the new label out of an array's schema",
        topic: 'p.public.arrays',
        rewrite: ([old, fresh]) => [old, { ...fresh, value: fresh.value.replaceAll('"b,a"', '"b,a,c"') }],
      },
    ],
  }));
