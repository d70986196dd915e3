import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Decimal, Float, LogicalName, PlainStruct, schemas } from 'penstock/api';
import { json, textOf } from '../converters/plugin.js';
import { create, holding, problems, record, structOf } from './plugin.js';

const { primitive } = schemas;
const TIMESTAMP = primitive('int64', { name: LogicalName.timestamp, version: 1 });

async function castField(schema, value, type) {
  const cast = await create('Cast$Value', { spec: `f:${type}` });
  return cast(holding(structOf({ f: [typeof schema === 'string' ? primitive(schema) : schema, value] }))).value.at(0);
}

test('values convert as they do in Java', async () => {
  const cases = [
    ['int32', -128, 'int8', -128],
    ['int64', 2n ** 60n + 2n ** 36n + 1n, 'float32', 2 ** 60 + 2 ** 37],
    ['float64', -1.9, 'int64', -1n],
    ['float64', 0, 'boolean', false],
    ['float64', 1, 'string', '1.0'],
    ['float32', Math.fround(0.1), 'string', '0.1'],
    ['boolean', true, 'float32', 1],
    ['string', '+007', 'int8', 7],
    ['string', ' 1.5e1f ', 'float64', 15],
    ['string', 'NaN', 'float32', Number.NaN],
    ['string', 'TRUE', 'boolean', true],
    ['string', 'False', 'boolean', false],
    ['bytes', Uint8Array.of(1, 2), 'string', 'AQI='],
    [schemas.decimal(2), new Decimal(-199n, 2), 'int32', -1],
    [schemas.decimal(2), new Decimal(150n, 2), 'float64', 1.5],
    [schemas.decimal(2), new Decimal(150n, 2), 'string', '1.50'],
    [TIMESTAMP, 86_400_001n, 'string', '1970-01-02T00:00:00.001Z'],
    [primitive('int32', { name: LogicalName.date }), 2, 'int64', 2n],
  ];
  for (const [schema, value, type, expected] of cases) assert.equal(await castField(schema, value, type), expected);
});

test('what cannot be cast is a DataError that names the field and not the value', async () => {
  const cases = [
    ['string', '128', 'int8'],
    ['int32', 300, 'int8'],
    ['int64', 2n ** 32n + 5n, 'int32'],
    ['float64', 1e30, 'int64'],
    ['float64', Number.NaN, 'int32'],
    ['float64', 1e300, 'float32'],
    ['float64', 1e-300, 'float32'],
    ['float64', 0.5, 'boolean'],
    ['string', '1', 'boolean'],
    ['string', '1e999', 'float64'],
    [schemas.decimal(1), new Decimal(1280n, 1), 'int8'],
    ['string', '1.0', 'int32'],
    ['string', '', 'float64'],
    ['bytes', Uint8Array.of(1), 'int8'],
    [schemas.array(primitive('int8')), [], 'string'],
  ];
  for (const args of cases) {
    await assert.rejects(castField(...args), { name: 'DataError', message: /^Cannot cast field f to \w+: \D+$/ });
  }
});

test('a cast field keeps only its optionality and its default, and the struct all its traits', async () => {
  const row = structOf(
    {
      a: [primitive('int32', { optional: true, name: 'n', defaultValue: 7 }), null],
      b: [primitive('int8', { name: 'kept' }), 1],
    },
    { name: 'Row', optional: true },
  );
  const { valueSchema, value } = (await create('Cast$Value', { spec: 'a : STRING, missing:int8' }))(holding(row));
  assert.equal(
    textOf(json, {}, valueSchema, value),
    '{"schema":{"type":"struct","fields":[{"type":"string","optional":true,"default":"7","field":"a"},' +
      '{"type":"int8","optional":false,"name":"kept","field":"b"}],"optional":true,"name":"Row"},"payload":{"a":null,"b":1}}',
  );
});

test('replace.null.with.default applies to every field', async () => {
  const column = [primitive('int8', { optional: true, defaultValue: 7 }), null];
  for (const [setting, expected] of [
    ['true', [7n, 7]],
    ['false', [null, null]],
  ]) {
    const cast = await create('Cast$Value', { spec: 'a:int64', 'replace.null.with.default': setting });
    const { value } = cast(holding(structOf({ a: column, b: column })));
    assert.deepEqual([value.get('a'), value.get('b')], expected);
  }
});

test('rows of one schema share the derived schema and set of constant fields', async () => {
  const cast = await create('Cast$Value', { spec: 'a:string' });
  const { schema } = structOf({ a: [primitive('int8')], b: [primitive('int8')] });
  const constants = new Set([0]);
  const [first, second] = [1, 2].map((b) => cast(holding(new PlainStruct(schema, [9, b], constants))));
  assert.equal(first.valueSchema, second.valueSchema);
  assert.equal(first.value.constantFields, second.value.constantFields);
  assert.notEqual(first.value.constantFields, constants);
  const encode = json.create({ 'schemas.enable': 'false' }, 'value').encoder('topic', first.valueSchema);
  const texts = [first, second].map(({ value }) => Buffer.from(encode(value)).toString());
  assert.deepEqual(texts, ['{"a":"9","b":1}', '{"a":"9","b":2}']);
});

test('a bare type casts the whole key, and leaves the rest of the record', async () => {
  const cast = await create('Cast$Key', { spec: 'float32' });
  assert.deepEqual(cast(record({ key: 1 })), record({ key: new Float(1, 32) }));
  const tombstone = record({ keySchema: primitive('int8', { optional: true }), key: null });
  assert.equal(cast(tombstone), tombstone);
});

test('a logical type that is cast whole can still be converted', async () => {
  const { valueSchema, value } = (await create('Cast$Value', { spec: 'int64' }))(
    record({ valueSchema: TIMESTAMP, value: 5n }),
  );
  assert.equal(textOf(json, {}, valueSchema, value), '{"schema":{"type":"int64","optional":false},"payload":5}');
});

test('a map comes out in the order of a HashMap, with a null for a missing field', async () => {
  const cast = await create('Cast$Value', { spec: 'b:float64,c:int8' });
  const { value } = cast(
    record({
      value: new Map([
        ['b', '2'],
        ['a', 1],
      ]),
    }),
  );
  assert.equal(textOf(json, { 'schemas.enable': 'false' }, null, value), '{"a":1,"b":2.0,"c":null}');
  assert.throws(() => cast(record()), { name: 'DataError', message: /the value has no schema, so it must be a map/ });
});

test('a wrong spec is refused', async () => {
  for (const spec of ['', 'a:bytes', 'a:b:int8', 'int8,a:int8', 'a']) {
    assert.deepEqual(
      (await problems('Cast$Value', { spec })).map(({ key }) => key),
      ['transforms.t.spec'],
      spec,
    );
  }
});
