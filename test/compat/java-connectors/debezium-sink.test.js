import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startJvmWorker } from '#scripts/stack/index.js';
import { childrenOf } from '#scripts/stack/processes.js';
import { debeziumSinkPluginPath } from '#scripts/stack/real-plugins.js';
import { createDatabase, eventually } from '../../support/servers.js';
import { createTopic } from '../../support/topics.js';
import { newCluster, postgresSource } from '../../support/workers.js';
import { PATIENCE, withJava } from './support.js';

const SINK = 'io.debezium.connector.jdbc.JdbcSinkConnector';
const WITH_SCHEMAS = { 'key.converter.schemas.enable': 'true', 'value.converter.schemas.enable': 'true' };
const COLUMNS = 'id, price, note, token, details, mark, born, seen, stamped, ratio, paid';
const insert = (from, to) => `INSERT INTO orders
  SELECT n + 9007199254740992, n * 1234567890123456.78901234, nullif('é😀''\\"' || n % 3, 'é😀''\\"0'), md5(n::text)::uuid,
    jsonb_build_object('n', n), decode(md5(n::text), 'hex'), date '1960-01-01' + n, timestamp '2024-02-29 01:02:03.456789',
    timestamptz '2024-02-29 01:02:03.456789Z', n / 7.0, n % 2 = 0
  FROM generate_series(${from}, ${to}) n`;

test("Debezium's JDBC sink makes the JVM worker's table, equal to its source, also through a host that is killed", async (t) => {
  const common = { 'plugin.path': await debeziumSinkPluginPath(), 'offset.flush.interval.ms': 500 };
  const [penstock, jvm] = await Promise.all([
    newCluster(t, { ...common, 'penstock.restart.delay.ms': 200 }).startWorker({}, withJava),
    newCluster(t, common).startWorker({}, startJvmWorker),
  ]);
  const [origin, target] = await Promise.all([createDatabase(t), createDatabase(t)]);
  await origin.query(`CREATE TABLE orders (id bigint PRIMARY KEY, price numeric(30,8), note text, token uuid, details jsonb,
    mark bytea, born date, seen timestamp, stamped timestamptz, ratio float8, paid boolean); ${insert(1, 300)}`);
  const topics = `${origin.name}.public.orders`;
  await createTopic(topics, { partitions: 3 });
  await penstock.create(origin.name, postgresSource(origin, WITH_SCHEMAS));

  const { 'database.hostname': host, 'database.port': port, 'database.user': user } = target.config;
  const copies = [
    { worker: jvm, table: 'by_jvm' },
    { worker: penstock, table: 'by_jar', more: { 'penstock.java.prefer': SINK } },
    { worker: penstock, table: 'all_java', more: { 'penstock.java.prefer': '*' } },
  ];
  for (const { worker, table, more } of copies) {
    await worker.create(`${target.name}_${table}`, {
      'connector.class': SINK,
      topics,
      'connection.url': `jdbc:postgresql://${host}:${port}/${target.name}`,
      'connection.username': user,
      'connection.password': 'unused',
      'collection.name.format': table,
      'insert.mode': 'upsert',
      'primary.key.mode': 'record_key',
      'delete.enabled': 'true',
      'schema.evolution': 'basic',
      ...more,
    });
  }
  const rowsOf = async (database, table) =>
    (await database.query(`SELECT row(${COLUMNS})::text FROM ${table} ORDER BY id`)).rows.map(({ row }) => row);
  const awaitCopies = async () => {
    const expected = await rowsOf(origin, 'orders');
    for (const { table } of copies)
      await eventually(async () => assert.deepEqual(await rowsOf(target, table), expected), PATIENCE);
  };
  await awaitCopies();

  await origin.query(
    `${insert(301, 2000)}; UPDATE orders SET note = NULL WHERE id % 5 = 0; DELETE FROM orders WHERE id % 7 = 0`,
  );
  for (const pid of childrenOf(penstock.pid)) process.kill(pid, 'SIGKILL');
  await origin.query("UPDATE orders SET note = 'after' WHERE id % 11 = 0");
  await awaitCopies();
  assert.match(penstock.output(), /by_jar-0\] Failed.*Java host ended/);
  assert.doesNotMatch(penstock.output(), new RegExp(`${origin.name}-0\\] Failed`));

  const columnsOf = async (table) =>
    (
      await target.query(
        'SELECT column_name, udt_name, is_nullable FROM information_schema.columns WHERE table_name = $1 ORDER BY ordinal_position',
        [table],
      )
    ).rows;
  for (const { table } of copies.slice(1)) assert.deepEqual(await columnsOf(table), await columnsOf('by_jvm'));
});
