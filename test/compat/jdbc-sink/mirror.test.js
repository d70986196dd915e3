import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startPostgres } from '#scripts/stack/index.js';
import { startRegistry } from '#scripts/stack/registry.js';
import { mysqlDatabase, postgresDatabase } from '../../jdbc-sink/support/databases.js';
import { configOf, DEBEZIUM, MIRROR } from '../../jdbc-sink/support/sink.js';
import { createDatabase, eventually } from '../../support/servers.js';
import { createTopic } from '../../support/topics.js';
import { newCluster, postgresSource } from '../../support/workers.js';

const KILLS = 3;
const KEYS = 2000;

const TABLE = `
  CREATE TABLE orders (id bigint PRIMARY KEY, version int NOT NULL, price numeric(30,8), note text, token uuid,
    details jsonb, mark bytea, born date, seen timestamp, stamped timestamptz, body text NOT NULL);
  ALTER TABLE orders ALTER body SET STORAGE EXTERNAL`;

/** Every fifth body is large enough to be left out of an update. */
const insert = (ids) => `
  INSERT INTO orders
  SELECT n + 9007199254740992, 0, n * 1234567890123456.78901234, nullif('é''\\"' || n % 7, 'é''\\"0'), md5(n::text)::uuid,
    jsonb_build_object('n', n), decode(md5(n::text), 'hex'), date '1960-01-01' + n, clock_timestamp(), clock_timestamp(),
    repeat(md5(random()::text), CASE WHEN n % 5 = 0 THEN 200 ELSE 1 END)
  FROM (${ids}) s (n) ON CONFLICT DO NOTHING`;

function changes(step) {
  const some = (modulus, shift) => `id % ${modulus} = ${(step * shift) % modulus}`;
  return [
    `UPDATE orders SET version = ${step}, seen = clock_timestamp() WHERE ${some(53, 7)}`,
    `UPDATE orders SET body = repeat(md5(random()::text), 200) WHERE ${some(401, 11)}`,
    `DELETE FROM orders WHERE ${some(199, 13)}`,
    insert(`SELECT generate_series(${(step * 17) % 97}, ${KEYS}, 97)`),
    `UPDATE orders SET id = id + ${KEYS * (step + 1)} WHERE ${some(997, 19)} AND length(body) < 100
      AND NOT EXISTS (SELECT FROM orders o WHERE o.id = orders.id + ${KEYS * (step + 1)})`,
  ];
}

const COMMON = 'id, version, price, note, token, details, born, body';
const postgresTime = (column) => `to_char(${column}, 'YYYY-MM-DD HH24:MI:SS.US')`;

function contents(db, table) {
  const others = db.isPostgres
    ? `encode(mark, 'hex'), ${postgresTime('seen')}, ${postgresTime('stamped')}`
    : 'lower(hex(mark)), seen, stamped';
  return db.rows(`SELECT ${COMMON}, ${others} FROM ${table} ORDER BY id`);
}

const both = (settings) =>
  Object.fromEntries(
    ['key', 'value'].flatMap((role) =>
      Object.entries(settings).map(([key, value]) => [`${role}.converter${key}`, value]),
    ),
  );

test('Postgres to Kafka to Postgres and MySQL leaves equal tables, under writes and worker kills', async (t) => {
  const [server, registry] = await Promise.all([startPostgres(), startRegistry()]);
  const [postgres, mysql] = await Promise.all([postgresDatabase(t), mysqlDatabase('mysql', t)]);
  const origin = await createDatabase(t, { url: server.url });
  t.after(() => Promise.all([server.stop(), registry.stop()]));
  const asText = { getTypeParser: () => String };
  const source = {
    isPostgres: true,
    rows: async (text) => (await origin.query({ text, rowMode: 'array', types: asText })).rows,
  };
  await origin.query(`SET TimeZone = 'UTC'; ${TABLE}; ${insert(`SELECT generate_series(1, ${KEYS})`)}`);

  const cluster = newCluster(t, {
    'offset.flush.interval.ms': 1000,
    'session.timeout.ms': 6000,
    'consumer.session.timeout.ms': 6000,
    'scheduled.rebalance.max.delay.ms': 0,
  });
  let worker = await cluster.startWorker();
  const formats = {
    json: both({ '': 'org.apache.kafka.connect.json.JsonConverter', '.schemas.enable': 'true' }),
    avro: both({ '': 'io.confluent.connect.avro.AvroConverter', '.schema.registry.url': registry.url }),
  };
  const copies = [];
  for (const [format, converters] of Object.entries(formats)) {
    const name = `${origin.name}_${format}`;
    const topics = `${name}.public.orders`;
    await createTopic(topics, { partitions: 3 });
    const names = { 'topic.prefix': name, 'slot.name': name, 'publication.name': name };
    await worker.create(name, postgresSource(origin, { ...names, ...converters }));
    for (const db of [postgres, mysql]) {
      const copy = { db, table: `orders_${format}`, name: `${name}_${db.isPostgres ? 'postgres' : 'mysql'}` };
      const settings = { ...MIRROR, ...converters, topics, 'tasks.max': '2', 'collection.name.format': copy.table };
      await worker.create(copy.name, { 'connector.class': DEBEZIUM, ...configOf(db, DEBEZIUM, settings) });
      copies.push(copy);
    }
  }

  let step = 0;
  /** Goes on writing until every copy has a change made after the call, so the worker is busy when this returns. */
  async function writeUntilFlowing() {
    const first = step + 1;
    const flows = async () => {
      step++;
      await origin.query(changes(step).join(';'));
      for (const { db, table, name } of copies) {
        const [[version]] = await db.rows(`SELECT max(version) FROM ${table}`);
        assert.ok(Number(version) >= first, `${name} is at ${version}, before ${first}`);
      }
    };
    await eventually(flows, { intervalMs: 100, timeoutMs: 90_000 });
  }

  for (let kill = 0; kill < KILLS; kill++) {
    await writeUntilFlowing();
    await worker.kill();
    worker = await cluster.startWorker();
  }
  await writeUntilFlowing();

  const expected = await contents(source, 'orders');
  assert.ok(expected.length > KEYS / 2);
  for (const { db, table, name } of copies) {
    await eventually(async () => assert.deepEqual(await contents(db, table), expected), { intervalMs: 500 });
    await worker.awaitStates(name, 'RUNNING', 'RUNNING', 'RUNNING');
  }
  t.diagnostic(`${step} transactions, ${KILLS} kills, ${expected.length} rows in each of ${copies.length} copies`);
});
