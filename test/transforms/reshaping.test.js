import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Decimal, LogicalName, PlainStruct, schemas } from 'penstock/api';
import { json } from '../converters/plugin.js';
import { headersOf, INT, LONG, payloadOf, TEXT } from './events.js';
import { create, holding, problems, record, structOf } from './plugin.js';

const ROW = holding(structOf({ id: [INT, 1], name: [TEXT, 'a'], total: [schemas.decimal(2), new Decimal(150n, 2)] }));
const MAP = record({ value: new Map(Object.entries({ id: 1, name: 'a' })) });
const applied = async (name, config, input) => (await create(name, config))(input);
const text = async (...args) => payloadOf(await applied(...args));

test('ReplaceField drops and renames, and follows the old spellings with a warning', async () => {
  const logged = [];
  const replace = await create(
    'ReplaceField$Value',
    { whitelist: 'id, name', blacklist: 'name', renames: 'id:n' },
    logged,
  );
  assert.deepEqual([ROW, MAP].map(replace).map(payloadOf), ['{"n":1}', '{"n":1}']);
  assert.match(logged.join('\n'), /^warn: .*blacklist as exclude.*\nwarn: .*whitelist as include/);
  assert.match((await problems('ReplaceField$Key', { exclude: 'a', blacklist: 'b' }))[0].message, /are one setting/);
});

test('a reshaped struct has its constant fields encoded once, and no others', async () => {
  const replace = await create('ReplaceField$Value', { exclude: 'id' });
  const constants = new Set([0, 1]);
  const [first, second] = [150n, 1n].map((total) =>
    replace(holding(new PlainStruct(ROW.valueSchema, [1, 'a', new Decimal(total, 2)], constants))),
  );
  assert.equal(first.value.constantFields, second.value.constantFields);
  const encode = json
    .create({ 'schemas.enable': 'false', 'decimal.format': 'NUMERIC' }, 'value')
    .encoder('t', first.valueSchema);
  assert.deepEqual(
    [first, second].map(({ value }) => Buffer.from(encode(value)).toString()),
    ['{"name":"a","total":1.50}', '{"name":"a","total":0.01}'],
  );
});

test("MaskField keeps a Decimal's scale, and refuses what a field cannot hold", async () => {
  const total = async (config) =>
    (await applied('MaskField$Value', { fields: 'total', ...config }, ROW)).value.get('total');
  assert.deepEqual(await total({}), new Decimal(0n, 2));
  assert.deepEqual(await total({ replacement: '9.5' }), new Decimal(950n, 2));
  await assert.rejects(total({ replacement: '0.001' }), {
    name: 'DataError',
    message: /cannot put the replacement in total/,
  });
  assert.equal(await text('MaskField$Value', { fields: 'id,name' }, MAP), '{"name":"","id":0}');
});

test('a field that is meant to be hidden is never sent because its name is slightly off, or it is nested', async () => {
  const row = structOf({ id: [INT, 1], email: [TEXT, 'a@example.org'], address1: [TEXT, 'x'] });
  const origin = structOf({ name: [TEXT, 'shop'] });
  const event = structOf({ after: [row.schema, row], source: [origin.schema, origin] });
  const asMap = (value) =>
    value instanceof PlainStruct
      ? new Map(value.schema.fields.map(({ name }) => [name, asMap(value.get(name))]))
      : value;
  for (const [name, key] of [
    ['MaskField$Value', 'fields'],
    ['ReplaceField$Value', 'exclude'],
  ]) {
    for (const input of [holding, (struct) => record({ value: asMap(struct) })]) {
      const hide = (fields, struct) => applied(name, { [key]: fields }, input(struct));
      for (const slip of ['Email', 'e_mail', 'emial', 'emails']) {
        await assert.rejects(hide(slip, row), {
          name: 'ConnectError',
          message: /the record has email,.*Correct the name/,
        });
      }
      for (const nested of ['email', 'after.email']) {
        await assert.rejects(hide(nested, event), { message: /has after\.email,.*ExtractNewRecordState first/ });
      }
      assert.match(payloadOf(await hide('ssn,address2,ip', row)), /a@example/, "another table's fields");
      assert.doesNotMatch(payloadOf(await hide('email,Email', row)), /a@example/);
      assert.match(payloadOf(await hide('name', event)), /shop/, "a change event's own fields");
    }
  }
});

test('a transform that cannot take a tombstone says how to keep them away', async () => {
  for (const [name, config] of [
    ['MaskField$Value', { fields: 'a' }],
    ['ValueToKey', { fields: 'a' }],
    ['HeaderFrom$Value', { fields: 'a', headers: 'a', operation: 'copy' }],
  ]) {
    await assert.rejects(applied(name, config, record({ value: null })), {
      name: 'DataError',
      message: /RecordIsTombstone/,
    });
  }
});

test('fields are inserted, hoisted, flattened and made the key', async () => {
  const config = { 'partition.field': 'p', 'timestamp.field': 't!', 'static.field': 's', 'static.value': 'x' };
  assert.equal(await text('InsertField$Value', config, ROW), '{"id":1,"name":"a","total":"AJY=","p":3,"t":5,"s":"x"}');
  const hoisted = await applied('HoistField$Value', { field: 'row' }, MAP);
  assert.equal(await text('Flatten$Value', { delimiter: '_' }, hoisted), '{"row_id":1,"row_name":"a"}');
  const { keySchema, key } = await applied('ValueToKey', { fields: 'name,id' }, ROW);
  assert.equal(payloadOf({ valueSchema: keySchema, value: key }), '{"name":"a","id":1}');
});

test('records that shared their headers still do after some are added or dropped', async () => {
  const [insert, drop] = [
    await create('InsertHeader', { header: 'n', 'value.literal': '007' }),
    await create('DropHeaders', { headers: 'h' }),
  ];
  const [first, second] = [ROW, { ...MAP, headers: ROW.headers }].map((each) => drop(insert(each)));
  assert.deepEqual(headersOf(first), [['n', 7]]);
  assert.equal(first.headers, second.headers);
  const moved = await applied('HeaderFrom$Value', { fields: 'id,total', headers: 'n,sum', operation: 'move' }, ROW);
  assert.deepEqual([payloadOf(moved), headersOf(moved)[1]], ['{"name":"a"}', ['n', 1]]);
});

test('times are converted exactly, and never to a wrong one', async () => {
  const convert = async (config, valueSchema, value) =>
    (await applied('TimestampConverter$Value', config, record({ valueSchema, value }))).value;
  const micros = { 'unix.precision': 'microseconds', format: 'yyyy-MM-dd HH:mm:ss.SSS' };
  assert.equal(
    await convert({ ...micros, 'target.type': 'string' }, LONG, 1_709_209_800_123_999n),
    '2024-02-29 12:30:00.123',
  );
  assert.equal(await convert({ ...micros, 'target.type': 'Date' }, TEXT, '1969-12-31 23:59:59.999'), -1);
  assert.equal(await convert({ 'target.type': 'unix' }, { ...INT, name: LogicalName.date }, 1), 86_400_000n);
  for (const [config, schema, value, message] of [
    [{ 'target.type': 'unix', 'unix.precision': 'seconds' }, LONG, 2n ** 60n, /out of range/],
    [{ 'target.type': 'Timestamp' }, null, 1n, /needs a schema/],
    [{ 'target.type': 'unix' }, TEXT, 'today', /format is not set/],
    [{ 'target.type': 'unix' }, { ...INT, name: 'io.debezium.time.Date' }, 1, /it is io.debezium.time.Date/],
  ]) {
    await assert.rejects(convert(config, schema, value), { name: 'DataError', message });
  }
  assert.equal((await applied('TimestampRouter', {}, ROW)).topic, 'topic-19700101');
  await assert.rejects(applied('TimestampRouter', {}, record({ timestamp: null })), { message: /has none/ });
});

test('what Java finds only when a task starts is found by validation', async () => {
  for (const [name, config, key] of [
    ['InsertField$Value', {}, 'static.field'],
    ['InsertField$Value', { 'static.field': 'a' }, 'static.value'],
    ['HeaderFrom$Key', { fields: 'a,b', headers: 'a', operation: 'move' }, 'headers'],
    ['SetSchemaMetadata$Key', {}, 'schema.name'],
    ['TimestampConverter$Key', { 'target.type': 'string' }, 'format'],
    ['TimestampRouter', { 'timestamp.format': 'yyyy-MM-ddTHH' }, 'timestamp.format'],
  ]) {
    assert.deepEqual(
      (await problems(name, config)).map((problem) => problem.key),
      [`transforms.t.${key}`],
    );
  }
});

test("a sink record's offset can be inserted after other transforms, and a source record has none", async () => {
  const insert = await create('InsertField$Value', { 'offset.field': 'at' });
  const read = { ...ROW, origin: { topic: 'topic', partition: 3, offset: 2n ** 60n } };
  const keyed = await applied('ValueToKey', { fields: 'id' }, read);
  assert.equal(
    payloadOf(insert(await applied('ReplaceField$Value', { include: 'id' }, keyed))),
    '{"id":1,"at":1152921504606846976}',
  );
  assert.throws(() => insert(ROW), { name: 'DataError', message: /only in a sink connector/ });
});
