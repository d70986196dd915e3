import assert from 'node:assert/strict';
import { test } from 'node:test';
import { DEBEZIUM, headersOf, INT, LONG, payloadOf, TEXT, table } from './events.js';
import { create, problems, record } from './plugin.js';

const ROUTER = `${DEBEZIUM}.outbox.EventRouter`;
const EXPAND = { 'table.expand.json.payload': 'true' };
const at = { ...LONG, name: 'io.debezium.time.MicroTimestamp' };
const { row, event } = table({ id: TEXT, aggregatetype: TEXT, aggregateid: TEXT, payload: TEXT, shard: INT, at });
const inserted = (payload, type = 'order') => event('c', null, row('e1', type, 'k', payload, 2, 7_000_999n));

test('an insert becomes an event with its own topic, key, id and time', async () => {
  const expected = { topic: 'outbox.event.order', partition: null, timestamp: 1000, keySchema: TEXT, key: 'k' };
  assert.deepEqual((await create(ROUTER))(inserted('text')), {
    ...expected,
    valueSchema: TEXT,
    value: 'text',
    headers: [{ key: 'id', schema: TEXT, value: 'e1' }],
  });
});

test('more columns go to headers, the partition or a struct that is named after its own route', async () => {
  const route = await create(ROUTER, {
    'table.fields.additional.placement': 'shard:partition, shard:header:n, aggregateid:envelope:owner',
    'table.field.event.timestamp': 'at',
    'table.field.event.schema.version': 'shard',
  });
  const [order, user, again] = [inserted('a'), inserted('b', 'user'), inserted('c')].map(route);
  assert.deepEqual([order.partition, order.timestamp, headersOf(order)[1]], [2, 7000, ['n', 2]]);
  assert.equal(payloadOf(order), '{"payload":"a","owner":"k"}');
  assert.deepEqual([user.valueSchema.name, user.valueSchema.version], ['p.orders.user.Value', 2]);
  assert.equal(again.valueSchema, order.valueSchema);
});

test('deletes, truncates and tombstones are dropped, and an update is logged or fatal', async () => {
  const logged = [];
  const update = event('u', null, row());
  const route = await create(ROUTER, {}, logged);
  const tidying = [event('d', row(), null), event('t', null, null), record({ value: null }), update];
  assert.deepEqual(tidying.map(route), [null, null, null, null]);
  assert.match(logged.join('\n'), /^warn: .*was updated[^\n]*$/);
  const strict = await create(ROUTER, { 'table.op.invalid.behavior': 'fatal' });
  assert.throws(() => strict(update), { name: 'DataError', message: /table.op.invalid.behavior/ });
});

test('payloads of one form share a schema, and no member of an array of objects is lost', async () => {
  const route = await create(ROUTER, EXPAND);
  const [first, second] = ['{"2":9007199254740993,"1":1.0,"no":null}', '{"2":-5000000000,"1":0.5}'].map((text) =>
    route(inserted(text)),
  );
  assert.equal(payloadOf(first), '{"2":9007199254740993,"1":1.0}');
  assert.equal(first.valueSchema, second.valueSchema);
  assert.equal(
    payloadOf(route(inserted('{"a":[{"p":{"x":1}},{"p":{"y":2}}]}'))),
    '{"a":[{"p":{"x":1,"y":null}},{"p":{"x":null,"y":2}}]}',
  );
});

test('a payload that no schema can hold stays text, and the warning does not show it', async () => {
  const logged = [];
  const route = await create(ROUTER, EXPAND, logged);
  const texts = [
    'secret',
    '["secret"]',
    '{"secret":',
    '{"a":1} secret',
    '{"secret":[1,"x"]}',
    '{"secret":99999999999999999999}',
  ];
  for (const text of texts) assert.equal(route(inserted(text)).value, text);
  assert.equal(logged.length, texts.length);
  assert.doesNotMatch(logged.join(), /secret/);
});

test('a missing column or a null route names the setting', async () => {
  const route = await create(ROUTER);
  assert.throws(() => route(inserted('a', null)), { name: 'DataError', message: /route.by.field names, is null/ });
  const misnamed = await create(ROUTER, { 'table.field.event.key': 'aggregate_id' });
  assert.throws(() => misnamed(inserted('a')), {
    message: /^table.field.event.key needs the field aggregate_id.*aggregateid/,
  });
});

test('validation finds a bad placement, replacement or name adjustment', async () => {
  for (const [key, value] of [
    ['table.fields.additional.placement', 'type:footer'],
    ['route.topic.replacement', '${other}'],
    ['field.name.adjustment.mode', 'avro'],
  ]) {
    assert.deepEqual(
      (await problems(ROUTER, { [key]: value })).map((problem) => problem.key),
      [`transforms.t.${key}`],
    );
  }
});
