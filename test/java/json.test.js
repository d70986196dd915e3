import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { DataError } from 'penstock/api';
import { JsonNumber, parseExactJson } from '#src/support/json.js';

function plain(json) {
  if (json instanceof JsonNumber) return Number(json.text);
  if (json instanceof Map) return Object.fromEntries([...json].map(([name, member]) => [name, plain(member)]));
  return Array.isArray(json) ? json.map(plain) : json;
}

test('it accepts and refuses the same texts as JSON.parse', () => {
  const noise = fc.array(fc.constantFrom(...'{}[]",:\\01-+.e \n\0u', 'null', 'true', '"a"', '"\\u00e9"'), {
    maxLength: 7,
  });
  const property = fc.property(
    fc.oneof(
      fc.json(),
      noise.map((parts) => parts.join('')),
    ),
    (text) => {
      let expected;
      try {
        expected = JSON.parse(text);
      } catch {
        return assert.throws(() => parseExactJson(text), DataError);
      }
      assert.deepEqual(plain(parseExactJson(text)), expected);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

test('deep nesting is a DataError and no stack overflow', () => {
  assert.throws(() => parseExactJson('['.repeat(100_000)), {
    name: 'DataError',
    message: /nested more than 1000 levels/,
  });
});
