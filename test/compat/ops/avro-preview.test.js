import assert from 'node:assert/strict';
import { test } from 'node:test';
import { AVRO, registryUrl } from '../../avro/support.js';
import { createDatabase } from '../../support/servers.js';
import { awaitRecords, describeTopic } from '../../support/topics.js';
import { newCluster, postgresSource } from '../../support/workers.js';

test('a preview with Avro registers no schema, and creates no slot, publication or topic', async (t) => {
  const [url, worker, db] = await Promise.all([registryUrl(t), newCluster(t).startWorker(), createDatabase(t)]);
  await db.query("CREATE TABLE t (id bigint PRIMARY KEY, note text); INSERT INTO t VALUES (9007199254740993, 'née')");
  const avro = (role) => ({ [`${role}.converter`]: AVRO, [`${role}.converter.schema.registry.url`]: url });
  const config = postgresSource(db, { ...avro('key'), ...avro('value') });
  const topic = `${db.name}.public.t`;
  const made = async () => ({
    subjects: (await (await fetch(`${url}/subjects`)).json()).filter((name) => name.startsWith(db.name)).length,
    slots: (await db.query('SELECT FROM pg_replication_slots WHERE database = current_database()')).rowCount,
    publications: (await db.query('SELECT FROM pg_publication')).rowCount,
    partitions: (await describeTopic(topic)).partitions,
  });

  const { records, notes } = await worker.expect(200, 'POST', '/penstock/preview', config);
  assert.deepEqual(
    records.map(({ topic, value }) => [topic, JSON.parse(value.content).after]),
    [[topic, { id: '9007199254740993', note: 'née' }]],
  );
  assert.match(notes.join(), /would first register a schema/);
  assert.deepEqual(await made(), { subjects: 0, slots: 0, publications: 0, partitions: null });

  await worker.create('shop', config);
  await awaitRecords(topic, 1);
  assert.deepEqual(await made(), { subjects: 2, slots: 1, publications: 1, partitions: 1 });
});
