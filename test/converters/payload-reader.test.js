import assert from 'node:assert/strict';
import { isUtf8 } from 'node:buffer';
import { test } from 'node:test';
import fc from 'fast-check';
import { schemas } from 'penstock/api';
import { PayloadReader } from '#src/converters/json/payload-reader.js';
import { valueReader } from '#src/converters/json/value-reader.js';
import { parseExactJson } from '#src/support/json.js';
import * as any from './arbitraries.js';
import { bytesOf, json } from './plugin.js';

const written = fc
  .tuple(any.withValue(any.anySchema(2)), fc.constantFrom('BASE64', 'NUMERIC'), fc.boolean())
  .map(([{ schema, value }, format, useDefaults]) => {
    const config = { 'schemas.enable': 'false', 'replace.null.with.default': 'false', 'decimal.format': format };
    return { schema, useDefaults, bytes: bytesOf(json, config, schema, value) };
  });

function readDirectly({ schema, useDefaults, bytes }) {
  const message = Buffer.concat([Buffer.from('é:'), bytes, Buffer.from('}')]);
  return new PayloadReader(schema, useDefaults).read(message, 3, message.length - 1);
}

function readPlainly({ schema, useDefaults, bytes }) {
  assert.ok(isUtf8(bytes));
  return valueReader(schema, useDefaults)(parseExactJson(bytes.toString(), { leadingZeros: true }));
}

function assertAgreesOrDeclines(payload) {
  const value = readDirectly(payload);
  if (value !== undefined) assert.deepEqual(value, readPlainly(payload));
}

test("the converter's own payloads are read directly, to the values that parsing gives", () => {
  const property = fc.property(written, (payload) => {
    // A field's name has more than one spelling in these escapes, and U+FFFD may stand for bytes that are not UTF-8.
    if (/\\u|\ufffd/.test(payload.bytes.toString())) assertAgreesOrDeclines(payload);
    else assert.deepEqual(readDirectly(payload), readPlainly(payload));
  });
  fc.assert(property, { seed: 1, numRuns: 400 });
});

test('a damaged payload is read directly only if parsing gives the same', () => {
  const patch = fc.oneof(
    fc
      .constantFrom(...'{}[]",:\\019-+.e= \n', '', 'null', 'true', '\\u12', '\\é', '9'.repeat(19))
      .map((text) => Buffer.from(text)),
    fc.uint8Array({ minLength: 1, maxLength: 2 }),
  );
  const damages = fc.array(fc.tuple(fc.nat(), fc.nat(2), patch), { minLength: 30, maxLength: 30 });
  const property = fc.property(written, damages, (payload, all) => {
    for (const [place, length, inserted] of all) {
      const at = place % (payload.bytes.length + 1);
      const bytes = Buffer.concat([payload.bytes.subarray(0, at), inserted, payload.bytes.subarray(at + length)]);
      assertAgreesOrDeclines({ ...payload, bytes });
    }
  });
  fc.assert(property, { seed: 2, numRuns: 200 });
});

test('numbers at the edges of their types are read as parsing reads them', () => {
  const near = (bits) => [-2n, -1n, 0n, 1n].flatMap((step) => [2n ** bits + step, -(2n ** bits) + step]);
  const integers = [...[7n, 15n, 31n, 53n, 63n].flatMap(near), '-0', '007', '-', '1.0', '1e2', '9'.repeat(400)];
  for (const type of ['int8', 'int16', 'int32', 'int64']) {
    for (const text of integers)
      assertAgreesOrDeclines({ schema: schemas.primitive(type), bytes: Buffer.from(`${text}`) });
  }
  for (const text of ['gA==', 'f/8=', '////', '/x==', 'gAAAAAAA', 'f///////', 'A===', '====', 'A=A=', 'AA', 'AA-_']) {
    assertAgreesOrDeclines({ schema: schemas.decimal(2), bytes: Buffer.from(`"${text}"`) });
  }
});

test('a reader that keeps a repeated struct gives each message its own values', () => {
  const fields = { id: schemas.primitive('int64'), note: schemas.primitive('string', { optional: true }) };
  const inner = schemas.struct(Object.entries(fields).map(([name, schema]) => ({ name, schema })));
  const schema = schemas.struct([{ name: 'source', schema: inner }]);
  const source = fc.record({ id: fc.constantFrom(1, 12, -1), note: fc.constantFrom(null, '', 'a', 'a}', 'é') });
  const property = fc.property(fc.array(source, { minLength: 20 }), (sources) => {
    const reader = new PayloadReader(schema, false);
    for (const { id, note } of sources) {
      const bytes = Buffer.from(JSON.stringify({ source: { id, note } }));
      assert.equal(reader.read(bytes.subarray(0, -2), 0, bytes.length - 2), undefined);
      assert.deepEqual(reader.read(bytes, 0, bytes.length), readPlainly({ schema, useDefaults: false, bytes }));
    }
  });
  fc.assert(property, { seed: 4 });
});
