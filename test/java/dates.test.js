import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { JavaDateFormat } from '#src/java/index.js';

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

test('digits after a decimal sign are a fraction of a second', () => {
  for (const [pattern, text, time] of [
    ['HH:mm:ss.SSSX', '12:00:00.123456+02', '10:00:00.123'],
    ['HH:mm:ss.SSSSSS', '12:00:00.5', '12:00:00.500'],
    ["HH:mm:ss','S", '12:00:00,05', '12:00:00.050'],
    ['HHmmssSSSSSS', '120000123456', '12:00:00.123'],
    ['HH:mm:ss:S', '12:00:00:5', '12:00:00.005'],
  ]) {
    assert.equal(iso(pattern, text), `1970-01-01T${time}Z`, pattern);
  }
  const written = (pattern) => new JavaDateFormat(pattern).format(20n, 345_678);
  assert.deepEqual(['s.S', 's.SSS', 's.SSSSSS', 's.SSSSSSSSSS'].map(written), [
    '0.020',
    '0.020',
    '0.020345',
    '0.0203456780',
  ]);
});

test('nothing rolls over, and no part of a time is skipped', () => {
  for (const [pattern, text] of [
    ['yyyyMMdd', '20230229'],
    ['yyyy-MM-dd', '2024-13-01'],
    ['yyyy-MM', '2024/02'],
    ['HH:mm', '24:01'],
    ['HH:mm', '12:60'],
    ['h:mm a', '13:00 PM'],
    ['HH:mm:ss:S', '12:00:00:1000'],
    ['HH:mm:ss', '12:00:00+02:00'],
    ['HH:mm:ss', '12:00:00.5'],
  ]) {
    assert.equal(new JavaDateFormat(pattern).parse(text), null, text);
  }
  assert.equal(iso('yyyy-MM-dd', '2024-02-29T03:04'), '2024-02-29T00:00:00.000Z');
  assert.equal(iso('HH:mm:ss', '24:00:00.000Z'), '1970-01-02T00:00:00.000Z');
  assert.equal(iso('HH:mmX', '12:00+05:30'), '1970-01-01T06:30:00.000Z');
});

test('an unknown letter, an open quote and reading by weeks are refused', () => {
  assert.throws(() => new JavaDateFormat('ddTHH'), /T means nothing/);
  assert.throws(() => new JavaDateFormat("dd'T"), /never closed/);
  assert.throws(() => new JavaDateFormat('YYYY-MM-dd').parse('2024-01-01'), /pattern letter Y/);
});
