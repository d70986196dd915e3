import assert from 'node:assert/strict';
import { test } from 'node:test';
import { javaEnvironment, startJvmWorker, startMysql } from '#scripts/stack/index.js';
import { debeziumMysqlPluginPath } from '#scripts/stack/real-plugins.js';
import { eventually, kafkaBootstrap, uniqueName } from '../../support/servers.js';
import { readTopic } from '../../support/topics.js';
import { newCluster, runPenstock } from '../../support/workers.js';
import { PATIENCE, withJava } from './support.js';

const TYPES = `CREATE TABLE items (
  id bigint PRIMARY KEY, tiny tinyint, huge bigint unsigned, price decimal(30,8), ratio double, small float, flag bit(1),
  bits bit(12), name varchar(40) DEFAULT 'none', body text, mark varbinary(8), born date, seen datetime(6),
  stamped timestamp(3) NULL, span time(6), made year, mood enum('sad','glad'), tags set('a','b'), details json, spot point)`;
const row = (id) => `(${id}, -128, 18446744073709551615, -1234567890123456789012.00000001, 1e-7, 0.1, 1, 2730,
  'é "😀"\\\\', 'line\\nbreak', x'00ff', '1066-10-14', '2024-02-29 23:59:59.999999', '2038-01-19 03:14:07.999',
  '-838:59:59', 2155, 'glad', 'a,b', '{"n": [1, 2.50, null]}', point(1.5, -2))`;

let serverId = 100;

function sourceOf(mysql, database, name, more = {}) {
  return {
    'connector.class': 'io.debezium.connector.mysql.MySqlConnector',
    'database.hostname': mysql.host,
    'database.port': `${mysql.port}`,
    'database.user': 'root',
    'database.password': '',
    'database.server.id': `${++serverId}`,
    'database.include.list': database,
    'topic.prefix': name,
    'schema.history.internal.kafka.bootstrap.servers': kafkaBootstrap(),
    'schema.history.internal.kafka.topic': `${name}-history`,
    'schema.history.internal.store.only.captured.databases.ddl': 'true',
    ...more,
  };
}

async function newDatabase(mysql) {
  const name = uniqueName('shop');
  await mysql.client(['-e', `CREATE DATABASE ${name}`]);
  return { name, run: (sql) => mysql.client(['--default-character-set=utf8mb4', name, '-e', sql]) };
}

const awaitCount = (topic, count) =>
  eventually(async () => {
    const records = await readTopic(topic);
    assert.ok(records.length >= count, `${topic} has ${records.length} of ${count} records`);
    return records;
  }, PATIENCE);

test("Debezium's MySQL source", async (t) => {
  const [mysql, plugins] = await Promise.all([startMysql({ flavor: 'mysql' }), debeziumMysqlPluginPath()]);
  t.after(() => mysql.stop());
  const common = { 'plugin.path': plugins, 'offset.flush.interval.ms': 500, 'scheduled.rebalance.max.delay.ms': 0 };

  await t.test("gives the JVM worker's bytes, through the built-in converter and through Kafka's own", async (t) => {
    const database = await newDatabase(mysql);
    await database.run(
      `${TYPES}; INSERT INTO items VALUES ${row('9007199254740993')}; INSERT INTO items (id) VALUES (1)`,
    );
    const [penstock, jvm] = await Promise.all(
      [withJava, startJvmWorker].map((start) => newCluster(t, common).startWorker({}, start)),
    );
    // Penstock's converter keeps a null where Kafka's writes the column's default, unless the key is set.
    const json = {
      'value.converter': 'org.apache.kafka.connect.json.JsonConverter',
      'value.converter.replace.null.with.default': 'true',
    };
    const runs = [
      [jvm, {}],
      [penstock, {}],
      [penstock, { 'penstock.java.prefer': '*' }],
    ].map(([worker, more]) => ({ worker, more, name: uniqueName('mysql') }));
    const topicOf = (name) => `${name}.${database.name}.items`;
    for (const { worker, name, more } of runs) {
      await worker.create(name, sourceOf(mysql, database.name, name, { ...json, ...more }));
      await awaitCount(topicOf(name), 2);
    }
    await database.run(`INSERT INTO items VALUES ${row(2)}; UPDATE items SET name = NULL WHERE id = 2;
      ALTER TABLE items ADD extra decimal(5,2) DEFAULT 1.5; UPDATE items SET id = 3 WHERE id = 2; DELETE FROM items WHERE id = 1`);
    const [expected, ...others] = await Promise.all(
      runs.map(async ({ name }) => {
        // Only the connector's name, its run's id and the times at which it read a row may differ.
        const neutral = (text) =>
          text
            ?.replaceAll(name, 'NAME')
            .replace(/"ts_[mun]s":\d+/g, '"ts":0')
            .replace(/^[\da-f-]{36}$/, 'RUN');
        return (await awaitCount(topicOf(name), 9)).map(({ key, value, headers }) =>
          [key, value, ...headers.flat()].map(neutral),
        );
      }),
    );
    assert.match(expected[2][1], /"huge":-1,"price":"/);
    for (const records of others) assert.deepEqual(records, expected);
  });

  for (const mode of ['disabled', 'enabled']) {
    await t.test(
      `moves between a JVM worker and Penstock, alone and in one group (exactly-once ${mode})`,
      async (t) => {
        const database = await newDatabase(mysql);
        await database.run('CREATE TABLE items (id int PRIMARY KEY); INSERT INTO items VALUES (1)');
        const cluster = newCluster(t, { ...common, 'exactly.once.source.support': mode });
        const name = uniqueName('mysql');
        let ids = 1;
        /** Each step changes the table, so the next worker can go on only with the schema history that this one wrote. */
        const flowsOn = async (worker) => {
          await eventually(async () => {
            const { tasks } = await worker.status(name);
            assert.deepEqual(
              tasks.map(({ state, worker_id }) => [state, worker_id]),
              [['RUNNING', worker.id]],
            );
          }, PATIENCE);
          await awaitCount(`${name}.${database.name}.items`, ids);
          await database.run(
            `ALTER TABLE items ADD c${++ids} int DEFAULT ${ids}; INSERT INTO items (id) VALUES (${ids})`,
          );
          await awaitCount(`${name}.${database.name}.items`, ids);
        };
        const writeMeanwhile = () => database.run(`INSERT INTO items (id) VALUES (${++ids})`);

        let jvm = await cluster.startWorker({}, startJvmWorker);
        await jvm.create(
          name,
          sourceOf(mysql, database.name, name, mode === 'enabled' ? { 'exactly.once.support': 'required' } : {}),
        );
        await flowsOn(jvm);
        const check = await runPenstock(t, ['check', '--plugin-path', plugins, jvm.url], await javaEnvironment()).ended;
        assert.equal(check.code, 0, check.stdout + check.stderr);
        await jvm.stop();
        await writeMeanwhile();
        let penstock = await cluster.startWorker({}, withJava);
        await flowsOn(penstock);

        jvm = await cluster.startWorker({}, startJvmWorker);
        await Promise.all([penstock.stop(), writeMeanwhile()]);
        await flowsOn(jvm);
        penstock = await cluster.startWorker({}, withJava);
        await Promise.all([jvm.stop(), writeMeanwhile()]);
        await flowsOn(penstock);
        await penstock.stop();

        await writeMeanwhile();
        await flowsOn(await cluster.startWorker({}, startJvmWorker));
        const events = (await readTopic(`${name}.${database.name}.items`)).map(
          ({ value }) => JSON.parse(value).payload,
        );
        const inserts = Array.from({ length: ids - 1 }, (_, index) => `c ${index + 2}`);
        assert.deepEqual(
          events.map(({ op, after }) => `${op} ${after.id}`),
          ['r 1', ...inserts],
        );
        assert.equal(events.at(-1).after[`c${ids}`], ids);
        assert.equal(new Set((await readTopic(`${cluster.group}-offsets`)).map(({ key }) => key)).size, 1);
      },
    );
  }
});
