import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { Decimal } from 'penstock/api';
import { readSinkOptions } from '#connectors/jdbc/sink/config/options.js';
import { decimalText } from '#connectors/jdbc/sink/values/encoder.js';
import { dateText } from '#connectors/jdbc/sink/values/times.js';
import { javaDateTimeOf } from '#src/java/calendar.js';
import { parseJavaDecimal } from '#src/java/index.js';

const URL = { 'connection.url': 'jdbc:postgresql://127.0.0.1/db' };

test('settings that cannot be honoured are refused by name', () => {
  const cases = [
    ['confluent', { 'insert.mode': 'upsert', 'pk.mode': 'none' }, 'pk.mode'],
    ['confluent', { 'delete.enabled': 'true', 'pk.mode': 'record_value' }, 'pk.mode'],
    ['confluent', { 'pk.mode': 'kafka', 'pk.fields': 'a,b' }, 'pk.fields'],
    ['confluent', { 'topics.to.tables.mapping': 'orders' }, 'topics.to.tables.mapping'],
    ['confluent', { 'dialect.name': 'OracleDatabaseDialect' }, 'dialect.name'],
    ['confluent', { 'db.timezone': 'Mars/Olympus' }, 'db.timezone'],
    ['debezium', { 'insert.mode': 'update', 'primary.key.mode': 'none' }, 'primary.key.mode'],
    ['debezium', { 'offsets.table.name': 'a.b.c' }, 'offsets.table.name'],
    ['debezium', { 'column.naming.strategy': 'com.example.Names' }, 'column.naming.strategy'],
    ['debezium', { 'field.include.list': 'a', 'field.exclude.list': 'b' }, 'field.exclude.list'],
    ['debezium', { 'hibernate.default_schema': 'other' }, 'hibernate.default_schema'],
  ];
  for (const [vendor, config, key] of cases) {
    assert.throws(
      () => readSinkOptions({ ...URL, ...config }, vendor),
      ({ problems }) => problems[0].key === key && problems[0].message.includes(key),
    );
  }
});

test("dates agree with JavaScript's calendar, and with Java's old one", () => {
  const expected = (year, month, day) =>
    [
      [year > 0 ? year : 1 - year, 4],
      [month, 2],
      [day, 2],
    ]
      .map(([part, width]) => `${part}`.padStart(width, '0'))
      .join('-') + (year > 0 ? '' : ' BC');
  const agree = fc.property(fc.integer({ min: -2_400_000, max: 3_000_000 }), (days) => {
    const date = new Date(days * 86_400_000);
    assert.equal(dateText(days, '', false), expected(date.getUTCFullYear(), date.getUTCMonth() + 1, date.getUTCDate()));
    const { year, month, day } = javaDateTimeOf(BigInt(date.getTime()));
    assert.equal(dateText(days, '', true), expected(year, month, day));
  });
  // Around the ends of February in 1900 and 2000, and the change of calendar.
  const examples = [-25_509, -25_508, 11_016, 11_017, -141_427, -141_428].map((days) => [days]);
  fc.assert(agree, { seed: 9, numRuns: 5000, examples });
});

test('a decimal reads back as itself', () => {
  const readsBack = fc.property(fc.bigInt(), fc.nat(90), (unscaled, scale) => {
    const decimal = new Decimal(unscaled, scale);
    assert.deepEqual(parseJavaDecimal(decimalText(decimal)), decimal);
  });
  fc.assert(readsBack, { seed: 9 });
});
