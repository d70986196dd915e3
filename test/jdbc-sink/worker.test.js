import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createDatabase, eventually, uniqueName } from '../support/servers.js';
import { awaitRecords, createTopic, writeTopic } from '../support/topics.js';
import { newCluster, postgresSource, SCHEMALESS_JSON, STRING_CONVERTER } from '../support/workers.js';
import { postgresDatabase } from './support/databases.js';
import { CONFLUENT, configOf, DEBEZIUM, MIRROR, UPSERT } from './support/sink.js';

const UNWRAP = { 'transforms.flat.type': 'io.debezium.transforms.ExtractNewRecordState' };

test('pipelines as users write them', async (t) => {
  const worker = await newCluster(t).startWorker();
  const [origin, db] = await Promise.all([createDatabase(t), postgresDatabase(t)]);
  const awaitRows = (sql, rows) => eventually(async () => assert.deepEqual(await db.rows(sql), rows));
  const sink = (className, settings) =>
    worker.create(uniqueName('sink'), { 'connector.class': className, ...configOf(db, className, settings) });

  await t.test('change events arrive whole, flattened and rewritten', async () => {
    const topics = `${origin.name}.public.pets`;
    await createTopic(topics);
    await origin.query(
      "CREATE TABLE pets (id int PRIMARY KEY, born timestamp); INSERT INTO pets VALUES (1, '2020-01-02'), (2, NULL)",
    );
    await db.rows('CREATE SCHEMA copy; CREATE TABLE copy.flat (id int PRIMARY KEY, born timestamp)');
    const withSchemas = { 'key.converter.schemas.enable': 'true', 'value.converter.schemas.enable': 'true' };
    await worker.create('source', postgresSource(origin, withSchemas));
    await sink(DEBEZIUM, { ...MIRROR, topics, 'primary.key.fields': 'id' });
    await sink(CONFLUENT, {
      ...UPSERT,
      ...UNWRAP,
      topics,
      'connection.url': `${db.url()}?currentSchema=copy&user=${db.user}`,
      'connection.user': '',
      'table.name.format': 'flat',
      transforms: 'flat',
      'transforms.flat.drop.tombstones': 'false',
    });
    await sink(CONFLUENT, {
      ...UPSERT,
      ...UNWRAP,
      'topics.regex': `${origin.name}\\.public\\..*`,
      'delete.enabled': 'false',
      'auto.create': true,
      'table.name.format': 'copy.${topic}',
      transforms: 'flat,short',
      'transforms.flat.delete.handling.mode': 'rewrite',
      'transforms.short.type': 'org.apache.kafka.connect.transforms.RegexRouter',
      'transforms.short.regex': '.*\\.(\\w+)',
      'transforms.short.replacement': '$1',
    });
    const tables = [`${origin.name}_public_pets`, 'copy.flat'];
    for (const table of tables) await awaitRows(`SELECT count(*) FROM ${table}`, [['2']]);
    await origin.query('DELETE FROM pets WHERE id = 2');
    for (const table of tables) await awaitRows(`SELECT * FROM ${table}`, [['1', '2020-01-02 00:00:00']]);
    await awaitRows('SELECT id, __deleted FROM copy.pets ORDER BY id', [
      ['1', 'false'],
      ['2', 'true'],
    ]);
  });

  await t.test('a table is copied exactly at the defaults', async () => {
    const topics = `${origin.name}.public.exact`;
    const definition = `(id varbit PRIMARY KEY, v text DEFAULT 'new', pair pair, at timetz, lsns pg_lsn[], moods mood[])`;
    const types = "CREATE TYPE pair AS (a int, b text); CREATE TYPE mood AS ENUM ('ok');";
    await createTopic(topics);
    await db.rows(`${types} CREATE TABLE exact ${definition}`);
    await origin.query(`${types} CREATE TABLE exact ${definition}; INSERT INTO exact VALUES
      ('0001', NULL, '(1,"a b")', '13:00+02', '{0/1,NULL}', '{ok,NULL}'), ('1', 'v', '(,)', '11:00+00', '{}', NULL)`);
    await sink(CONFLUENT, { ...UPSERT, ...UNWRAP, topics, 'table.name.format': 'exact', transforms: 'flat' });
    await awaitRows('SELECT * FROM exact ORDER BY id', [
      ['0001', null, '(1,"a b")', '13:00:00+02', '{0/1,NULL}', '{ok,NULL}'],
      ['1', 'v', '(,)', '11:00:00+00', '{}', null],
    ]);
  });

  await t.test('plain JSON under a string key is written, and a refused row is a dead letter', async () => {
    const [topics, deadLetters] = [uniqueName('plain'), uniqueName('dead')];
    await db.rows(`CREATE TABLE ${topics} ("KEY" text PRIMARY KEY, amount numeric CHECK (amount > 0))`);
    await createTopic(topics);
    await writeTopic(topics, [
      ['a', '{"amount":12345678901234567890.123}'],
      ['b', '{"amount":-1}'],
      ['c', '{"amount":2}'],
    ]);
    await sink(CONFLUENT, {
      ...UPSERT,
      ...SCHEMALESS_JSON,
      topics,
      'key.converter': STRING_CONVERTER,
      'pk.fields': 'KEY',
      'errors.tolerance': 'all',
      'errors.deadletterqueue.topic.name': deadLetters,
      'errors.deadletterqueue.topic.replication.factor': '1',
    });
    await awaitRows(`SELECT * FROM ${topics} ORDER BY 1`, [
      ['a', '12345678901234567890.123'],
      ['c', '2'],
    ]);
    assert.deepEqual(
      (await awaitRecords(deadLetters, 1)).map(({ key }) => key),
      ['b'],
    );
  });
});
