import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { UTC } from '#connectors/jdbc/common/time-zone.js';
import { signatureOf, surelyShareSignature } from '#connectors/jdbc/sink/records/fields.js';
import { columnLiteral, literal } from '#connectors/jdbc/sink/targets/postgres/literals.js';
import { arrayLiteral } from '#connectors/jdbc/sink/values/encoder.js';
import { countEncoder } from '#connectors/jdbc/sink/values/times.js';
import { signed } from '../converters/arbitraries.js';
import { ITEM, record, required, schemaless, struct, structSchema } from './support/records.js';

function outcome(work) {
  try {
    return work();
  } catch (error) {
    return error.message;
  }
}

test('a column is spelt as it would be cell by cell', () => {
  const assertSame = (cells) => {
    const rows = cells.map((cell) => ['other', cell]);
    assert.equal(
      outcome(() => columnLiteral(rows, 1)),
      outcome(() => literal(arrayLiteral(cells))),
    );
  };
  const awkward = fc.string({ unit: fc.constantFrom(...'\'"\\,{} \n\x7fa') });
  const cell = fc.oneof(
    { weight: 30, arbitrary: fc.option(fc.oneof(fc.string(), awkward)) },
    fc.constantFrom('NULL', '\0', '\x80', 'é😀', 'x'.repeat(300)),
  );
  fc.assert(fc.property(fc.array(cell), assertSame), { seed: 1, numRuns: 500 });
  // Around the size from which a column is no longer copied byte by byte.
  for (const count of [510, 511])
    for (const text of ['"'.repeat(256), 'é'.repeat(128)]) assertSame(Array(count).fill(text));
  for (const count of [2 ** 17, 2 ** 17 + 1]) assertSame(Array(count).fill(null));
});

test('a count since 1970 keeps every digit, on both sides of 2^53', () => {
  const counts = fc.oneof(signed(57), fc.bigInt(2n ** 53n - 9n, 2n ** 53n + 9n));
  const property = fc.property(counts, fc.constantFrom(6, 9), (count, digits) => {
    const unit = 10n ** BigInt(digits);
    const rest = ((count % unit) + unit) % unit;
    const second = new Date(Number((count - rest) / unit) * 1000).toISOString().slice(0, 19).replace('T', ' ');
    const encode = countEncoder(digits, false, 'timestamp', { zone: UTC, julian: false, readsIso: true });
    fc.pre(/^(?!0000)\d{4}-/.test(second));
    assert.equal(encode(count), rest === 0n ? second : `${second}.${String(rest).padStart(digits, '0')}`);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('events that surely share a form do share it', () => {
  const [one, other] = [ITEM, { id: required('string') }].map((fields) => struct(structSchema(fields), { id: 1 }));
  const part = fc.constantFrom(one, one, one, other, null, 'text', schemaless({ id: 1 }));
  const modes = ['none', 'kafka', 'record_key', 'record_value', 'record_header'].map((keyMode) => ({ keyMode }));
  const eventUnder = (rules) =>
    fc
      .tuple(fc.constantFrom('write', 'write', 'delete'), part, part, fc.subarray([{ key: 'id', schema: null }]))
      .map(([action, key, row, headers]) => ({
        action,
        row,
        rules,
        envelope: null,
        record: record('t', key, row, { headers }),
      }));
  const pairs = fc.constantFrom(...modes).chain((rules) => fc.tuple(eventUnder(rules), eventUnder(rules)));
  const sharing = fc.sample(pairs, { seed: 1, numRuns: 3000 }).filter((pair) => surelyShareSignature(...pair));
  assert.ok(sharing.length > 100);
  for (const [first, second] of sharing) assert.equal(signatureOf(first), signatureOf(second));
});
