import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { Decimal, LogicalName, PlainStruct, schemas } from 'penstock/api';
import { run } from '#scripts/stack/child.js';
import { converterOn, plain, registryUrl } from '../../avro/support.js';
import { uniqueName } from '../../support/servers.js';
import { pythonPackage } from '../clients/installs.js';

const { primitive } = schemas;
const COLUMNS = [
  ['id', primitive('int64'), -(2n ** 63n), '-9223372036854775808'],
  ['price', schemas.decimal(2, { optional: true }), new Decimal(-1250n, 2), '-12.50'],
  ['day', primitive('int32', { name: LogicalName.date }), 365, '1971-01-01'],
  ['at', primitive('int64', { name: LogicalName.timestamp }), 1500n, '1970-01-01 00:00:01.500000+00:00'],
  ['size', primitive('int16', { optional: true, defaultValue: 7 }), 3, '3'],
  ['note', primitive('string'), 'née 😀', 'née 😀'],
  [
    'tags',
    schemas.map(primitive('string'), schemas.array(primitive('float64'))),
    new Map([['a', [0.5]]]),
    "{'a': [0.5]}",
  ],
];
const OWN_FIELDS = [
  { name: 'note', type: ['null', 'int', 'string'] },
  { name: 'price', type: { type: 'bytes', logicalType: 'decimal', precision: 9, scale: 3 } },
];

test("Confluent's Python client reads what we write, and writes what we read", async (t) => {
  const url = await registryUrl(t);
  const python =
    process.env.PENSTOCK_TEST_PYTHON ?? join(await pythonPackage('confluent-kafka[avro]', '2.16.0'), 'python');
  const topic = uniqueName('python');
  const { write, read } = converterOn(url);
  const fields = COLUMNS.map(([name, schema]) => ({ name, schema }));
  const values = COLUMNS.map((column) => column[2]);
  const schema = schemas.struct(fields, { name: 'shop.Item' });
  const ours = await write(topic, schema, new PlainStruct(schema, values));
  const own = JSON.stringify({ type: 'record', name: 'Own', fields: OWN_FIELDS });
  const script = join(import.meta.dirname, 'peer.py');
  const reply = JSON.parse(await run(python, [script, url, topic, ours.toString('hex'), own]));

  assert.deepEqual(reply.read, Object.fromEntries(COLUMNS.map((column) => [column[0], column[3]])));
  const again = Buffer.from(reply.again, 'hex');
  assert.deepEqual(again.subarray(5), ours.subarray(5));
  assert.deepEqual(plain((await read(topic, again)).value), plain(values));
  const theirs = await read(`${topic}_own`, Buffer.from(reply.own, 'hex'));
  assert.deepEqual(plain(theirs.value), [[null, 'née 😀'], new Decimal(-12500n, 3)]);
});
