import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startFlink } from '#scripts/stack/flink.js';
import { createDatabase, eventually, kafkaBootstrap } from '../../support/servers.js';
import { awaitRecords } from '../../support/topics.js';
import { newCluster, postgresSource } from '../../support/workers.js';
import { CONNECTOR_SETTINGS, POSTGRES_SETUP } from './recipe.js';

const order = (id) => `INSERT INTO orders VALUES (${id}, 5, now());`;

const job = (topic, options = '') => `
  CREATE TABLE orders (id INT) WITH (
    'connector' = 'kafka', 'topic' = '${topic}', 'properties.bootstrap.servers' = '${kafkaBootstrap()}',
    'scan.startup.mode' = 'earliest-offset', 'format' = 'debezium-json' ${options}
  );
  SELECT id FROM orders;`;

test('debezium-json fails on a truncate, and keeps the old rows if that is ignored or not sent', async (t) => {
  const worker = await newCluster(t, { 'exactly.once.source.support': 'enabled' }).startWorker();
  const openShop = async (overrides) => {
    const db = await createDatabase(t);
    const topic = `${db.name}.public.orders`;
    await db.query(POSTGRES_SETUP + order(1));
    await worker.create(db.name, postgresSource(db, { ...CONNECTOR_SETTINGS, 'topic.prefix': db.name, ...overrides }));
    await awaitRecords(topic, 1);
    return { topic, truncate: () => db.query(`TRUNCATE orders; ${order(2)}`) };
  };
  const sending = { 'skipped.operations': 'none' };
  const [recipe, lenient, strict] = [await openShop(), await openShop(sending), await openShop(sending)];
  const flink = await startFlink({
    recipe: job(recipe.topic),
    lenient: job(lenient.topic, ", 'debezium-json.ignore-parse-errors' = 'true'"),
    strict: job(strict.topic),
  });
  t.after(() => flink.stop());

  await Promise.all([recipe.truncate(), lenient.truncate()]);
  const keepOldRows = () => {
    for (const name of ['recipe', 'lenient']) assert.deepEqual(flink.rows(name), ['1', '2']);
  };
  await Promise.race([eventually(keepOldRows), flink.failed]);
  await strict.truncate();
  await assert.rejects(flink.failed, /Corrupt Debezium JSON message.*Unknown "op" value "t"/s);
});
