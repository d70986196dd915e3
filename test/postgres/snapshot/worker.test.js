import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createDatabase, eventually } from '../../support/servers.js';
import { startProxy } from '../../support/tcp-proxy.js';
import { describeTopic, readTopic } from '../../support/topics.js';
import { newCluster, postgresSource } from '../../support/workers.js';
import { column, ORDER } from './support.js';

const ROWS = 6000;
const TABLES = ['orders', 'payments'];

const create = (name) => `CREATE TABLE ${name} (id int PRIMARY KEY, at timestamp(3) NOT NULL, pad text);
  INSERT INTO ${name} SELECT g, '2020-01-01'::timestamp + g * 7919 % ${ROWS} * interval '1 minute', repeat('x', 300)
    FROM generate_series(1, ${ROWS}) g;
  ALTER TABLE ${name} REPLICA IDENTITY FULL;`;

test('a merged snapshot with row timestamps survives a killed worker under exactly-once', async (t) => {
  const db = await createDatabase(t);
  await db.query(TABLES.map(create).join(''));
  const cluster = newCluster(t, { 'exactly.once.source.support': 'enabled', 'session.timeout.ms': 6000 });
  const worker = await cluster.startWorker();
  const name = db.name;
  const link = await startProxy(t, `${db.connection.host}:${db.connection.port}`);
  const config = postgresSource(db, {
    'database.hostname': '127.0.0.1',
    'database.port': `${link.port}`,
    [ORDER]: 'at',
    'snapshot.scan.order.merge': 'true',
    'snapshot.scan.order.timestamp': 'true',
    'topic.creation.default.partitions': '3',
    'topic.creation.default.replication.factor': '1',
  });
  const refusal = async (changes) =>
    (await worker.expect(400, 'POST', '/connectors', { name, config: { ...config, ...changes } })).message;
  assert.match(
    await refusal({ [`${ORDER}.public.orders`]: 'att' }),
    /Invalid order column "att" for table public\.orders/,
  );
  assert.match(await refusal({}), /older than the retention\.ms of the topic/);
  assert.deepEqual(await column(db, 'SELECT pubname FROM pg_publication'), []);

  link.delay(2);
  await worker.create(name, { ...config, 'topic.creation.default.retention.ms': '-1' });
  await eventually(() => assert.ok(link.received.replies > 1_500_000), { intervalMs: 1 });
  link.stall('replies');
  await eventually(async () => {
    const { offsets } = await worker.expect(200, 'GET', `/connectors/${name}/offsets`);
    assert.match(offsets[0].offset.penstock, /2020-01/);
  });
  await worker.kill();
  link.cut();
  link.heal();
  for (const table of TABLES) await db.query(`UPDATE ${table} SET at = at - interval '1 year' WHERE id % 100 = 0`);

  const heir = await cluster.startWorker();
  const { snapshot } = await eventually(async () => {
    const [{ report }] = (await heir.expect(200, 'GET', `/penstock/connectors/${name}`)).tasks;
    assert.equal(report.phase, 'streaming');
    return report;
  });
  assert.deepEqual(
    snapshot.tables.map(({ resumed, rowsDone }) => [resumed, rowsDone]),
    [
      ['exact', ROWS],
      ['exact', ROWS],
    ],
  );
  for (const table of TABLES) {
    const topic = `${name}.public.${table}`;
    const records = await eventually(async () => {
      const found = await readTopic(topic);
      assert.equal(found.length, ROWS + ROWS / 100);
      return found;
    });
    const { partitions } = await describeTopic(topic);
    assert.equal(partitions, 3);
    const keys = new Set();
    for (let partition = 0; partition < partitions; partition++) {
      const events = records.filter((record) => record.partition === partition).map(({ value }) => JSON.parse(value));
      assert.match(events.map(({ op }) => op).join(''), /^r+u+$/);
      const rows = events.filter(({ op }) => op === 'r').map(({ after }) => after);
      assert.ok(rows.every(({ at }, index) => at > (rows[index - 1]?.at ?? Date.parse('2019-12-31'))));
      for (const { id } of rows) keys.add(id);
    }
    assert.equal(keys.size, ROWS);
  }
});
