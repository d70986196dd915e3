import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startKafka } from '#scripts/stack/index.js';
import { createDatabase, eventually } from '../../support/servers.js';
import { awaitRecords, createTopic, readTopic } from '../../support/topics.js';
import { newCluster, postgresSource } from '../../support/workers.js';
import { ORDER } from './support.js';

const ROWS = 3000;
const ROW_BYTES = 2000;
const BUFFER_BYTES = 1 << 20;
/** The connector's batch that meets the full buffer. */
const BATCH_BYTES = 128 << 10;

const create = (name) => `CREATE TABLE ${name} (id int PRIMARY KEY, pad text);
  INSERT INTO ${name} SELECT g, repeat('x', ${ROW_BYTES}) FROM generate_series(1, ${ROWS}) g;`;

test('in a merged snapshot, a topic that takes nothing holds the others within the buffer', async (t) => {
  const kafka = await startKafka({ settings: { 'auto.create.topics.enable': false } });
  t.after(() => kafka.stop());
  const { bootstrap } = kafka;
  const worker = await newCluster(t, { bootstrap, 'penstock.task.stalled.after.ms': 300 }).startWorker();
  const db = await createDatabase(t);
  await db.query(create('orders') + create('payments'));
  const [flowing, stalled] = ['orders', 'payments'].map((table) => `${db.name}.public.${table}`);
  await createTopic(flowing, { bootstrap });
  const config = {
    [ORDER]: 'id',
    'snapshot.scan.order.merge': 'true',
    'producer.override.buffer.memory': `${BUFFER_BYTES}`,
  };
  await worker.create('merged', postgresSource(db, config));

  let lead = 0;
  await eventually(
    async () => {
      const before = lead;
      lead = (await readTopic(flowing, bootstrap)).length;
      const { tasks } = await worker.expect(200, 'GET', '/penstock/connectors/merged');
      assert.equal(tasks[0].report.activity.state, 'stalled');
      assert.ok(lead > 0 && lead === before, 'the other topic has come to rest');
    },
    { intervalMs: 300 },
  );
  assert.ok(lead * ROW_BYTES <= BUFFER_BYTES + BATCH_BYTES, `it is ${lead} rows ahead`);

  await createTopic(stalled, { bootstrap });
  const inOrder = Array.from({ length: ROWS }, (_, index) => index + 1);
  for (const topic of [flowing, stalled]) {
    const ids = (await awaitRecords(topic, ROWS, bootstrap)).map(({ key }) => JSON.parse(key).id);
    assert.deepEqual(ids, inOrder);
  }
});
