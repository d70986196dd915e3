import assert from 'node:assert/strict';
import { createDatabase, eventually, uniqueName } from '../support/servers.js';
import { awaitRecords } from '../support/topics.js';
import { newCluster, postgresSource, scratchFiles } from '../support/workers.js';

/** Gives a function that scrapes a worker on which a source has taken a snapshot and streamed, and a sink has written. */
export async function busyWorker(t) {
  const worker = await newCluster(t, { 'offset.flush.interval.ms': 100 }).startWorker();
  const database = await createDatabase(t);
  const topic = `${database.name}.public.items`;
  await database.query('CREATE TABLE items (id int PRIMARY KEY); INSERT INTO items VALUES (1); ANALYZE items');
  await worker.create('source', postgresSource(database));
  await awaitRecords(topic, 1);
  await database.query('INSERT INTO items VALUES (2)');
  const sink = uniqueName('sink');
  await worker.create(sink, {
    'connector.class': 'FileStreamSink',
    file: scratchFiles(t)('copy'),
    topics: topic,
    'key.converter': 'StringConverter',
    'value.converter': 'StringConverter',
  });
  await eventually(async () => {
    const { offsets } = await worker.expect(200, 'GET', `/connectors/${sink}/offsets`);
    assert.equal(offsets[0].offset.kafka_offset, 2);
    const { tasks } = await worker.expect(200, 'GET', `/penstock/connectors/${sink}`);
    assert.ok(tasks[0].report.lag.partitions.length > 0);
  });

  return async () => {
    const { text } = await worker.call('GET', '/metrics');
    return [...text.matchAll(/^(\w+)(?:\{(.*)\})? \S+$/gm)].flatMap(([, name, labels = '']) => [
      name,
      ...[...labels.matchAll(/(\w+)="[^"]*"/g)].map(([, label]) => `${name}{${label}}`),
    ]);
  };
}
