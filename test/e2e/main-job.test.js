import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createDatabase, eventually } from '../support/servers.js';
import { awaitRecords, describeTopic, readTopic } from '../support/topics.js';
import { newCluster, postgresSource } from '../support/workers.js';

const ROWS = 3000;

async function newOrders(t) {
  const database = await createDatabase(t);
  await database.query(`
    CREATE TABLE orders (id int PRIMARY KEY, placed_at timestamp, status text);
    INSERT INTO orders SELECT n, CASE WHEN n % 100 > 0 THEN timestamp '2025-01-01' + n * 7919 % 500 * interval '1 hour' END, 'placed'
    FROM generate_series(1, ${ROWS}) n`);
  return { database, topic: `${database.name}.public.orders` };
}

const eventsOf = (records) => records.map((record) => ({ ...record, ...JSON.parse(record.value) }));

test('the main job', async (t) => {
  const cluster = newCluster(t);
  const { database, topic } = await newOrders(t);
  const config = postgresSource(database, {
    'snapshot.scan.order.columns': 'placed_at',
    'topic.creation.default.partitions': '3',
    'topic.creation.default.replication.factor': '1',
    'topic.creation.default.retention.ms': '777777777',
    'producer.override.compression.type': 'zstd',
  });
  let worker = await cluster.startWorker();

  await t.test('a wrong order column is refused before a slot or a publication is made', async () => {
    const wrong = { name: 'orders', config: { ...config, 'snapshot.scan.order.columns': 'placed_on' } };
    const { message } = await worker.expect(400, 'POST', '/connectors', wrong);
    assert.match(message, /Invalid order column.*placed_on.*public\.orders.*placed_at/s);
    const made = await database.query(
      'SELECT slot_name FROM pg_replication_slots WHERE database = current_database() UNION SELECT pubname FROM pg_publication',
    );
    assert.deepEqual(made.rows, []);
  });

  await t.test('every partition gets its rows sorted, and then the changes', async () => {
    await worker.create('orders', config);
    await awaitRecords(topic, 1);
    await database.query("UPDATE orders SET status = 'shipped' WHERE id = 1; DELETE FROM orders WHERE id = 2");
    const events = eventsOf(await awaitRecords(topic, ROWS + 3));
    const sorted = (await database.query('SELECT id FROM orders ORDER BY placed_at, id')).rows.map(({ id }) => id);
    for (const partition of [0, 1, 2]) {
      const own = events.filter((event) => event.partition === partition);
      const read = own.filter(({ op }) => op === 'r');
      assert.deepEqual(own.slice(0, read.length), read);
      const ids = read.map(({ after }) => after.id).filter((id) => id !== 2);
      assert.ok(ids.length > ROWS / 4);
      const inPartition = new Set(ids);
      assert.deepEqual(
        ids,
        sorted.filter((id) => inPartition.has(id)),
      );
    }
    const history = (id) => events.filter(({ key }) => key === `{"id":${id}}`).map(({ op }) => op ?? 'tombstone');
    assert.deepEqual(
      [history(1), history(2)],
      [
        ['r', 'u'],
        ['r', 'd', 'tombstone'],
      ],
    );
    assert.equal(events.length, ROWS + 3);
    assert.equal((await describeTopic(topic)).config['retention.ms'], '777777777');
    await worker.awaitStates('orders', 'RUNNING', 'RUNNING');
  });

  await t.test('a clean restart needs nothing on disk, and repeats nothing', async () => {
    assert.equal((await worker.stop()).code, 0);
    await database.query("INSERT INTO orders VALUES (-1, now(), 'while stopped')");
    worker = await cluster.startWorker({ 'session.timeout.ms': 6000, 'scheduled.rebalance.max.delay.ms': 0 });
    const events = eventsOf(await awaitRecords(topic, ROWS + 4));
    assert.deepEqual(
      events.filter(({ op }) => op === 'c').map(({ after }) => after.status),
      ['while stopped'],
    );
    assert.equal(events.length, ROWS + 4);
  });

  await t.test('a kill loses nothing, and takes no second snapshot', async () => {
    await worker.kill();
    await database.query("INSERT INTO orders VALUES (-2, now(), 'while dead')");
    worker = await cluster.startWorker({ 'scheduled.rebalance.max.delay.ms': 0 });
    const events = await eventually(async () => {
      const all = eventsOf(await readTopic(topic));
      assert.ok(all.some(({ after }) => after?.status === 'while dead'));
      return all;
    });
    assert.equal(events.filter(({ op }) => op === 'r').length, ROWS);
  });

  await t.test('the internal topics are compacted, and a deleted connector lets go of its slot', async () => {
    for (const store of ['configs', 'offsets', 'status']) {
      assert.equal((await describeTopic(`${cluster.group}-${store}`)).config['cleanup.policy'], 'compact');
    }
    await worker.expect(204, 'DELETE', '/connectors/orders');
    assert.deepEqual(await worker.expect(200, 'GET', '/connectors'), []);
    await eventually(() => database.query('SELECT pg_drop_replication_slot($1)', [database.name]));
  });
});

test('a row that Kafka refuses fails the task, and comes once the limit is raised', async (t) => {
  const worker = await newCluster(t, { 'offset.flush.interval.ms': 50 }).startWorker();
  const database = await createDatabase(t);
  const topic = `${database.name}.public.notes`;
  await database.query("CREATE TABLE notes (id int PRIMARY KEY, body text); INSERT INTO notes VALUES (1, 'short')");
  const config = postgresSource(database, { 'producer.override.max.request.size': '5000' });
  await worker.create('notes', config);
  await awaitRecords(topic, 1);
  await database.query("INSERT INTO notes VALUES (2, repeat('x', 6000)); INSERT INTO notes VALUES (3, 'after')");
  const { tasks } = await worker.awaitStates('notes', 'RUNNING', 'FAILED');
  assert.match(tasks[0].trace, /Raise producer\.override\.max\.request\.size/);

  await worker.expect(200, 'PUT', '/connectors/notes/config', {
    ...config,
    'producer.override.max.request.size': '50000',
  });
  assert.deepEqual(
    eventsOf(await awaitRecords(topic, 3)).map(({ after }) => after.id),
    [1, 2, 3],
  );
});
