import assert from 'node:assert/strict';
import { test } from 'node:test';
import avsc from 'avsc';
import fc from 'fast-check';
import { DataError, Decimal, LazyStruct, LogicalName, PlainStruct, schemas } from 'penstock/api';
import { fromAvro, readerOf } from '#src/converters/avro/from-avro.js';
import { Tap } from '#src/converters/avro/input.js';
import { ANYTHING, readAnything, writeAnything } from '#src/converters/avro/schemaless.js';
import { settings } from '#src/converters/avro/settings.js';
import { AvroShape } from '#src/converters/avro/shapes.js';
import { toAvro } from '#src/converters/avro/to-avro.js';
import { AvroWriter } from '#src/converters/avro/writer.js';
import { anySchema, schemalessValue, signed, valueUnder } from '../converters/arbitraries.js';
import { plain } from './support.js';

const RUNS = { seed: 9, numRuns: 200 };
const NS = 'io.confluent.connect.avro';
const { primitive, struct } = schemas;
const fieldsOf = (members) => Object.entries(members).map(([name, schema]) => ({ name, schema }));
const configured = (config) => settings.read({ 'schema.registry.url': 'http://127.0.0.1', ...config });

function mapped(schema, config) {
  const values = configured(config);
  const shape = new AvroShape(schema, values);
  const writer = new AvroWriter();
  const write = (value) => {
    writer.out.position = 0;
    writer.write(shape, value);
    return Buffer.from(writer.out.finish());
  };
  return { text: toAvro(shape, values).text, write };
}

const long = avsc.types.LongType.__with({
  fromBuffer: (bytes) => bytes.readBigInt64LE(),
  toBuffer: (value) => Buffer.from(BigInt64Array.of(value).buffer),
  fromJSON: BigInt,
  toJSON: Number,
  isValid: (value) => typeof value === 'bigint',
  compare: (a, b) => Number(a - b),
});

const avscType = (text) =>
  avsc.Type.forSchema(
    JSON.parse(text, (key, value) => (key === 'default' ? undefined : value)),
    { wrapUnions: true, typeHook: (schema) => ((schema.type ?? schema) === 'long' ? long : undefined) },
  );

/** The value as avsc takes it. */
function forAvsc(type, schema, given) {
  const value = given ?? schema.defaultValue ?? null;
  if (value === null) return null;
  if (type.types) {
    const branch = type.types.find((each) => each.typeName !== 'null');
    return { [branch.branchName]: forAvsc(branch, schema, value) };
  }
  if (schema.type === 'bytes') return Buffer.from(value instanceof Decimal ? value.toBytes() : value);
  if (schema.type === 'array') return value.map((item) => forAvsc(type.itemsType, schema.items, item));
  if (schema.type === 'struct') {
    const members = type.fields.map((field, at) => [
      field.name,
      forAvsc(field.type, schema.fields[at].schema, value.at(at)),
    ]);
    return Object.fromEntries(members);
  }
  if (schema.type !== 'map') return value;
  if (type.valuesType) {
    const members = [...value].map(([key, item]) => [key, forAvsc(type.valuesType, schema.values, item)]);
    // An object would put keys that look like numbers first.
    return new Proxy(Object.fromEntries(members), { ownKeys: () => [...value.keys()] });
  }
  const [keys, values] = type.itemsType.fields;
  return [...value].map(([key, item]) => ({
    key: forAvsc(keys.type, schema.keys, key),
    value: forAvsc(values.type, schema.values, item),
  }));
}

/** Gives every container and field a valid name of its own. */
function wellNamed(schema, path = 'n.T') {
  if (schema.type === 'array') return { ...schema, items: wellNamed(schema.items, `${path}i`) };
  if (schema.type === 'map') {
    return {
      ...schema,
      name: path,
      keys: wellNamed(schema.keys, `${path}k`),
      values: wellNamed(schema.values, `${path}v`),
    };
  }
  if (schema.type !== 'struct') return schema;
  const fields = schema.fields.map((field, at) => ({
    name: `f${at}`,
    schema: wellNamed(field.schema, `${path}.f${at}`),
  }));
  return { ...schema, name: path, fields };
}

const cases = anySchema(3)
  .map((schema) => wellNamed(schema))
  .chain((schema) => fc.tuple(fc.constant(schema), valueUnder(schema)));

test('the writer gives the bytes that avsc gives', () => {
  const property = fc.property(cases, ([schema, value]) => {
    const { text, write } = mapped(schema, { 'ignore.default.for.nullables': 'false' });
    const type = avscType(text);
    assert.deepEqual(write(value), type.toBuffer(forAvsc(type, schema, value)));
  });
  fc.assert(property, RUNS);
});

test('schemas and values come back as they were', () => {
  const property = fc.property(cases, ([schema, value]) => {
    const { text, write } = mapped(schema);
    const reading = fromAvro(text, [], false);
    assert.deepEqual(plain(readerOf(reading)(new Tap(write(value), 0))), plain(value));
    assert.equal(mapped(reading.schema).text, text);
  });
  fc.assert(property, RUNS);
});

test('lazy and constant fields give the bytes of decoded ones', () => {
  const optional = primitive('int64', { optional: true });
  const schema = struct(
    fieldsOf({ a: optional, b: primitive('string'), c: optional, d: schemas.decimal(2), e: primitive('float64') }),
  );
  const constants = new Set([1]);
  class Row extends LazyStruct {
    schema = schema;
    constantFields = constants;
    constructor(wide, safe) {
      super();
      Object.assign(this, { wide, safe });
    }
    emit(index, sink) {
      const asText = (method, text) => sink[method](Buffer.from(` ${text} `), 1, Buffer.byteLength(`${text}`) + 1);
      if (index === 0) asText('integerText', this.wide);
      else if (index === 1) asText('utf8', 'é😀');
      else if (index === 4) asText('floatText', this.safe / 8);
      else sink[index === 2 ? 'integer' : 'unscaled'](this.safe);
    }
  }
  const { write } = mapped(schema);
  const property = fc.property(signed(64), signed(53).map(Number), (wide, safe) => {
    const decoded = [wide, 'é😀', BigInt(safe), new Decimal(BigInt(safe), 2), safe / 8];
    assert.deepEqual(write(new Row(wide, safe)), write(new PlainStruct(schema, decoded)));
  });
  const examples = [-(2n ** 63n), 2n ** 63n - 1n, -(10n ** 13n), 8192n].map((wide) => [wide, -128]);
  fc.assert(property, { ...RUNS, numRuns: 1000, examples });
});

test('a value with no schema is an Anything', () => {
  const type = avscType(ANYTHING);
  const write = (value) => {
    const { out } = new AvroWriter();
    writeAnything(out, value);
    return Buffer.from(out.finish());
  };
  const property = fc.property(schemalessValue(2), (value) => {
    const bytes = write(value);
    assert.deepEqual(type.toBuffer(type.fromBuffer(bytes)), bytes);
    assert.deepEqual(write(readAnything(new Tap(bytes, 0))), bytes);
  });
  fc.assert(property, RUNS);
});

test('damaged bytes give a value or a DataError', () => {
  const property = fc.property(cases, fc.uint8Array(), ([schema], bytes) => {
    const read = readerOf(fromAvro(mapped(schema).text, [], false));
    try {
      read(new Tap(Buffer.from(bytes), 0));
    } catch (error) {
      assert.ok(error instanceof DataError, error.stack);
    }
  });
  fc.assert(property, RUNS);
});

test("the schema is Confluent's", () => {
  const row = struct([], { name: 'shop.Value', optional: true });
  const members = {
    before: row,
    after: row,
    small: primitive('int16', { optional: true, defaultValue: 7 }),
    day: primitive('int32', { name: LogicalName.date }),
    'a+b': struct([]),
  };
  const schema = struct(fieldsOf(members), { name: 'shop.Envelope' });
  assert.throws(() => mapped(schema), /"a\+b" is not a valid name.*scrub.invalid.names/);
  assert.deepEqual(JSON.parse(mapped(schema, { 'scrub.invalid.names': 'true' }).text).fields, [
    {
      name: 'before',
      type: ['null', { type: 'record', name: 'Value', fields: [], 'connect.name': 'shop.Value' }],
      default: null,
    },
    { name: 'after', type: ['null', 'Value'], default: null },
    { name: 'small', type: [{ type: 'int', 'connect.default': 7, 'connect.type': 'int16' }, 'null'], default: 7 },
    { name: 'day', type: { type: 'int', 'connect.name': LogicalName.date, logicalType: 'date' } },
    { name: 'a_2Bb', type: { type: 'record', name: 'ConnectDefault', namespace: NS, fields: [] } },
  ]);
  assert.equal(
    mapped(schemas.decimal(2)).text,
    `{"type":"bytes","scale":2,"precision":64,"connect.version":1,"connect.parameters":{"scale":"2"},"connect.name":"${LogicalName.decimal}","logicalType":"decimal"}`,
  );
});

test('unions, enums, fixed decimals and references are read and written back', () => {
  const suit = { type: 'enum', name: 'cards.Suit', symbols: ['RED', 'BLACK'] };
  const price = { type: 'fixed', name: 'Price', size: 3, logicalType: 'decimal', scale: 1, precision: 6 };
  const fields = [
    { name: 'either', type: ['null', 'string', 'cards.Suit'] },
    { name: 'price', type: price },
  ];
  const reading = fromAvro(JSON.stringify({ type: 'record', name: 'Card', fields }), [JSON.stringify(suit)], false);
  const bytes = Buffer.from('0402fffffe', 'hex');
  const value = readerOf(reading)(new Tap(bytes, 0));
  assert.equal(value.get('either').get('Suit'), 'BLACK');
  assert.deepEqual(value.get('price'), new Decimal(-2n, 1));
  assert.deepEqual(mapped(reading.schema, { 'enhanced.avro.schema.support': 'true' }).write(value), bytes);
});

test('what is not implemented is refused by name', () => {
  assert.throws(() => configured({ 'use.latest.version': 'true' }), /use.latest.version.*does not implement/);
  const list = { type: 'record', name: 'List', fields: [{ name: 'next', type: ['null', 'List'] }] };
  assert.throws(() => fromAvro(JSON.stringify(list), [], false), /List contains itself/);
});

test("names that Java's Avro takes beyond the specification are written and read", () => {
  const row = struct(fieldsOf({ größe: primitive('int32') }), { name: 'my-shop.2024.Größe' });
  const schema = struct(fieldsOf({ before: row, after: row }), { name: 'my-shop.Envelope' });
  const { text, write } = mapped(schema);
  assert.equal(JSON.parse(text).namespace, 'my-shop');
  const value = new PlainStruct(schema, [new PlainStruct(row, [1]), new PlainStruct(row, [2])]);
  const reading = fromAvro(text, [], false);
  assert.deepEqual(reading.schema, schema);
  assert.deepEqual(plain(readerOf(reading)(new Tap(write(value), 0))), [[1], [2]]);
  assert.equal(JSON.parse(mapped(schema, { 'scrub.invalid.names': 'true' }).text).namespace, 'my_shop');
  assert.throws(() => mapped(struct([], { name: 'shop.a-b' })), /"a-b" is not a valid name/);
});
