import assert from 'node:assert/strict';
import { test } from 'node:test';
import { DEBEZIUM, INT, payloadOf, TEXT, table } from './events.js';
import { create, problems, record, structOf } from './plugin.js';

const ROUTER = `${DEBEZIUM}.ByLogicalTableRouter`;
const PARTITIONER = `${DEBEZIUM}.partitions.PartitionRouting`;
const CONFLUENT = 'io.confluent.connect.transforms';
const { row, event } = table({ id: INT, name: TEXT });
const faulty = async (name, config) =>
  (await problems(name, config)).map(({ key }) => key.slice('transforms.t.'.length));

test('shards share a topic and schema names, and a tombstone gets the key of its delete', async () => {
  const route = await create(ROUTER, {
    'topic.regex': '(.*)_\\d',
    'topic.replacement': '$1-all',
    'key.field.regex': '.*_(\\d)',
    'key.field.replacement': '$1',
    'schema.name.adjustment.mode': 'avro',
  });
  const key = structOf({ id: [INT, 1] });
  const origin = { topic: 'p.orders_2', keySchema: key.schema, key };
  const [deleted, tombstone] = [event('d', row(1, 'a'), null, origin), record({ ...origin, value: null })].map(route);
  assert.deepEqual(
    [deleted.topic, deleted.keySchema.name, deleted.valueSchema.name, deleted.value.get('before').schema.name],
    ['p.orders-all', 'p.orders_all.Key', 'p.orders_all.Envelope', 'p.orders_all.Value'],
  );
  assert.equal(
    payloadOf({ valueSchema: tombstone.keySchema, value: tombstone.key }),
    '{"id":1,"__dbz__physicalTableIdentifier":"2"}',
  );
  assert.equal(tombstone.keySchema, deleted.keySchema);
  assert.equal(route(event('c', null, row())).topic, 'topic');
});

test('validation names the setting that a router lacks', async () => {
  const base = { 'topic.regex': 'a', 'topic.replacement': 'b' };
  assert.deepEqual(await faulty(ROUTER, {}), ['topic.regex']);
  assert.deepEqual(await faulty(ROUTER, { ...base, 'key.field.regex': 'a' }), ['key.field.replacement']);
  assert.deepEqual(await faulty(PARTITIONER, { 'partition.payload.fields': 'op' }), ['partition.topic.num']);
});

test('a row keeps its partition from insert to delete', async () => {
  const logged = [];
  const by = (fields) =>
    create(PARTITIONER, { 'partition.payload.fields': fields, 'partition.topic.num': '100' }, logged);
  const route = await by('change.id,change.name');
  // "a".hashCode() is 97.
  const events = [
    event('c', null, row(10, 'a')),
    event('d', row(10, 'a'), null),
    event('c', null, row()),
    event('t', null, null),
  ];
  assert.deepEqual(
    events.map((each) => route(each).partition),
    [7, 7, 3, 3],
  );
  assert.equal((await by('change.nmae'))(events[0]).partition, 3);
  assert.match(logged.join('\n'), /^warn: p.orders.Envelope has none of[^\n]*$/);
  const byStruct = await by('source');
  assert.throws(() => byStruct(events[0]), { name: 'DataError', message: /no stable hash/ });
});

test("Confluent's Filter tests whether a path has a value, and refuses any other condition", async () => {
  const config = { 'filter.condition': "$.after['name']", 'filter.type': 'include' };
  const [named, nameless] = [event('c', null, row(1, 'a')), event('c', null, row(1, null))];
  const plain = record({ value: new Map([['after', new Map([['name', 0]])]]) });
  const kept = async (more) =>
    [named, plain, nameless, record({ value: null })]
      .map(await create(`${CONFLUENT}.Filter$Value`, { ...config, ...more }))
      .map(Boolean);
  assert.deepEqual(await kept({ 'missing.or.null.behavior': 'exclude' }), [true, true, false, false]);
  assert.deepEqual(await kept({ 'filter.type': 'exclude', 'missing.or.null.behavior': 'include' }), [
    false,
    false,
    true,
    true,
  ]);
  await assert.rejects(kept({}), { name: 'DataError', message: /nothing at after.name. Set missing.or.null.behavior/ });
  for (const condition of ['$[?(@.a == 1)]', '$..a', '$.a[0]', '$.*', '$.a.length()', 'a', '$']) {
    assert.deepEqual(await faulty(`${CONFLUENT}.Filter$Key`, { ...config, 'filter.condition': condition }), [
      'filter.condition',
    ]);
  }
});

test('ExtractTopic reads the whole key, a field, a path or a header', async () => {
  const topicOf = async (side, config, input) =>
    (await create(`${CONFLUENT}.ExtractTopic$${side}`, config))(input).topic;
  const change = event('c', null, row(1, 'a'), { headers: [{ key: 'to', schema: null, value: 'h' }] });
  assert.equal(await topicOf('Key', {}, change), 'key');
  assert.equal(await topicOf('Value', { field: 'op' }, change), 'c');
  assert.equal(await topicOf('Value', { field: '$.after.name', 'field.format': 'JSON_PATH' }, change), 'a');
  assert.equal(await topicOf('Header', { field: 'to' }, change), 'h');
  assert.equal(await topicOf('Value', { field: 'before', 'skip.missing.or.null': 'true' }, change), 'topic');
  await assert.rejects(topicOf('Value', { field: 'before' }, change), { message: /Set skip.missing.or.null/ });
  await assert.rejects(topicOf('Value', { field: 'ts_ms' }, change), { message: /to be a string/ });
  assert.deepEqual(await faulty(`${CONFLUENT}.ExtractTopic$Header`, {}), ['field']);
});
