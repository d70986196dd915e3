import assert from 'node:assert/strict';
import { test } from 'node:test';
import { LONG, TEXT } from './events.js';
import { create, record } from './plugin.js';

const format = "yyyy-MM-dd'T'HH:mm:ss.SSSSSS'Z'";
const WRITTEN = '2024-05-06T04:33:45.844195Z';
const MILLIS = BigInt(Date.parse('2024-05-06T04:33:45.844Z'));
const MICROS = MILLIS * 1000n + 195n;
const MICRO_TIMESTAMP = { ...LONG, name: 'io.debezium.time.MicroTimestamp' };

async function convert(valueSchema, value, target, unit) {
  const config = { format, 'target.type': target, ...(unit && { 'unix.precision': unit }) };
  return (await create('TimestampConverter$Value', config))(record({ valueSchema, value })).value;
}

test('microseconds are read and written as such', async () => {
  assert.equal(await convert(TEXT, WRITTEN, 'Timestamp'), MILLIS);
  assert.equal(await convert(TEXT, WRITTEN, 'unix', 'microseconds'), MICROS);
  assert.equal(await convert(LONG, MICROS, 'string', 'microseconds'), WRITTEN);
  assert.equal(await convert(LONG, MILLIS, 'string'), '2024-05-06T04:33:45.844000Z');
});

test("Debezium's types are read in their own unit, unless one is set", async () => {
  assert.equal(await convert(MICRO_TIMESTAMP, MICROS, 'string'), WRITTEN);
  assert.equal(await convert(MICRO_TIMESTAMP, MICROS, 'Timestamp', 'milliseconds'), MICROS);
});

test('a time before 1970 stays in its own second and day', async () => {
  assert.equal(await convert(MICRO_TIMESTAMP, -1n, 'string'), '1969-12-31T23:59:59.999999Z');
  assert.equal(await convert(MICRO_TIMESTAMP, -1n, 'Date'), -1);
  assert.equal(await convert(TEXT, '1969-12-31T23:59:59.5Z', 'unix', 'seconds'), -1n);
});

test('a day that does not exist is refused, and not shown', async () => {
  await assert.rejects(convert(TEXT, '2023-02-30T00:00:00.0Z', 'unix'), {
    name: 'DataError',
    message: /^\D+not a valid time\D+$/,
  });
});
