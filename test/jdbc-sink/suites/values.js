import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Decimal, LogicalName, schemas } from 'penstock/api';
import { debezium, ITEM, optional, recordsOf, required, struct, structSchema } from '../support/records.js';
import { CONFLUENT, DEBEZIUM, MIRROR, startSink, UPSERT } from '../support/sink.js';

const connect = (type, name) => optional(type, { name: LogicalName[name] });
const variableScale = structSchema(
  { scale: required('int32'), value: required('bytes') },
  { name: 'io.debezium.data.VariableScaleDecimal', optional: true },
);
const structured = structSchema(
  Object.fromEntries(['year', 'month', 'day', 'hour', 'nanos'].map((name) => [name, optional('int32')])),
  { name: 'io.debezium.time.StructuredTimestamp', optional: true },
);
const nested = structSchema({ n: required('int64') }, { optional: true });
const UUID = '0f8fad5b-d9cb-469f-a165-70867728950e';

/** A schema, a value, Postgres's text for it, and MySQL's where that differs. Null leaves a server out. */
const CASES = [
  [optional('boolean'), true, 't', '1'],
  [optional('int8'), -128, '-128'],
  [optional('int64'), -(2n ** 63n), '-9223372036854775808'],
  [optional('float32'), Math.fround(0.1), '0.1'],
  [optional('float64'), 0.1 + 0.2, '0.30000000000000004'],
  [optional('float64'), Number.NaN, 'NaN', null],
  [optional('float64'), -0, '-0', null],
  [optional('string'), 'NULL', 'NULL'],
  [optional('string'), '', ''],
  [optional('string'), 'a\0b', null, 'a\0b'],
  [optional('bytes'), Buffer.from("\0\\'"), '\\x005c27', "\0\\'"],
  [schemas.decimal(9, { optional: true }), new Decimal(-(10n ** 30n) - 1n, 9), '-1000000000000000000000.000000001'],
  [schemas.decimal(-2, { optional: true }), new Decimal(12n, -2), '1200'],
  [variableScale, struct(variableScale, { scale: 3, value: Buffer.from([0xfb]) }), '-0.005', `-0.005${'0'.repeat(27)}`],
  [connect('int32', 'date'), -1, '1969-12-31'],
  [connect('int32', 'time'), 3_723_004, '01:02:03.004', '01:02:03.004000'],
  [connect('int64', 'timestamp'), -1n, '1969-12-31 23:59:59.999', '1969-12-31 23:59:59.999000'],
  [debezium('int32', 'time.Date'), -719_163, '0001-12-31 BC', null],
  [debezium('int32', 'time.Date'), 2_146_033_979, 'infinity', null],
  [debezium('int64', 'time.MicroTime'), 86_400_000_000n, '24:00:00', '24:00:00.000000'],
  [debezium('int64', 'time.MicroTimestamp'), 253_402_300_799_999_999n, '9999-12-31 23:59:59.999999'],
  [debezium('int64', 'time.MicroTimestamp'), -(2n ** 63n), '-infinity', null],
  [debezium('int64', 'time.NanoTimestamp'), 1_000_001_000n, '1970-01-01 00:00:01.000001'],
  [debezium('string', 'time.IsoTimestamp'), '+12345-01-02T03:04:05Z', '12345-01-02 03:04:05', null],
  [
    debezium('string', 'time.ZonedTimestamp'),
    '2040-01-02T03:04:05.000006Z',
    '2040-01-02 03:04:05.000006+00',
    '2040-01-02 03:04:05.000006',
  ],
  [debezium('string', 'time.ZonedTimestamp'), '-0001-01-02T00:00:00Z', '0002-01-02 00:00:00+00 BC', null],
  [debezium('string', 'time.ZonedTime'), '01:02:03.5Z', '01:02:03.5+00', '01:02:03.500000'],
  [debezium('string', 'time.ZonedTime'), '01:02:03.5+05:30', '01:02:03.5+05:30', '19:32:03.500000'],
  [debezium('bytes', 'data.Bits'), Buffer.of(5, 0, 0), '00101', null],
  [
    structured,
    struct(structured, { year: 2024, month: 2, day: 29, hour: 1, nanos: 1000 }),
    '2024-02-29 01:00:00.000001',
  ],
  [debezium('int64', 'time.MicroDuration'), -90_000_000_001n, '-25:00:00.000001', '-90000000001'],
  [debezium('string', 'time.Interval'), 'P1Y2M3DT4H5M6.78S', '1 year 2 mons 3 days 04:05:06.78', 'P1Y2M3DT4H5M6.78S'],
  [debezium('string', 'data.Uuid'), UUID, UUID],
  [debezium('string', 'data.Json'), '{"a": "\\"é"}', '{"a": "\\"é"}'],
  [
    debezium('bytes', 'data.Bits', { parameters: new Map([['length', '16']]) }),
    Buffer.from('AB'),
    '0100001001000001',
    'BA',
  ],
  [schemas.array(optional('string'), { optional: true }), ['a"b', null, 'NULL'], '{"a\\"b",NULL,"NULL"}', null],
  [schemas.array(optional('bytes'), { optional: true }), [Buffer.from('a')], '{"\\\\x61"}', '["YQ=="]'],
  [schemas.array(debezium('int32', 'time.Date'), { optional: true }), [0], '{1970-01-01}', '["1970-01-01"]'],
  [nested, struct(nested, { n: 2n ** 62n + 1n }), '{"n": 4611686018427387905}', null],
];

export function values(db) {
  test('created columns hold each type exactly', async (t) => {
    const cases = CASES.map(([schema, value, postgres, mysql = postgres], index) => {
      return { name: `c${index}`, schema, value, text: db.isPostgres ? postgres : mysql };
    }).filter(({ text }) => text !== null);
    const byName = (part) => Object.fromEntries(cases.map((each) => [each.name, each[part]]));
    const { event } = recordsOf('typed', { id: ITEM.id, ...byName('schema') });
    const sink = await startSink(t, db, DEBEZIUM, MIRROR);
    await sink.put(event('c', { id: 1, ...byName('value') }), event('c', { id: 2 }));
    const updater = await startSink(t, db, DEBEZIUM, { ...MIRROR, 'insert.mode': 'update' });
    await updater.put(event('u', { id: 2, ...byName('value') }));
    assert.deepEqual([...sink.refused, ...updater.refused], []);
    const texts = cases.map(({ text }) => text);
    assert.deepEqual(await db.rows('SELECT * FROM typed ORDER BY id'), [
      ['1', ...texts],
      ['2', ...texts],
    ]);
  });

  test("Confluent's keys for zones, calendars, timestamp fields and defaults", async (t) => {
    const fields = {
      id: ITEM.id,
      stamp: connect('int64', 'timestamp'),
      day: connect('int32', 'date'),
      old: connect('int32', 'date'),
      listed: optional('int64'),
      raw: debezium('int64', 'time.MicroTimestamp'),
      size: optional('int32', { defaultValue: 9 }),
    };
    const row = { stamp: 1_720_000_000_001n, day: 1, old: -141_428, listed: 1n, raw: 5n };
    const { flat } = recordsOf('zoned', fields);
    const settings = { ...UPSERT, 'auto.create': 'true', 'timestamp.fields.list': 'listed' };
    await (
      await startSink(t, db, CONFLUENT, {
        ...settings,
        'db.timezone': 'America/New_York',
        'replace.null.with.default': 'true',
      })
    ).put(flat({ id: 1, ...row }));
    const others = { 'date.calendar.system': 'PROLEPTIC_GREGORIAN' };
    await (await startSink(t, db, CONFLUENT, { ...settings, ...others })).put(flat({ id: 2, ...row }));
    const fraction = db.isPostgres ? '001' : '001000';
    assert.deepEqual(await db.rows('SELECT * FROM zoned ORDER BY id'), [
      ['1', `2024-07-03 05:46:40.${fraction}`, '1970-01-02', '1582-10-04', '1969-12-31 19:00:00.000001', '5', '9'],
      ['2', `2024-07-03 09:46:40.${fraction}`, '1970-01-02', '1582-10-14', '1970-01-01 00:00:00.000001', '5', null],
    ]);
  });
}
