import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { parseFloat32 } from '#src/api/values.js';
import { formatJavaDecimal, formatJavaDouble, formatJavaFloat } from '#src/java/index.js';

const SEEDED = { seed: 17, numRuns: 3000 };

/** As JDK 17 prints them. Each reads back as the number that it stands for. */
const DOUBLES = `0.0 -0.0 NaN Infinity -Infinity 1.0 -1.5 0.1 0.30000000000000004 100.0 0.001 0.002 9.999E-4 1.0E-4
  1.0E-5 9999999.999999998 1.0E7 1.23456789E7 9.007199254740992E15 1.44115188075855872E17
  4.6116860184273879E18 9.223372036854776E18 1.0E22 9.999999999999999E22 1.9999999999999998E23
  8.409999999999999E21 2.82879384806159008E17 5.6843418860808015E-14 4.9E-324 1.0E-323
  2.2250738585072014E-308 1.7976931348623157E308 2.73010346776907776E17 1.88593652270350848E17
  5.2676785022907187E17 4.1590963809980252E18 1.6424636047999998E20 4.1284380000000003E20
  6.7215785144000004E19 4.6566128730773926E-10 4.3413935000000004E19 2.8421709430404007E-14
  3.6731904326529155E25 2.3755049429581395E25
  2.6500840011821302E25 3.1427184748844954E25`;
const FLOATS = `0.0 -0.0 NaN -Infinity 1.0 0.1 0.3 1.1 0.125 0.001 1.0E-4 2097152.2 2097152.8 9999999.0 1.0E7
  1.6777216E7 1.34217728E8 1.50000005E10 1.0E10 1.0E-10 1.4E-45 1.17549435E-38 3.4028235E38 6.488E-42
  6.49E-42 6.491E-42 6.492E-42 4.1751442E25 5.6053244E25 4.4552603E25 7.0958905E25 0.20507812`;

test('doubles are spelled as JDK 17 spells them, shortest or not', () => {
  for (const text of DOUBLES.split(/\s+/)) assert.equal(formatJavaDouble(Number(text)), text);
  assert.equal(formatJavaDouble(2e23), '1.9999999999999998E23');
});

test('floats are spelled as JDK 17 spells them, shortest or not', () => {
  for (const text of FLOATS.split(/\s+/)) assert.equal(formatJavaFloat(parseFloat32(text)), text);
  assert.equal(formatJavaFloat(1.5e10), '1.50000005E10');
  assert.equal(formatJavaFloat(1e39), 'Infinity');
});

test('every double and float reads back from its text', () => {
  fc.assert(
    fc.property(fc.double(), (value) => Object.is(Number(formatJavaDouble(value)), value)),
    SEEDED,
  );
  fc.assert(
    fc.property(fc.float(), (value) => Object.is(parseFloat32(formatJavaFloat(value)), value)),
    SEEDED,
  );
});

test('text is rounded to a float once', () => {
  assert.equal(parseFloat32('7.038531e-26'), new Float32Array(Uint32Array.of(0x15ae43fd).buffer)[0]);
  assert.equal(parseFloat32('16777217'), 16_777_216);
  assert.equal(parseFloat32('16777217.00000000000000001'), 16_777_218);
  assert.equal(parseFloat32('-16777218.99999999999999999'), -16_777_218);
  assert.equal(parseFloat32('340282356779733661637539395458142568447'), (2 - 2 ** -23) * 2 ** 127);
  assert.equal(parseFloat32('340282356779733661637539395458142568448'), Infinity);
});

test('a decimal keeps its scale, as BigDecimal does', () => {
  const cases = [
    [150n, 2, '1.50'],
    [-5, 3, '-0.005'],
    [1n, 6, '0.000001'],
    [10n, 8, '1.0E-7'],
    [1n, -3, '1E+3'],
    [-123n, -1, '-1.23E+3'],
    [0n, 10, '0E-10'],
    [0n, 2, '0.00'],
    [10n ** 30n, 0, `1${'0'.repeat(30)}`],
  ];
  for (const [unscaled, scale, text] of cases) assert.equal(formatJavaDecimal(unscaled, scale), text);
});
