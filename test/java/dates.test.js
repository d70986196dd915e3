import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { JavaDateFormat } from 'penstock/api';

const iso = (pattern, text) => new Date(Number(new JavaDateFormat(pattern).parse(text))).toISOString();

test('any time is read back from its text, also on the Julian calendar', () => {
  const format = new JavaDateFormat('G yyyy-MMM-dd EEE h:mm:ss.SSS a XXX');
  const property = fc.property(
    fc.bigInt(-(2n ** 48n), 2n ** 48n),
    (millis) => format.parse(format.format(millis)) === millis,
  );
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('the week year, names and quotes are written as in Java', () => {
  const format = new JavaDateFormat("yyyy YYYY-'w'ww EEEE MMMM 'o''clock' Z");
  assert.equal(format.format(BigInt(Date.UTC(2024, 11, 30))), "2024 2025-w01 Monday December o'clock +0000");
});

test('reading is as lenient as in Java', () => {
  assert.equal(iso('yyyyMMdd', '20240230 and more'), '2024-03-01T00:00:00.000Z');
  assert.equal(iso('HH:mm:ss.SSSX', '12:00:00.123456+02'), '1970-01-01T10:02:03.456Z');
  assert.equal(new JavaDateFormat('yyyy-MM').parse('2024/02'), null);
});

test('an unknown letter, an open quote and reading by weeks are refused', () => {
  assert.throws(() => new JavaDateFormat('ddTHH'), /T means nothing/);
  assert.throws(() => new JavaDateFormat("dd'T"), /never closed/);
  assert.throws(() => new JavaDateFormat('YYYY-MM-dd').parse('2024-01-01'), /pattern letter Y/);
});
