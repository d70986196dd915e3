import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { Decimal, PlainStruct, schemas } from 'penstock/api';
import { parseFloat32 } from '#src/api/values.js';
import * as any from './arbitraries.js';
import { json, simpleHeader, string, textOf } from './plugin.js';
import { rebuild, WireStruct } from './wire-struct.js';

const flag = fc.constantFrom('true', 'false');
const config = fc.record({
  'schemas.enable': flag,
  'replace.null.with.default': flag,
  'decimal.format': fc.constantFrom('BASE64', 'NUMERIC'),
});

/** Rows of one schema, in runs that each share some fields with their first row. */
const table = any.structSchema(any.anySchema(1)).chain((generated) => {
  const schema = { ...generated, optional: false };
  const run = fc
    .tuple(fc.array(any.valueUnder(schema), { minLength: 2, maxLength: 2 }), fc.subarray([...schema.fields.keys()]))
    .map(([rows, shared]) => {
      const constants = new Set(shared);
      const valuesOf = (row) => schema.fields.map((_, index) => (constants.has(index) ? rows[0] : row).at(index));
      return rows.map((row) => ({ plain: new PlainStruct(schema, valuesOf(row)), constants }));
    });
  return fc.tuple(run, run).map(([[a, b], [c, d]]) => ({ schema, rows: [a, b, c, a, d] }));
});

test('lazy and plain structs, with and without constant fields, give the same JSON', () => {
  const property = fc.property(table, config, ({ schema, rows }, settings) => {
    for (const Kind of [PlainStruct, WireStruct]) {
      const encode = json.create(settings, 'value').encoder('topic', schema);
      for (const [position, { plain, constants }] of [...rows, ...rows].entries()) {
        const row = rebuild(Kind, plain, position > rows.length && position % 2 === 0 ? null : constants);
        assert.equal(Buffer.from(encode(row)).toString(), textOf(json, settings, schema, plain));
      }
    }
  });
  fc.assert(property, { seed: 41, numRuns: 400 });
});

test('lazy and plain structs give the same text', () => {
  const property = fc.property(table, ({ schema, rows: [{ plain }] }) => {
    for (const plugin of [string, simpleHeader]) {
      assert.equal(textOf(plugin, {}, schema, rebuild(WireStruct, plain, null)), textOf(plugin, {}, schema, plain));
    }
  });
  fc.assert(property, { seed: 42, numRuns: 200 });
});

test('every form of a scalar gives the JSON of its value', () => {
  const converter = json.create({ 'schemas.enable': 'false' }, 'value');
  const columns = [
    [schemas.primitive('float32'), any.float32],
    [schemas.primitive('float64'), any.float64],
    [schemas.primitive('int64'), any.signed(64)],
    [schemas.primitive('string'), any.text],
  ];
  const schema = schemas.struct(columns.map(([column], index) => ({ name: `c${index}`, schema: column })));
  const encode = converter.encoder('topic', schema);
  const property = fc.property(fc.tuple(...columns.map(([, values]) => values)), (values) => {
    const plain = Buffer.from(encode(new PlainStruct(schema, values))).toString();
    assert.equal(Buffer.from(encode(new WireStruct(schema, values, null))).toString(), plain);
  });
  const large = [0.5, 0.5, 0n, '\0😀"é'.repeat(20_000)];
  fc.assert(property, {
    seed: 43,
    numRuns: 2000,
    examples: [[[parseFloat32('7.038531e-26'), 0.002, 1n, '']], [large]],
  });
});

test('an unscaled number has the bytes of its Decimal at every length', () => {
  const schema = schemas.struct([{ name: 'd', schema: schemas.decimal(0) }]);
  const encode = json.create({ 'schemas.enable': 'false' }, 'value').encoder('topic', schema);
  for (let power = 1n; power < 2n ** 53n; power *= 2n) {
    for (const decimal of [power - 1n, power, -power, -power - 1n].map((unscaled) => new Decimal(unscaled, 0))) {
      const { d } = JSON.parse(Buffer.from(encode(new WireStruct(schema, [decimal], null))));
      assert.equal(d, Buffer.from(decimal.toBytes()).toString('base64'));
    }
  }
});

test('a constant field is read once for its set', () => {
  const schema = schemas.struct(['a', 'b'].map((name) => ({ name, schema: schemas.primitive('string') })));
  const reads = [];
  class Counting extends WireStruct {
    emit(index, sink) {
      reads.push(index);
      super.emit(index, sink);
    }
  }
  const [first, second] = [new Set([0]), new Set([0])];
  const encode = json.create({}, 'value').encoder('topic', schema);
  for (const constants of [first, first, second, first]) encode(new Counting(schema, ['x', 'y'], constants));
  assert.deepEqual(reads, [0, 1, 1, 0, 1, 1]);
});
