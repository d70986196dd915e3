import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startPenstock } from '#scripts/stack/index.js';
import { Topics } from '../../../dist/bench/topics.js';
import { peakResidentBytes } from '../../../dist/bench/usage.js';
import { createDatabase, eventually, kafkaBootstrap } from '../../support/servers.js';
import { newCluster, SCHEMALESS_JSON } from '../../support/workers.js';

const ROWS = Number(process.env.PENSTOCK_TEST_ROWS ?? 2_000_000);
const MOST_RESIDENT_BYTES = 450 * 2 ** 20;

test('a big table is read in a small heap, and a restart halfway repeats nothing', async (t) => {
  const db = await createDatabase(t);
  await db.query(`CREATE UNLOGGED TABLE big (id bigserial PRIMARY KEY, body text, updated timestamp NOT NULL);
    INSERT INTO big SELECT n, repeat('x', 500), timestamp '2020-01-01' + n * interval '1 second' FROM generate_series(1, ${ROWS}) n;
    CREATE INDEX ON big (updated, id); ANALYZE big`);
  const topics = new Topics(kafkaBootstrap());
  const topic = `${db.name}.big`;
  await topics.create(topic, t.signal);
  t.after(() => topics.delete(topic).finally(() => topics.close()));
  const cluster = newCluster(t, { 'scheduled.rebalance.max.delay.ms': 0 });
  const start = () =>
    cluster.startWorker({}, (properties) => startPenstock(properties, { runtimeFlags: ['--max-old-space-size=256'] }));
  const stopAt = async (worker, count) => {
    await eventually(async () => assert.ok((await topics.count(topic)) >= count), { timeoutMs: 240_000 });
    const peak = peakResidentBytes(worker.pid);
    t.diagnostic(`${Math.round(peak / 2 ** 20)} MB at ${count} rows`);
    assert.ok(peak < MOST_RESIDENT_BYTES);
    await worker.stop();
    return topics.count(topic);
  };

  const first = await start();
  const { host, port, user, password } = db.connection;
  await first.create(db.name, {
    ...SCHEMALESS_JSON,
    'connector.class': 'io.aiven.connect.jdbc.JdbcSourceConnector',
    'connection.url': `jdbc:postgresql://${host}:${port}/${db.name}`,
    'connection.user': user,
    'connection.password': password,
    mode: 'timestamp+incrementing',
    'timestamp.column.name': 'updated',
    'topic.prefix': `${db.name}.`,
    'poll.interval.ms': '3600000',
    'producer.override.compression.type': 'lz4',
  });
  assert.ok((await stopAt(first, ROWS / 2)) < ROWS, 'the first worker stopped before the end');
  assert.equal(await stopAt(await start(), ROWS), ROWS);
});
