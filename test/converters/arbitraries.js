import fc from 'fast-check';
import { Decimal, Float, LogicalName, PlainStruct, schemas } from 'penstock/api';

const DAY_MS = 86_400_000;
const AWKWARD = [...'"\\/\b\t\n\f\r\0\x1f\x7f\x80é߿ࠀ€\u2028\uffff😀\u{10000}\u{10ffff} ,=:{}'];

export const text = fc.oneof(
  fc.string(),
  fc.string({ unit: fc.oneof(fc.constantFrom(...AWKWARD), fc.string({ unit: 'binary', minLength: 1, maxLength: 1 })) }),
  fc.tuple(fc.string({ maxLength: 3 }), fc.constantFrom('', ...AWKWARD)).map(([a, b]) => `${'aé'.repeat(60)}${a}${b}`),
);

/** Every magnitude is as likely as any other. */
export const signed = (bits) =>
  fc
    .tuple(fc.bigInt(-(2n ** BigInt(bits - 1)), 2n ** BigInt(bits - 1) - 1n), fc.nat(bits - 1))
    .map(([value, shift]) => value >> BigInt(shift));

const everyday = fc
  .tuple(signed(57), fc.integer({ min: -22, max: 6 }))
  .map(([digits, power]) => Number(`${digits}e${power}`));
export const float64 = fc.oneof(fc.double(), everyday, fc.constantFrom(0, -0, 1e7, 1e-3, Number.NaN, -Infinity));
export const float32 = fc.oneof(fc.float(), float64.map(Math.fround));
const bytes = fc.oneof(fc.uint8Array(), fc.uint8Array({ minLength: 90, maxLength: 110 }));

const PRIMITIVES = {
  boolean: fc.boolean(),
  int8: signed(8).map(Number),
  int16: signed(16).map(Number),
  int32: signed(32).map(Number),
  int64: signed(64),
  float32,
  float64,
  string: text,
  bytes,
};

function presentValue(schema) {
  switch (schema.name) {
    case LogicalName.decimal:
      return fc.oneof(signed(56), signed(130)).map((n) => new Decimal(n, Number(schema.parameters.get('scale'))));
    case LogicalName.date:
      return signed(24).map(Number);
    case LogicalName.time:
      return fc.nat(DAY_MS);
    case LogicalName.timestamp:
      return fc.oneof(
        signed(50),
        fc.bigInt(-9999n, 99_999n).map((days) => days * BigInt(DAY_MS)),
      );
  }
  if (schema.type === 'array') return fc.array(valueUnder(schema.items), { maxLength: 3 });
  if (schema.type === 'map') {
    // Java compares decimals, bytes and containers by value where a Map here would not, so such maps hold one entry.
    const maxLength = /^(string|int)/.test(schema.keys.type) && schema.keys.defaultValue === undefined ? 3 : 1;
    const entries = fc.array(fc.tuple(valueUnder(schema.keys), valueUnder(schema.values)), { maxLength });
    return entries.map((pairs) => new Map(pairs));
  }
  if (schema.type !== 'struct') return PRIMITIVES[schema.type];
  return fc.tuple(...schema.fields.map((field) => valueUnder(field.schema))).map((row) => new PlainStruct(schema, row));
}

export function valueUnder(schema) {
  return schema.optional ? fc.option(presentValue(schema), { freq: 4 }) : presentValue(schema);
}

const label = fc.oneof(fc.constantFrom('a', 'b', 'c', 'id', '1'), text);
export const traits = fc.record(
  {
    optional: fc.boolean(),
    name: label,
    version: fc.nat(9),
    doc: label,
    parameters: fc.array(fc.tuple(label, label), { maxLength: 3 }).map((pairs) => new Map(pairs)),
  },
  { requiredKeys: ['optional'], noNullPrototype: true },
);

const logical = (type, name) => fc.boolean().map((optional) => schemas.primitive(type, { name, version: 1, optional }));

export const maybeWithDefault = (schema) =>
  fc.oneof(
    fc.constant(schema),
    presentValue(schema).map((defaultValue) => ({ ...schema, defaultValue })),
  );

export const scalarSchema = fc
  .oneof(
    {
      weight: 9,
      arbitrary: fc
        .tuple(fc.constantFrom(...Object.keys(PRIMITIVES)), traits)
        .map((args) => schemas.primitive(...args)),
    },
    fc
      .tuple(fc.integer({ min: -4, max: 20 }), fc.boolean())
      .map(([scale, optional]) => schemas.decimal(scale, { optional })),
    logical('int32', LogicalName.date),
    logical('int32', LogicalName.time),
    logical('int64', LogicalName.timestamp),
  )
  .chain(maybeWithDefault);

export function structSchema(fieldSchema) {
  const fields = fc.uniqueArray(fc.record({ name: label.filter(Boolean), schema: fieldSchema }), {
    selector: ({ name }) => name,
    maxLength: 6,
  });
  return fc.tuple(fields, traits).map((args) => schemas.struct(...args));
}

export function anySchema(depth) {
  if (depth === 0) return scalarSchema;
  const inner = anySchema(depth - 1);
  return fc.oneof(
    { weight: 3, arbitrary: scalarSchema },
    { weight: 2, arbitrary: structSchema(inner) },
    fc.tuple(inner, traits).map((args) => schemas.array(...args)),
    fc
      .tuple(fc.oneof(fc.constant(schemas.primitive('string')), inner), inner, traits)
      .map((args) => schemas.map(...args)),
  );
}

export const withValue = (schemaArbitrary) =>
  schemaArbitrary.chain((schema) => valueUnder(schema).map((value) => ({ schema, value })));

export function schemalessValue(depth) {
  const scalar = fc.oneof(
    fc.constant(null),
    fc.boolean(),
    signed(64),
    float64,
    float64.map((value) => new Float(value, 64)),
    float32.map((value) => new Float(value, 32)),
    text,
    bytes,
  );
  if (depth === 0) return scalar;
  const inner = schemalessValue(depth - 1);
  const mapWith = (key) => fc.array(fc.tuple(key, inner), { maxLength: 4 }).map((pairs) => new Map(pairs));
  return fc.oneof(scalar, fc.array(inner, { maxLength: 3 }), mapWith(label), mapWith(fc.oneof(label, signed(8))));
}
