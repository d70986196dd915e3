import assert from 'node:assert/strict';
import { test } from 'node:test';
import { differential } from './harness.js';

const compare = differential();

/** A chain from `{ alias: [class, settings] }`. */
function chain(transforms) {
  const entries = Object.entries(transforms).flatMap(([alias, [type, settings]]) =>
    Object.entries({ type, ...settings }).map(([key, value]) => [`transforms.${alias}.${key}`, value]),
  );
  return { transforms: Object.keys(transforms).join(), ...Object.fromEntries(entries) };
}

/** The same, kept away from the logical messages that the harness sends. */
const chainForTables = (transforms) => ({
  ...chain(transforms),
  ...Object.fromEntries(Object.keys(transforms).map((alias) => [`transforms.${alias}.predicate`, 'table'])),
  predicates: 'table',
  'predicates.table.type': 'org.apache.kafka.connect.transforms.predicates.TopicNameMatches',
  'predicates.table.pattern': 'p[.]public[.].*',
});

const kafka = (name, settings) => [`org.apache.kafka.connect.transforms.${name}`, settings];
const debezium = (name, settings) => [`io.debezium.transforms.${name}`, settings];

const orders = (name) => `
  CREATE TABLE ${name} (id int PRIMARY KEY, total numeric(9,2), note text DEFAULT 'none', placed timestamp(3), code bytea);
  ALTER TABLE ${name} REPLICA IDENTITY FULL;
  INSERT INTO ${name} VALUES (1, 1.50, 'é"', '2024-02-29 12:30:00.123', '\\x00ff'), (2, NULL, NULL, NULL, NULL);`;
const changes = (name) => `
  INSERT INTO ${name} VALUES (3, -7, NULL, '1969-12-31 23:59:59', '\\x80');
  UPDATE ${name} SET total = 9 WHERE id = 1; UPDATE ${name} SET id = 4 WHERE id = 2; DELETE FROM ${name} WHERE id = 3;`;

for (const mode of ['tombstone', 'rewrite-with-tombstone']) {
  test(`flat rows, with deletes as ${mode}`, (t) =>
    compare(t, {
      setup: orders('orders'),
      config: chain({
        unwrap: debezium('ExtractNewRecordState', {
          'delete.tombstone.handling.mode': mode,
          'add.fields': 'op,table,source.schema:origin',
          'add.headers': 'op,db',
        }),
      }),
      steps: [changes('orders')],
    }));
}

test("flat rows through Kafka's transforms", (t) =>
  compare(t, {
    setup: orders('orders'),
    config: chainForTables({
      unwrap: debezium('ExtractNewRecordState', { 'delete.tombstone.handling.mode': 'rewrite' }),
      time: kafka('TimestampConverter$Value', { field: 'placed', 'target.type': 'string', format: 'yyyy-MM-dd HH:mm' }),
      header: kafka('HeaderFrom$Value', { fields: 'total', headers: 'sum', operation: 'copy' }),
      mask: kafka('MaskField$Value', { fields: 'note', replacement: '***' }),
      rename: kafka('ReplaceField$Value', { exclude: 'code', renames: 'total:sum' }),
      origin: kafka('InsertField$Value', { 'topic.field': 'topic!' }),
      key: kafka('ValueToKey', { fields: 'placed,id' }),
      name: kafka('SetSchemaMetadata$Value', { 'schema.name': 'shop.Order' }),
    }),
    steps: [changes('orders')],
  }));

test('shards in one topic, partitioned by their columns', async (t) => {
  const { penstock } = await compare(t, {
    setup: orders('orders_1') + orders('orders_2'),
    config: {
      ...chain({
        merge: debezium('ByLogicalTableRouter', { 'topic.regex': '(.*)_\\d', 'topic.replacement': '$1' }),
        spread: debezium('partitions.PartitionRouting', {
          'partition.payload.fields': 'change.code,change.total,change.placed,source.table',
          'partition.topic.num': '1000003',
        }),
        // The hash shows in a field, and the record then goes to the only partition.
        show: kafka('InsertField$Value', { 'partition.field': 'partition' }),
        gather: debezium('partitions.PartitionRouting', {
          'partition.payload.fields': 'op',
          'partition.topic.num': '1',
        }),
      }),
      'snapshot.mode': 'no_data',
    },
    steps: [changes('orders_1') + changes('orders_2')],
  });
  assert.match(penstock['p.public.orders'][0].value, /"partition":\d+\}/);
});

test('an outbox', async (t) => {
  const { penstock } = await compare(t, {
    setup: `CREATE TABLE outbox (id uuid PRIMARY KEY, aggregatetype text, aggregateid text, type text, payload jsonb);
      INSERT INTO outbox VALUES (gen_random_uuid(), 'order', '1', 'placed', '{"id": 5000000000, "lines": [{"n": 1.5}], "no": null}')`,
    config: chain({
      outbox: debezium('outbox.EventRouter', {
        'table.expand.json.payload': 'true',
        'table.fields.additional.placement': 'type:header:eventType',
        'route.tombstone.on.empty.payload': 'true',
      }),
    }),
    steps: [
      `INSERT INTO outbox VALUES (gen_random_uuid(), 'order', '1', 'gone', NULL), (gen_random_uuid(), 'user', '2', NULL, '[1]');
       UPDATE outbox SET type = 'x'; DELETE FROM outbox`,
    ],
  });
  assert.deepEqual(Object.keys(penstock).sort(), ['outbox.event.order', 'outbox.event.user']);
});
