import assert from 'node:assert/strict';
import { test } from 'node:test';
import { eventually, uniqueName } from '../support/servers.js';
import { createTopic, writeTopic } from '../support/topics.js';
import { newCluster, postgresSource, runPenstock, SCHEMALESS_JSON } from '../support/workers.js';
import { postgresDatabase } from './support/databases.js';
import { CONFLUENT, configOf, DEBEZIUM } from './support/sink.js';

const WITH_SCHEMAS = { 'key.converter.schemas.enable': 'true', 'value.converter.schemas.enable': 'true' };
const SHORT_SESSION = {
  'consumer.override.session.timeout.ms': '3000',
  'consumer.override.heartbeat.interval.ms': '300',
};

const SCHEMA = `
  CREATE TABLE stores (id int PRIMARY KEY, manager int, changed timestamptz NOT NULL DEFAULT now());
  CREATE TABLE staff (id int PRIMARY KEY, store int NOT NULL REFERENCES stores ON DELETE CASCADE, bits varbit(8));
  ALTER TABLE stores ADD FOREIGN KEY (manager) REFERENCES staff;
  CREATE TABLE visits (store int, note json);
  CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.changed = clock_timestamp(); RETURN NEW; END';
  CREATE TRIGGER stamps BEFORE UPDATE ON stores FOR EACH ROW EXECUTE FUNCTION stamp()`;

const numbered = (from, count) =>
  Array.from({ length: count }, (_, index) => [null, JSON.stringify({ id: from + index })]);

test('copies through real workers', async (t) => {
  const cluster = newCluster(t, { 'session.timeout.ms': 3000, 'scheduled.rebalance.max.delay.ms': 0 });
  let worker = await cluster.startWorker();
  const db = await postgresDatabase(t);
  const awaitRows = (sql, rows) => eventually(async () => assert.deepEqual(await db.rows(sql), rows));
  const sink = async (t, className, settings) => {
    const name = uniqueName('sink');
    await worker.create(name, { 'connector.class': className, ...configOf(db, className, settings) });
    t.after(() => worker.call('DELETE', `/connectors/${name}`));
    return name;
  };

  await t.test('a database with foreign keys, a trigger and a table with no key, in three partitions', async (t) => {
    const origin = await postgresDatabase(t);
    const prefix = origin.database;
    const tables = ['stores', 'staff', 'visits'];
    for (const table of tables) await createTopic(`${prefix}.public.${table}`, { partitions: 3 });
    await db.rows(SCHEMA);
    await origin.rows(`${SCHEMA};
      INSERT INTO stores SELECT generate_series(1, 20);
      INSERT INTO staff SELECT n, n, '0010' FROM generate_series(1, 20) AS n;
      UPDATE stores SET manager = id WHERE id < 10;
      INSERT INTO visits SELECT n % 3, '{"a":  1}' FROM generate_series(1, 20) AS n`);
    await worker.create('source', postgresSource({ name: prefix, config: origin.config }, WITH_SCHEMAS));
    t.after(() => worker.call('DELETE', '/connectors/source'));
    const naming = { 'topics.regex': `${prefix}\\.public\\..*`, 'collection.name.format': '${source.table}' };
    const name = await sink(t, DEBEZIUM, { ...naming, 'tasks.max': '2' });
    const awaitEqual = async (...names) => {
      for (const table of names) {
        const sql = `SELECT t::text FROM ${table} AS t ORDER BY 1`;
        await awaitRows(sql, await origin.rows(sql));
      }
    };
    await awaitEqual(...tables);
    await origin.rows(`
      DELETE FROM stores WHERE id > 15; UPDATE stores SET manager = NULL WHERE id < 4;
      TRUNCATE visits; INSERT INTO visits SELECT n % 2 FROM generate_series(1, 9) AS n;
      UPDATE visits SET store = 5 WHERE ctid = (SELECT min(ctid) FROM visits)`);
    await awaitEqual(...tables);
    await origin.rows('TRUNCATE stores, staff; INSERT INTO stores SELECT generate_series(30, 40)');
    await awaitEqual(...tables);

    await origin.rows("ALTER TABLE visits ADD guest text; INSERT INTO visits VALUES (9, NULL, 'Ada')");
    const held = await eventually(async () => {
      const { tasks } = await worker.expect(200, 'GET', `/penstock/connectors/${name}`);
      const [first] = tasks.flatMap(({ report }) => report.heldTopics);
      assert.equal(first.code, 'JDBC_COLUMN_MISSING');
      return first;
    });
    await origin.rows('INSERT INTO stores VALUES (41)');
    await awaitEqual('stores');
    await eventually(async () => {
      const { stdout } = await runPenstock(t, ['status', name, '--url', worker.url]).ended;
      assert.match(stdout, /stalled.*no column for the field guest/s);
    });
    await worker.awaitStates(name, 'RUNNING', 'RUNNING', 'RUNNING');
    await db.rows(held.sql);
    await awaitEqual(...tables);
  });

  await t.test('inserts take effect once through a kill, and again after a rewind', async (t) => {
    const topics = uniqueName('events');
    await createTopic(topics, { partitions: 2 });
    await db.rows(`CREATE TABLE ${topics} (id int)`);
    await writeTopic(topics, numbered(0, 3000));
    const name = await sink(t, CONFLUENT, { topics, ...SCHEMALESS_JSON, ...SHORT_SESSION });
    const count = `SELECT count(*), count(DISTINCT id) FROM ${topics}`;
    await awaitRows(count, [['3000', '3000']]);
    await worker.kill();
    await writeTopic(topics, numbered(3000, 10));
    worker = await cluster.startWorker();
    await awaitRows(count, [['3010', '3010']]);

    await worker.expect(204, 'PUT', `/connectors/${name}/stop`);
    await eventually(() => worker.expect(200, 'DELETE', `/connectors/${name}/offsets`));
    await worker.expect(202, 'PUT', `/connectors/${name}/resume`);
    await awaitRows(count, [['6020', '3010']]);
  });
});
