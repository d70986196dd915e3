import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { DataError, Decimal, Float, PlainStruct, schemas } from 'penstock/api';
import * as any from './arbitraries.js';
import { byteArray, bytesOf, json, load, simpleHeader, string, textOf } from './plugin.js';

const BARE = { 'schemas.enable': 'false' };
const read = (plugin, config, bytes, role = 'value') =>
  plugin.create(config, role).decode('orders', bytes && Buffer.from(bytes));
const envelope = (schema, payload) => `{"schema":${JSON.stringify(schema)},"payload":${payload}}`;

test('JSON reads back what it wrote, both the first time and with the schema remembered', () => {
  const settings = fc.record({
    'replace.null.with.default': fc.constant('false'),
    'decimal.format': fc.constantFrom('BASE64', 'NUMERIC'),
  });
  // Reading puts the keys of a map in Java's order.
  const sorted = (text) => [...text].sort().join('');
  const property = fc.property(any.withValue(any.anySchema(2)), settings, ({ schema, value }, config) => {
    const bytes = bytesOf(json, config, schema, value);
    const converter = json.create(config, 'value');
    const [first, second] = [converter.decode('t', bytes), converter.decode('t', bytes)];
    assert.equal(first.schema, second.schema);
    assert.deepEqual(first.value, second.value);
    fc.pre(!bytes.includes('"default":{') && !bytes.includes('"default":['));
    assert.equal(sorted(textOf(json, config, first.schema, first.value)), sorted(bytes.toString()));
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test('damaged JSON is read as by a new converter, or refused with a DataError', () => {
  const schema = schemas.struct([{ name: 'payload', schema: schemas.decimal(2, { optional: true }) }]);
  const whole = textOf(json, {}, schema, new PlainStruct(schema, [new Decimal(150n, 2)]));
  const used = json.create({}, 'value');
  const outcome = (converter, text) => {
    try {
      return converter.decode('t', Buffer.from(text));
    } catch (error) {
      assert.ok(error instanceof DataError, error.stack);
      return error.message;
    }
  };
  const patch = fc.constantFrom(...'{}[]",:\\0-e ', '', 'null', ',"payload":1', ',"schema":null');
  const property = fc.property(fc.nat(whole.length), fc.nat(3), patch, (at, length, text) => {
    const damaged = whole.slice(0, at) + text + whole.slice(at + length);
    for (const each of [whole, damaged, damaged])
      assert.deepEqual(outcome(used, each), outcome(json.create({}, 'value'), each));
  });
  fc.assert(property, { seed: 2, numRuns: 500 });
});

test('without a schema, no digit of a number is lost', () => {
  const text = '[7,9007199254740993,18446744073709551616,1.0,0.1,0.12345678901234567890,1E+400]';
  const { schema, value } = read(json, BARE, text);
  assert.deepEqual(value, [
    7,
    2n ** 53n + 1n,
    new Decimal(2n ** 64n, 0),
    new Float(1, 64),
    0.1,
    new Decimal(12345678901234567890n, 20),
    new Decimal(1n, -400),
  ]);
  assert.equal(textOf(json, BARE, schema, value), text);
});

test('under a schema, a value of another type is refused by the path of its field', () => {
  for (const [type, payload] of [
    ['int32', '"7"'],
    ['int8', '128'],
    ['int64', '1.5'],
    ['int64', '9223372036854775808'],
    ['string', '7'],
    ['boolean', '1'],
    ['bytes', '"a*=="'],
    ['double', '"x"'],
    ['int32', 'null'],
  ]) {
    const text = envelope({ type: 'struct', fields: [{ field: 'n', type }] }, `{"n":${payload}}`);
    assert.throws(() => read(json, {}, text), {
      name: 'DataError',
      message: /^JsonConverter cannot read a value from orders: Field n: /,
    });
  }
  assert.equal(read(json, {}, envelope({ type: 'double' }, '"NaN"')).value, Number.NaN);
});

test('an envelope may have any layout, and schema.content replaces it', () => {
  const expected = { schema: schemas.primitive('int64'), value: 7n };
  assert.deepEqual(read(json, {}, ' { "payload": 7, "schema": { "type": "int64" } }\n'), expected);
  assert.deepEqual(read(json, { 'schema.content': '{"type":"int64"}' }, '7'), expected);
  assert.deepEqual(read(json, {}, null), { schema: null, value: null });
  assert.match(
    json.settings.check({ 'schema.content': '{"type":"long"}' })[0].message,
    /schema.content: a schema's type must be/,
  );
});

test('a mismatch says what the bytes look like and what to change, and does not show them', async () => {
  const long = await load('LongConverter');
  for (const [plugin, config, bytes, message] of [
    [json, {}, '\0\0\0\0\x2a\x0csecret', /schema id 42\).*Set key.converter to .*AvroConverter/],
    [json, {}, '{"secret":1}', /without an envelope.*key.converter.schemas.enable=false/],
    [json, {}, '{"schema":null,"payload":1,"secret":2}', /other members/],
    [json, BARE, 'secret', /plain text. Set key.converter to StringConverter/],
    [json, BARE, '{"secret":1} {}', /expected the end at character 14\). It looks like broken JSON/],
    [json, BARE, [0, 0, 0, 7], /binary data. Set key.converter to IntegerConverter/],
    [string, {}, [0xff, 0xfe, 0xfd], /binary data. Set key.converter to ByteArrayConverter/],
    [long, {}, '{"secret":1}', /length is 12, not 8. It looks like JSON/],
  ]) {
    assert.throws(
      () => read(plugin, config, bytes, 'key'),
      (error) => error instanceof DataError && message.test(error.message) && !/secret/.test(error.message),
    );
  }
});

test('numbers and booleans are big-endian both ways, and no other type is written', async () => {
  for (const [name, type, value, hex] of [
    ['Boolean', 'boolean', true, '01'],
    ['Short', 'int16', -2, 'fffe'],
    ['Integer', 'int32', 258, '00000102'],
    ['Long', 'int64', 2n ** 53n + 1n, '0020000000000001'],
    ['Float', 'float32', 1.5, '3fc00000'],
    ['Double', 'float64', -0, '8000000000000000'],
  ]) {
    const plugin = await load(`${name}Converter`);
    const schema = schemas.primitive(type, { optional: true });
    assert.equal(bytesOf(plugin, {}, schema, value).toString('hex'), hex);
    assert.deepEqual(read(plugin, {}, Buffer.from(hex, 'hex')), { schema, value });
    assert.throws(() => bytesOf(plugin, {}, schemas.primitive('int8'), 1), {
      name: 'DataError',
      message: /writes only/,
    });
  }
});

test('text comes back in each charset, and bytes as a copy', () => {
  for (const encoding of ['UTF-8', 'UTF-16', 'UTF-16BE', 'UTF-16LE']) {
    const config = { 'converter.encoding': encoding };
    assert.equal(read(string, config, bytesOf(string, config, null, 'aé😀')).value, 'aé😀');
  }
  const bytes = Buffer.of(1);
  const { value } = byteArray.create({}, 'value').decode('t', bytes);
  bytes[0] = 2;
  assert.deepEqual([...value], [1]);
});

test('a header is given a type only if all of its text has it', () => {
  const guess = (text) => read(simpleHeader, {}, text, 'header').value;
  assert.deepEqual(['007', '1970-01-02', '[1, 5000000000]', '["a\\"b"]'].map(guess), [
    7,
    1,
    [1n, 5_000_000_000n],
    ['a"b'],
  ]);
  for (const text of ['1,2', '12:30', '[1] x', '2024-01-02T03:04:05Z', '"a"', '['.repeat(9999)])
    assert.equal(guess(text), text);
  assert.deepEqual(guess([0xff]), Buffer.of(0xff));
});

test('valid JSON that is nested past the limit is not called broken', () => {
  const bytes = Buffer.from('['.repeat(1002) + ']'.repeat(1002));
  assert.throws(
    () => read(json, BARE, bytes),
    ({ message }) => /nested more than 1000 levels/.test(message) && !/not JSON|broken/.test(message),
  );
});
