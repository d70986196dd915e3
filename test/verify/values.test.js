import assert from 'node:assert/strict';
import { test } from 'node:test';
import { PlainStruct, schemas } from 'penstock/api';
import { mayBeSame } from '#src/tools/verify/alterations.js';
import { plainFloat32, plainJson, plainNumber, plainNumberEnd } from '#src/tools/verify/plain-forms.js';
import { sourceKeyFrom } from '#src/tools/verify/record-key.js';

test('a float32 is rounded once, since rounding it through a double may give its neighbour', () => {
  const [text, asDouble, neighbour] = ['7.038531e-26', '7.038530691851209e-26', '7.0385313e-26'];
  assert.notEqual(plainFloat32(text), plainFloat32(neighbour));
  assert.equal(plainFloat32(text), plainFloat32(asDouble));
});

test('a float32 that JSON gives back as a double does not count as changed', () => {
  assert.ok(mayBeSame(7.038530691851209e-26, 7.038531e-26));
});

test('a number has one plain form with and without an exponent, however many digits it has', () => {
  for (const zeros of [398, 399, 400, 401, 402, 500]) {
    for (const [digits, withExponent] of [
      [`1${'0'.repeat(zeros)}`, `1e${zeros}`],
      [`0.${'0'.repeat(zeros)}1`, `1e-${zeros + 1}`],
    ]) {
      assert.equal(plainJson(`[${digits}]`), plainJson(`[${withExponent}]`), withExponent);
      const end = plainNumberEnd(Buffer.from(digits), 0, digits.length);
      assert.ok(end < 0 || digits.slice(0, end) === plainNumber(digits), withExponent);
    }
  }
});

test('the key of an extra row may be the time 24:00:00, which is not 00:00:00', () => {
  const time = schemas.primitive('int64', { name: 'io.debezium.time.MicroTime' });
  const value = new PlainStruct(schemas.struct([{ name: 'at', schema: time }]), [0n]);
  const table = { layout: { key: [{ field: 'at' }] }, samples: [{ read: { value } }] };
  assert.deepEqual(
    [0, 86_399_500_000, 86_400_000_000].map((micros) => sourceKeyFrom(`{"at":${micros}}`, table)),
    [['00:00:00'], ['23:59:59.5'], ['24:00:00']],
  );
});
