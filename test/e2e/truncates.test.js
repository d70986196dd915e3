import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { AVRO, registryUrl } from '../avro/support.js';
import { postgresDatabase } from '../jdbc-sink/support/databases.js';
import { configOf, DEBEZIUM, MIRROR } from '../jdbc-sink/support/sink.js';
import { deadline, newClient } from '../kafka/support.js';
import { createDatabase, eventually, uniqueName } from '../support/servers.js';
import { awaitRecords, createTopic, readTopic } from '../support/topics.js';
import {
  newCluster,
  postgresSource,
  propertiesText,
  runPenstock,
  STRING_CONVERTER,
  scratchFiles,
} from '../support/workers.js';

const KAFKA = 'org.apache.kafka.connect.transforms';
const UNWRAP = { type: 'io.debezium.transforms.ExtractNewRecordState' };
const KEY_FIELD = (field) => ({ type: `${KAFKA}.ExtractField$Key`, field });
const WITH_SCHEMAS = { 'key.converter.schemas.enable': 'true', 'value.converter.schemas.enable': 'true' };
const COMPACTED = { 'cleanup.policy': 'compact' };

const insert = (name, first, last) =>
  `INSERT INTO ${name} SELECT g, 'row ' || g FROM generate_series(${first}, ${last}) g;`;
const table = (name, first, last) =>
  `CREATE TABLE ${name} (id int PRIMARY KEY, v text NOT NULL); ${insert(name, first, last)}`;
const range = (first, last) => Array.from({ length: last - first + 1 }, (_, at) => first + at);

function transforms(...stages) {
  const keys = stages.flatMap((settings, at) =>
    Object.entries(settings).map(([key, value]) => [`transforms.t${at}.${key}`, value]),
  );
  return { transforms: stages.map((_, at) => `t${at}`).join(), ...Object.fromEntries(keys) };
}

const truncatesIn = (records) => records.filter(({ value }) => value?.includes('"op":"t"'));
const partitionsOf = (records) => records.map(({ partition }) => partition).sort();

/** The ids that are left for a reader that keeps each partition's rows apart, and clears a table's at a `t`. */
function replay(records) {
  const rows = new Map();
  for (const { partition, key, value } of records) {
    const event = JSON.parse(value);
    const scope = `${partition} ${event?.source.table}`;
    if (event?.after) rows.set(`${partition} ${key}`, { scope, id: event.after.id });
    else if (event?.op !== 't') rows.delete(`${partition} ${key}`);
    else for (const [other, row] of rows) if (row.scope === scope) rows.delete(other);
  }
  return [...rows.values()].map(({ id }) => id).sort((a, b) => a - b);
}

const awaitReplay = (topic, ids) =>
  eventually(
    async () => {
      const records = await readTopic(topic);
      assert.deepEqual(replay(records), ids);
      return records;
    },
    { intervalMs: 200 },
  );

async function openWorker(suite, settings) {
  const cluster = newCluster(suite, { 'offset.flush.interval.ms': 200, ...settings });
  const worker = await cluster.startWorker();
  const text = propertiesText(await cluster.properties({ listeners: worker.url }));
  const properties = scratchFiles(suite)('worker.properties', text);

  /** A streaming connector on a new database. `configFor` is given the name of the topic of the table `t`. */
  async function connect(t, sql, shape, configFor = () => ({})) {
    const db = await createDatabase(t);
    const topic = `${db.name}.public.t`;
    await db.query(sql);
    await createTopic(topic, shape);
    await worker.create(db.name, postgresSource(db, { 'skipped.operations': 'none', ...configFor(topic) }));
    t.after(() => worker.call('DELETE', `/connectors/${db.name}`));
    const streaming = () =>
      eventually(async () => {
        const { tasks } = await worker.expect(200, 'GET', `/penstock/connectors/${db.name}`);
        assert.equal(tasks[0].report.phase, 'streaming');
      });
    const verify = async () => {
      const { stdout, stderr } = await runPenstock(t, ['verify', '--json', db.name, properties]).ended;
      assert.notEqual(stdout, '', stderr);
      const [{ notCompared, rows, missing, extra, different }] = JSON.parse(stdout).topics;
      return notCompared ?? { rows, differences: missing.count + extra.count + different.count };
    };
    return { db, topic, streaming, verify };
  }
  const failureOf = async (name) => (await worker.awaitStates(name, 'RUNNING', 'FAILED')).tasks[0].trace;
  return { worker, connect, failureOf };
}

for (const support of ['disabled', 'enabled']) {
  test(`with exactly-once ${support}`, async (suite) => {
    const { worker, connect } = await openWorker(suite, { 'exactly.once.source.support': support });
    await suite.test('a truncate reaches every partition, also a new one', async (t) => {
      const { db, topic, verify } = await connect(t, table('t', 1, 40), { partitions: 3 });
      await awaitRecords(topic, 40);
      const topicPartitions = [{ topic, count: 5 }];
      await newClient(t).callAny('CreatePartitions', { topicPartitions, timeout: 30_000 }, deadline());
      await db.query(`${insert('t', 41, 60)} TRUNCATE t; ${insert('t', 1, 70)} TRUNCATE t; ${insert('t', 30, 50)}`);
      const truncates = truncatesIn(await awaitReplay(topic, range(30, 50)));
      assert.deepEqual(partitionsOf(truncates), [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]);
      assert.ok(truncates.every(({ key }) => key === null));
      assert.deepEqual(await verify(), { rows: 21, differences: 0 });

      const { records } = await worker.expect(200, 'POST', `/penstock/connectors/${db.name}/tail?limit=100`, {});
      const shown = records.filter(({ value }) => value.content.includes('"op":"t"'));
      assert.deepEqual([...new Set(partitionsOf(shown))], [0, 1, 2, 3, 4]);
    });
  });
}

test('truncates', async (suite) => {
  const { worker, connect, failureOf } = await openWorker(suite);

  await suite.test('of tables that share a topic outlast compaction, each under its own key', async (t) => {
    const configs = { ...COMPACTED, 'segment.ms': '100', 'min.cleanable.dirty.ratio': '0' };
    const sql = table('a', 0, 19) + table('b', 100, 119) + table('c', 200, 204);
    const { db, topic, verify } = await connect(t, sql, { partitions: 2, configs }, (replacement) =>
      transforms({ type: `${KAFKA}.RegexRouter`, regex: '.*', replacement }),
    );
    await awaitRecords(topic, 45);
    await db.query(`TRUNCATE a; ${insert('a', 5, 9)} TRUNCATE a, b; ${insert('a', 0, 2)} ${insert('b', 110, 111)}`);
    const ids = [0, 1, 2, 110, 111, ...range(200, 204)];
    await awaitReplay(topic, ids);
    const isCompacted = async () => {
      // Only a segment that a later record has closed is compacted.
      await db.query('UPDATE c SET v = v');
      const truncates = truncatesIn(await readTopic(topic));
      assert.deepEqual(partitionsOf(truncates), [0, 0, 1, 1]);
      return truncates;
    };
    const keys = (await eventually(isCompacted, { timeoutMs: 120_000, intervalMs: 500 })).map(({ key }) => key);
    const keyOf = (name) => JSON.stringify({ id: 0, __broadcast: `truncate ${db.name}.public.${name}` });
    assert.deepEqual(new Set(keys), new Set([keyOf('a'), keyOf('b')]));
    assert.deepEqual(replay(await readTopic(topic)), ids);
    assert.deepEqual(await verify(), { rows: 10, differences: 0 });
  });

  const struct = (id) => `{"id":0,"__broadcast":"${id}"}`;
  const keyCases = {
    StringConverter: [{ 'key.converter': STRING_CONVERTER }, (id) => `Struct{id=0,__broadcast=${id}}`],
    'a number from ExtractField$Key': [transforms(KEY_FIELD('id')), (id) => `{"__broadcast":"${id}"}`],
    'text from ExtractField$Key': [
      {
        'message.key.columns': 'public.t:v',
        'replica.identity.autoset.values': 'public.t:FULL',
        'key.converter': STRING_CONVERTER,
        ...transforms(KEY_FIELD('v')),
      },
      (id) => `\0${id}`,
    ],
    ValueToKey: [
      transforms({ type: `${KAFKA}.ValueToKey`, fields: 'after.id', 'field.syntax.version': 'V2' }),
      (id) => `{"after.id":0,"__broadcast":"${id}"}`,
    ],
    HeaderFrom$Key: [
      transforms({ type: `${KAFKA}.HeaderFrom$Key`, fields: 'id', headers: 'id', operation: 'copy' }),
      struct,
    ],
    ByLogicalTableRouter: [
      transforms({
        type: 'io.debezium.transforms.ByLogicalTableRouter',
        'topic.regex': '(.*)',
        'topic.replacement': '$1',
      }),
      (id) => `{"id":0,"__dbz__physicalTableIdentifier":"","__broadcast":"${id}"}`,
    ],
    PartitionRouting: [
      transforms({
        type: 'io.debezium.transforms.partitions.PartitionRouting',
        'partition.payload.fields': 'source.table',
        'partition.topic.num': '2',
      }),
      struct,
    ],
  };
  for (const [name, [config, keyFor]] of Object.entries(keyCases)) {
    for (const configs of [{}, COMPACTED]) {
      const isCompacted = configs === COMPACTED;
      await suite.test(`have ${isCompacted ? 'a key if compacted' : 'no key'} with ${name}`, async (t) => {
        const { db, topic } = await connect(t, table('t', 0, 5), { partitions: 2, configs }, () => config);
        await awaitRecords(topic, 6);
        await db.query(`TRUNCATE t; ${insert('t', 0, 1)}`);
        const key = isCompacted ? keyFor(`truncate ${topic}`) : null;
        const truncates = truncatesIn(await awaitReplay(topic, [0, 1]));
        assert.deepEqual(
          truncates.map((record) => record.key),
          [key, key],
        );
      });
    }
  }

  await suite.test('have an Avro key that is fully compatible, even if it comes before any row', async (t) => {
    const url = await registryUrl(t);
    const avro = { 'key.converter': AVRO, 'key.converter.schema.registry.url': url };
    const shape = { partitions: 2, configs: COMPACTED };
    const { db, topic, streaming, verify } = await connect(t, table('t', 1, 0), shape, () => avro);
    await streaming();
    await db.query('TRUNCATE t');
    await awaitRecords(topic, 2);
    const headers = { 'content-type': 'application/json' };
    const body = '{"compatibility":"FULL"}';
    assert.ok((await fetch(`${url}/config/${topic}-key`, { method: 'PUT', headers, body })).ok);
    await db.query(`${insert('t', 0, 9)} TRUNCATE t; ${insert('t', 0, 2)}`);
    await awaitRecords(topic, 17);
    assert.deepEqual(await verify(), { rows: 3, differences: 0 });

    const bare = await connect(t, table('t', 1, 2), shape, () => ({ ...avro, ...transforms(KEY_FIELD('id')) }));
    await awaitRecords(bare.topic, 2);
    await bare.db.query('TRUNCATE t');
    assert.match(await failureOf(bare.db.name), /It is a truncate of public\.t\. With skipped\.operations=t/);
  });

  const flatChains = {
    ExtractNewRecordState: () =>
      transforms(
        { ...UNWRAP, 'truncate.handling.mode': 'drop' },
        { type: `${KAFKA}.ValueToKey`, fields: 'v' },
        KEY_FIELD('v'),
      ),
    "Confluent's Filter": () =>
      transforms({
        type: 'io.confluent.connect.transforms.Filter$Value',
        'filter.condition': '$.after.v',
        'filter.type': 'include',
        'missing.or.null.behavior': 'exclude',
      }),
    'the outbox router': (topic) =>
      transforms({
        type: 'io.debezium.transforms.outbox.EventRouter',
        'table.field.event.key': 'v',
        'table.field.event.payload': 'v',
        'route.by.field': 'v',
        'route.topic.replacement': topic,
      }),
  };
  for (const [name, configFor] of Object.entries(flatChains)) {
    await suite.test(`are dropped by ${name}, and the task goes on`, async (t) => {
      const { db, topic } = await connect(t, table('t', 1, 1), { configs: COMPACTED }, configFor);
      await awaitRecords(topic, 1);
      await db.query(`TRUNCATE t; ${insert('t', 2, 2)}`);
      const rows = (await awaitRecords(topic, 2)).map(({ value }) => /row \d/.exec(value)?.[0]);
      assert.deepEqual(rows, ['row 1', 'row 2']);
    });
  }

  for (const stage of [UNWRAP, { type: `${KAFKA}.ExtractField$Value`, field: 'after' }]) {
    await suite.test(`fail the task in ${stage.type}, which would leave the old rows standing`, async (t) => {
      const { db, topic } = await connect(t, table('t', 1, 1), {}, () => transforms(stage));
      await awaitRecords(topic, 1);
      await db.query('TRUNCATE t');
      assert.match(await failureOf(db.name), /It is a truncate of public\.t\. With skipped\.operations=t/);
    });
  }

  await suite.test('do not make a compacted topic take the rows of a table with no key', async (t) => {
    const { db, topic } = await connect(t, 'CREATE TABLE t AS SELECT 1 AS id', { configs: COMPACTED });
    assert.match(await failureOf(db.name), new RegExp(`${topic}.*primary key.*cleanup\\.policy to delete`));
  });

  await suite.test('harm no sink, and the JDBC sink applies them from any number of partitions', async (t) => {
    const target = await postgresDatabase(t);
    const sink = async (config) => {
      const name = uniqueName('sink');
      await worker.create(name, { ...WITH_SCHEMAS, ...config });
      t.after(() => worker.call('DELETE', `/connectors/${name}`));
      return name;
    };
    const jdbcSink = (topics, name, settings) =>
      sink({
        'connector.class': DEBEZIUM,
        ...configOf(target, DEBEZIUM, { ...MIRROR, topics, 'collection.name.format': name, ...settings }),
      });
    const awaitIds = (name, ids) =>
      eventually(async () =>
        assert.deepEqual((await target.rows(`SELECT id FROM ${name} ORDER BY 1`)).map(Number), ids),
      );
    const truncated = async (partitions) => {
      const source = await connect(t, table('t', 1, 4), { partitions, configs: COMPACTED }, () => WITH_SCHEMAS);
      await awaitRecords(source.topic, 4);
      await source.db.query(`TRUNCATE t; ${insert('t', 5, 8)}`);
      await awaitRecords(source.topic, 8 + partitions);
      return source;
    };
    const [one, three] = [await truncated(1), await truncated(3)];
    assert.deepEqual(await three.verify(), { rows: 4, differences: 0 });

    const file = scratchFiles(t)('lines');
    await sink({ 'connector.class': 'FileStreamSink', topics: three.topic, file });
    await jdbcSink(three.topic, 'kept', { 'truncate.enabled': 'false' });
    await jdbcSink(one.topic, 'emptied');
    await jdbcSink(three.topic, 'emptied_by_three', { 'tasks.max': '2' });
    const refusing = await jdbcSink(three.topic, 'refused', {
      'offsets.table.name': 'none',
      'errors.tolerance': 'all',
    });
    await eventually(() => assert.equal(readFileSync(file, 'utf8').match(/op=t/g)?.length, 3));
    await awaitIds('kept', range(1, 8));
    for (const name of ['emptied', 'emptied_by_three']) await awaitIds(name, range(5, 8));
    assert.match(await failureOf(refusing), /refused.* has a truncate and 3 partitions/);
  });
});
