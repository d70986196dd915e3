import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ConfigInspection } from '#src/config/validation/inspection.js';
import { misspelledKeys } from '#src/config/validation/misspelled-keys.js';
import { anyWorker } from '#src/tools/check/worker.js';
import { catalog } from '#src/worker/catalog.js';

const POSTGRES = {
  'connector.class': 'io.debezium.connector.postgresql.PostgresConnector',
  'value.converter': 'JsonConverter',
  transforms: 'mask',
  'transforms.mask.type': 'MaskField$Value',
  predicates: 'orders',
  'predicates.orders.type': 'TopicNameMatches',
  'post.processors': 'again',
  'topic.creation.groups': 'group1',
};
const POLLING = { 'connector.class': 'io.confluent.connect.jdbc.JdbcSourceConnector' };
const SINK = { 'connector.class': 'io.confluent.connect.jdbc.JdbcSinkConnector' };

const sectionsOf = async (config) => (await ConfigInspection.ofConnector(anyWorker({ catalog }), config)).sections;

/** Each misspelled key with its suggestion. Every key gets a value of its own. */
async function found(base, keys) {
  const config = { ...Object.fromEntries(keys.map((key, index) => [key, `v${index}`])), ...base };
  return Object.fromEntries(
    misspelledKeys(await sectionsOf(config), config).map(({ key, suggestion }) => [key, suggestion]),
  );
}

const assertFinds = async (base, expected) => assert.deepEqual(await found(base, Object.keys(expected)), expected);

test('each kind of near miss is traced to its setting', async () => {
  const spellings = [
    'column.exlude.list',
    'column.exlcude.list',
    'column.excluded.list',
    'colunm.exclude.lust',
    'columns.exlude.list',
    'column_exclude_list',
    'column-exlude-list',
    'COLUMN_EXCLUDE_LIST',
    'columnExcludeList',
    'column.excludelist',
    'column..exclude.list ',
    'column.ex\u200bclude.list',
    'exclude.column.list',
    'column.exclude',
  ];
  await assertFinds(POSTGRES, Object.fromEntries(spellings.map((key) => [key, 'column.exclude.list'])));
});

test("the worker's keys and those of every connector, converter, transform and predicate are covered", async () => {
  await assertFinds(POSTGRES, {
    'task.max': 'tasks.max',
    'key.convertor': 'key.converter',
    'table.whitelsit': 'table.whitelist',
    'value.converter.schema.enable': 'value.converter.schemas.enable',
    'key.convertor.schemas.enable': 'key.converter.schemas.enable',
    'transforms.mask.feilds': 'transforms.mask.fields',
    'transforms.maks.fields': 'transforms.mask.fields',
    'transforms.mask.predicates': 'transforms.mask.predicate',
    'transform.x.type': 'transforms.x.type',
    'predicates.orders.patern': 'predicates.orders.pattern',
    'producer.overide.max.block.ms': 'producer.override.max.block.ms',
    'producer.override.linger.sm': 'producer.override.linger.ms',
    'topic.creation.default.partition': 'topic.creation.default.partitions',
    'post.processors.again.reselect.null.value': 'post.processors.again.reselect.null.values',
  });
  await assertFinds(POLLING, { 'table.blaclist': 'table.blacklist', queries: 'query' });
  await assertFinds(SINK, { 'field.whitelist': 'fields.whitelist', topic: 'topics', pk_mode: 'pk.mode' });
});

test('a key with arguments keeps them in the suggestion, but never its salt', async () => {
  await assertFinds(POSTGRES, {
    'column.maks.with.8.chars': 'column.mask.with.8.chars',
    'columns.trunacte.to.20.chars': 'column.truncate.to.20.chars',
    'snapshot.scan.order.colums.public.t': 'snapshot.scan.order.columns.public.t',
    'snapshot.select.statement.override.public.My_Table': 'snapshot.select.statement.overrides.public.My_Table',
  });
  for (const [rest, shown] of [
    ['hash.v2.SHA-256.with.salt.pepper', 'hash.v2.SHA-256.with.salt.[hidden]'],
    ['hsah.MD5.with.slat.pepper', '[hidden]'],
    ['with.pepper', '[hidden]'],
  ]) {
    assert.deepEqual(await found(POSTGRES, [`colum.mask.${rest}`]), {
      [`colum.mask.${shown}`]: `column.mask.${shown}`,
    });
  }
});

test('keys of the JVM and its drivers, notes and parts that are switched off are accepted', async () => {
  const keys = `
    schema.history.internal.kafka.topic database.history.kafka.topic database.server.id database.include.list
    include.schema.changes database.queryTimeout database.ApplicationName database.sslcrl topic.creation.enable
    connection.ssl connection.useSSL connection.username tables task.class errors.deadletterqueue.topic.name
    value.converter.schema.registry.url key.converter.schemas.enable internal.key.converter
    producer.override.max.block.ms producer.override.compression.lz4.level consumer.override.fetch.min.bytes
    topic.creation.default.cleanup.policy topic.creation.group2.include signal.consumer.sasl.mechanism
    column.mask.with.8.chars column.mask.hash.v2.SHA-256.with.salt.pepper snapshot.scan.order.columns.public.t
    snapshot.select.statement.overrides.public.t transforms.masks.type transforms.masks.fields
    _comment note owner _table.include.list #tasks.max //batch.size constructor __proto__ ...`
    .trim()
    .split(/\s+/);
  for (const base of [POSTGRES, POLLING, SINK]) assert.deepEqual(await found(base, ['', ...keys]), {});
  assert.deepEqual(await found({ ...SINK, topic: 'orders', topics: 'orders' }, []), {});
});

test('many keys, many transforms and huge keys take time in proportion', { timeout: 60_000 }, async () => {
  const count = 10_000;
  const sections = await sectionsOf(POSTGRES);
  const mask = sections.find(({ settings }) => 'fields' in settings.declarations);
  const config = { ['x'.repeat(500_000)]: '', ['column.'.repeat(50_000)]: '' };
  for (let index = 0; index < count; index++) {
    sections.push({ ...mask, prefix: `transforms.t${index}.` });
    config[`transforms.t${index}.feilds`] = 'card';
  }
  const started = process.cpuUsage();
  assert.equal(misspelledKeys(sections, config).length, count);
  // Comparing each key with each of the 30,000 settings takes minutes.
  assert.ok(process.cpuUsage(started).user < 15e6);
});
