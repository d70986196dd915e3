import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Decimal, Float, LogicalName, PlainStruct, schemas } from 'penstock/api';
import { json, textOf } from './plugin.js';

const { primitive, struct } = schemas;
const BARE = { 'schemas.enable': 'false' };
const payload = (schema, value, config) => textOf(json, { ...BARE, ...config }, schema, value);
const refuses = (schema, value, message) => assert.throws(() => payload(schema, value), { name: 'DataError', message });

test("an envelope has the schema's members in Java's order", () => {
  const parameters = new Map([
    ['z', '1'],
    ['2', 'b'],
  ]);
  const schema = struct(
    [
      { name: 'id', schema: primitive('int32', { defaultValue: 7, doc: 'd', parameters, version: 2, name: 'n' }) },
      { name: 'tags', schema: schemas.array(primitive('float32'), { optional: true }) },
      { name: 'm', schema: schemas.map(primitive('string'), primitive('float64')) },
    ],
    { name: 'Row' },
  );
  assert.equal(
    textOf(json, {}, schema, new PlainStruct(schema, [1, [0.5], new Map([['k', 1]])])),
    '{"schema":{"type":"struct","fields":[' +
      '{"type":"int32","optional":false,"name":"n","version":2,"doc":"d","parameters":{"z":"1","2":"b"},"default":7,"field":"id"},' +
      '{"type":"array","items":{"type":"float","optional":false},"optional":true,"field":"tags"},' +
      '{"type":"map","keys":{"type":"string","optional":false},"values":{"type":"double","optional":false},"optional":false,"field":"m"}' +
      '],"optional":false,"name":"Row"},"payload":{"id":1,"tags":[0.5],"m":{"k":1.0}}}',
  );
});

test('only a null with no schema is a tombstone', () => {
  assert.equal(textOf(json, {}, null, null), null);
  assert.equal(payload(null, null), null);
  assert.equal(payload(primitive('string', { optional: true }), null), 'null');
});

test('a default replaces null only in a required field, or when asked to', () => {
  const replacing = { 'replace.null.with.default': 'true' };
  const optional = primitive('int32', { optional: true, defaultValue: 7 });
  for (const [schema, config, expected] of [
    [optional, {}, null],
    [optional, replacing, 7],
    [{ ...optional, optional: false }, {}, 7],
  ]) {
    assert.equal(payload(schema, null, config), String(expected));
    const message = textOf(json, {}, schema, 1).replace('"payload":1', '"payload":null');
    const converter = json.create(config, 'value');
    // The second message of a schema is read by the quick path.
    const read = () => converter.decode('topic', Buffer.from(message)).value;
    assert.deepEqual([read(), read()], [expected, expected]);
  }
});

test('int64 is exact around every power of two and of ten', () => {
  const encode = json.create(BARE, 'value').encoder('topic', primitive('int64'));
  const powers = Array.from({ length: 64 }, (_, n) => [
    2n ** BigInt(n),
    10n ** BigInt(n),
    9n * 10n ** BigInt(n),
  ]).flat();
  const values = powers.flatMap((power) => [power - 1n, power, power + 1n, 1n - power, -power]);
  for (const value of values.filter((value) => BigInt.asIntN(64, value) === value)) {
    assert.equal(Buffer.from(encode(value)).toString(), String(value));
  }
});

test("floats have Java's spelling, and are quoted where JSON has none", () => {
  assert.equal(
    payload(schemas.array(primitive('float64')), [1, -0, 1e7, 2e23, Number.NaN, -Infinity]),
    '[1.0,-0.0,1.0E7,1.9999999999999998E23,"NaN","-Infinity"]',
  );
  assert.equal(payload(primitive('float32'), Math.fround(0.1)), '0.1');
});

test("strings have Jackson's escapes", () => {
  assert.equal(payload(primitive('string'), 'a"\\/\n\x1fé€😀\ud800'), '"a\\"\\\\/\\n\\u001Fé€\\uD83D\\uDE00\\uD800"');
});

test('decimals are Base64 or numbers', () => {
  const schema = schemas.array(schemas.decimal(2));
  const values = [0n, 127n, 128n, -128n, -129n, 2n ** 64n].map((unscaled) => new Decimal(unscaled, 2));
  assert.equal(payload(schema, values), '["AA==","fw==","AIA=","gA==","/38=","AQAAAAAAAAAA"]');
  assert.equal(
    payload(schema, values, { 'decimal.format': 'numeric' }),
    '[0.00,1.27,1.28,-1.28,-1.29,184467440737095516.16]',
  );
});

test('a map is an object only if its keys are strings', () => {
  const optionalText = primitive('string', { optional: true });
  assert.equal(payload(schemas.map(primitive('int8'), optionalText), new Map([[1, null]])), '[[1,null]]');
  assert.equal(payload(schemas.map(optionalText, optionalText), new Map([[null, 'a']])), '{"null":"a"}');
});

test('values need no schema', () => {
  const value = new Map([
    ['b', [1, 1.5, 2n ** 62n, new Float(1, 64), new Float(Math.fround(0.1), 32), null, true]],
    ['1', new Map([[1, Uint8Array.of(255)]])],
  ]);
  assert.equal(
    textOf(json, {}, null, value),
    '{"schema":null,"payload":{"b":[1,1.5,4611686018427387904,1.0,0.1,null,true],"1":[[1,"/w=="]]}}',
  );
});

test('a value that does not fit is a DataError', () => {
  refuses(primitive('string'), null, /null value for field that is required and has no default value/);
  refuses(primitive('int8'), 128, /range of int8/);
  refuses(primitive('int32'), 1.5, /range of int32/);
  refuses(primitive('int32'), 2n ** 31n, /range of int32/);
  refuses(primitive('int64'), 2n ** 63n, /range of int64/);
  refuses(primitive('int32', { name: LogicalName.time }), 86_400_001, /range of org.apache.kafka.connect.data.Time/);
  refuses(schemas.decimal(2), new Decimal(1n, 3), /scale 3, but its schema has scale 2/);
});

test("an error names the field's path and not its value, and the encoder still works", () => {
  const inner = struct([{ name: 'id', schema: primitive('int32') }]);
  const outer = struct([{ name: 'after', schema: inner }]);
  const encode = json.create(BARE, 'value').encoder('topic', outer);
  for (const constants of [null, new Set([0])]) {
    const row = (id) => new PlainStruct(outer, [new PlainStruct(inner, [id])], constants);
    assert.throws(() => encode(row('secret')), {
      name: 'DataError',
      message: 'Field after.id: The schema says int32, but the record holds a value of type string',
    });
    assert.equal(Buffer.from(encode(row(1))).toString(), '{"after":{"id":1}}');
  }
});

test('a struct may have an equal schema, but not another one', () => {
  const schemaWith = (name, scale) => struct([{ name, schema: schemas.decimal(scale) }]);
  const rowOf = (schema) => new PlainStruct(schema, [new Decimal(1n, 2)]);
  assert.equal(payload(schemaWith('a', 2), rowOf(schemaWith('a', 2))), '{"a":"AQ=="}');
  refuses(schemaWith('a', 2), rowOf(schemaWith('b', 2)), /Mismatching schema/);
  refuses(schemaWith('a', 2), rowOf(schemaWith('a', 3)), /Mismatching schema/);
});

test('the buffer grows for a huge value, and is not kept', () => {
  const converter = json.create(BARE, 'value');
  const [text, bytes] = ['string', 'bytes'].map((type) => converter.encoder('topic', primitive(type)));
  for (const value of ['é€'.repeat(500_000), 'é😀\n'.repeat(300_000)]) {
    assert.ok(JSON.parse(Buffer.from(text(value))) === value);
  }
  const blob = Buffer.alloc(2_000_000, 'abcdefg');
  assert.ok(Buffer.from(bytes(blob)).toString() === `"${blob.toString('base64')}"`);
  assert.ok(text('small').buffer.byteLength < 100_000);
});

test('compiling an encoder leaves the last value as it was', () => {
  const converter = json.create({}, 'value');
  const bytes = converter.encoder('topic', null)('first');
  converter.encoder('topic', primitive('int8'));
  assert.equal(Buffer.from(bytes).toString(), '{"schema":null,"payload":"first"}');
});

test('a wrong setting is refused by name', () => {
  assert.throws(() => json.create({ 'decimal.format': 'hex' }, 'value'), /decimal.format: .*BASE64, NUMERIC/);
});
