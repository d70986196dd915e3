import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Decimal, LogicalName, PlainStruct, schemas } from 'penstock/api';
import { plugins } from '#src/converters/manifest.js';
import { byteArray, bytesOf, simpleHeader, string, textOf } from './plugin.js';

const { primitive } = schemas;
const columns = {
  id: [primitive('int64'), 2n ** 62n],
  name: [primitive('string'), 'a "b"\\'],
  absent: [primitive('int8', { optional: true, defaultValue: 5 }), null],
  ratio: [primitive('float32'), Math.fround(0.1)],
  price: [schemas.decimal(2), new Decimal(150n, 2)],
  day: [primitive('int32', { name: LogicalName.date }), 1],
  list: [schemas.array(primitive('float64', { optional: true })), [1, null]],
  map: [
    schemas.map(primitive('int8'), primitive('string')),
    new Map([
      [1, 'x'],
      [2, 'y'],
    ]),
  ],
};
const schema = schemas.struct(Object.entries(columns).map(([name, [column]]) => ({ name, schema: column })));
const row = new PlainStruct(
  schema,
  Object.values(columns).map(([, value]) => value),
);

test("StringConverter writes Java's toString", () => {
  assert.equal(
    textOf(string, {}, schema, row),
    'Struct{id=4611686018427387904,name=a "b"\\,ratio=0.1,price=1.50,day=Fri Jan 02 00:00:00 UTC 1970,list=[1.0, null],map={1=x, 2=y}}',
  );
  assert.equal(textOf(string, {}, primitive('string', { defaultValue: 'x' }), null), null);
});

test('StringConverter writes bytes as Base64, where Java loses them', () => {
  assert.equal(textOf(string, {}, primitive('bytes'), Uint8Array.of(9, 1, 2).subarray(1)), 'AQI=');
});

test('StringConverter writes the standard character sets, and refuses others', () => {
  const hex = (encoding, text) => bytesOf(string, { 'converter.encoding': encoding }, null, text).toString('hex');
  assert.equal(hex('UTF8', 'é\ud800'), 'c3a93f');
  assert.equal(hex('ISO-8859-1', 'é😀'), 'e93f');
  assert.equal(hex('US-ASCII', 'aé'), '613f');
  assert.equal(hex('UTF-16', 'é'), 'feff00e9');
  assert.equal(hex('UTF-16LE', 'é'), 'e900');
  assert.throws(() => hex('Shift_JIS', ''), /Shift_JIS for configuration converter.encoding/);
});

test('SimpleHeaderConverter quotes only what is nested, and keeps a null', () => {
  assert.equal(
    textOf(simpleHeader, {}, schema, row),
    String.raw`{"id":4611686018427387904,"name":"a \"b\"\\","absent":null,"ratio":0.1,"price":1.50,"day":1970-01-02,"list":[1.0,null],"map":{1:"x",2:"y"}}`,
  );
  assert.match(textOf(simpleHeader, { 'replace.null.with.default': 'true' }, schema, row), /"absent":5,/);
  assert.equal(textOf(simpleHeader, {}, primitive('string'), 'a "b"'), 'a "b"');
  assert.equal(textOf(simpleHeader, {}, null, [Uint8Array.of(1)]), '["AQ=="]');
  assert.equal(textOf(simpleHeader, {}, null, null), null);
});

test('ByteArrayConverter passes bytes and null, and nothing else', () => {
  assert.deepEqual(bytesOf(byteArray, {}, primitive('bytes'), Uint8Array.of(0, 255)), Buffer.of(0, 255));
  assert.equal(bytesOf(byteArray, {}, null, null), null);
  for (const [given, value] of [[null, 'text'], [primitive('string'), null], columns.price]) {
    assert.throws(() => bytesOf(byteArray, {}, given, value), { name: 'DataError', message: /writes only bytes/ });
  }
});

test('every converter but Avro serves headers, and SimpleHeaderConverter nothing else', () => {
  const namesOf = (kind) => plugins.filter((entry) => entry.kind === kind).map(({ className }) => className);
  assert.deepEqual(namesOf('header_converter'), [
    ...namesOf('converter').filter((name) => !name.endsWith('AvroConverter')),
    'org.apache.kafka.connect.storage.SimpleHeaderConverter',
  ]);
});
