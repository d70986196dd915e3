import assert from 'node:assert/strict';
import { test } from 'node:test';
import { checkRefusal, checkValues } from '../support/values.js';

export function decimalsAndTimes(engine) {
  test('decimals keep every digit, and follow numeric.mapping', async (t) => {
    const db = await engine.database(t);
    const long = '-12345678901234567890.0123456789';
    const exact = [
      ['decimal(5,2)', '-17.13', 'Decimal', '-17.13'],
      ['decimal(30,10)', long, 'Decimal', long],
    ];
    const parameters = async (vendor) =>
      Object.fromEntries((await checkValues(t, db, exact, {}, { vendor })).fields[0].schema.parameters);
    assert.deepEqual(await parameters('confluent'), { scale: '2', 'connect.decimal.precision': '5' });
    assert.deepEqual(await parameters('aiven'), { scale: '2' });
    const whole = [
      [2, 'int8'],
      [4, 'int16'],
      [9, 'int32'],
      [18, 'int64'],
      [19, 'Decimal'],
    ].map(([digits, type]) => [`decimal(${digits})`, '9'.repeat(digits), type, '9'.repeat(digits)]);
    await checkValues(t, db, [...whole, ...exact], { 'numeric.precision.mapping': 'true' });
    const fitted = [
      ...whole,
      ['decimal(5,2)', '17.13', 'float64', '17.13'],
      ['decimal(18,2)', '1e15', 'float64', '1.0E15'],
      exact[1],
    ];
    await checkValues(t, db, fitted, { 'numeric.mapping': 'best_fit' });
    await checkRefusal(t, db, 'decimal(18,2)', '1234567890123456.78', /more digits than a double has/, {
      'numeric.mapping': 'best_fit',
    });
    await checkValues(t, db, [['decimal(30,10)', '0.5', 'float64', '0.5']], {
      'numeric.mapping': 'best_fit_eager_double',
    });
  });

  test('timestamps follow timestamp.granularity, db.timezone and date.calendar.system', async (t) => {
    const db = await engine.database(t);
    for (const [granularity, type, text] of [
      ['connect_logical', 'Timestamp', '1593082198123'],
      ['micros_long', 'int64', '1593082198123456'],
      ['nanos_string', 'string', '"1593082198123456000"'],
      ['nanos_iso_datetime_string', 'string', '"2020-06-25T12:49:58.123456000"'],
    ]) {
      const cases = [
        [engine.sql.stamp(6), "'2020-06-25 12:49:58.123456'", type, text],
        ['date', "'2020-06-25'", 'Date', '18438'],
      ];
      await checkValues(t, db, cases, { 'timestamp.granularity': granularity, 'db.timezone': 'Europe/Berlin' });
    }
    await checkValues(t, db, [['date', "'1582-10-04'", 'Date', '-141428']], { 'date.calendar.system': 'LEGACY' });
  });

  test('at the defaults, times keep their microseconds and old dates their day', async (t) => {
    await checkValues(t, await engine.database(t), [
      [engine.sql.stamp(6), "'2020-06-25 12:49:58.123456'", 'MicroTimestamp', '1593089398123456'],
      [engine.sql.stamp(4), "'1969-12-31 23:59:59.9999'", 'MicroTimestamp', '-100'],
      [engine.sql.stamp(6), "'9999-12-31 23:59:59.999999'", 'MicroTimestamp', '253402300799999999'],
      [engine.sql.stamp(3), "'1000-01-01 00:00:00.001'", 'Timestamp', '-30610223999999'],
      ['time(6)', "'01:00:00.123456'", 'MicroTime', '3600123456'],
      ['time(3)', "'01:00:00.123'", 'Time', '3600123'],
      ['date', "'1582-10-04'", 'Date', '-141438'],
      [
        'bit(8)',
        "B'11111111'",
        engine.name === 'mariadb' ? 'bytes' : 'int16',
        engine.name === 'mariadb' ? '"/w=="' : '255',
      ],
    ]);
  });
}
