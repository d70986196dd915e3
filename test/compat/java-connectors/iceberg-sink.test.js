import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { runJava, startJvmWorker } from '#scripts/stack/index.js';
import { childrenOf } from '#scripts/stack/processes.js';
import { icebergSinkPluginPath } from '#scripts/stack/real-plugins.js';
import { eventually, kafkaBootstrap, uniqueName } from '../../support/servers.js';
import { createTopic, writeTopic } from '../../support/topics.js';
import { newCluster, STRING_CONVERTER, scratchFiles } from '../../support/workers.js';
import { PATIENCE, withJava } from './support.js';

const SCHEMA = {
  type: 'struct',
  fields: [
    { field: 'id', type: 'int64' },
    { field: 'note', type: 'string', optional: true },
    { field: 'price', type: 'bytes', name: 'org.apache.kafka.connect.data.Decimal', parameters: { scale: '2' } },
    { field: 'seen', type: 'int64', name: 'org.apache.kafka.connect.data.Timestamp' },
  ],
};
const rowOf = (id) => [
  `${id}`,
  JSON.stringify({
    schema: SCHEMA,
    payload: { id, note: id % 2 ? null : `é ${id}`, price: 'MDk=', seen: 1709168523456 + id },
  }),
];

/** How many rows the table's newest snapshot has. */
function rowCount(table) {
  const versions = readdirSync(join(table, 'metadata')).flatMap(
    (name) => /^v(\d+)\.metadata\.json$/.exec(name)?.[1] ?? [],
  );
  const { snapshots } = JSON.parse(
    readFileSync(join(table, 'metadata', `v${Math.max(...versions)}.metadata.json`), 'utf8'),
  );
  return Number(snapshots.at(-1).summary['total-records']);
}

test("Iceberg's sink writes the JVM worker's table, with each row once although its host is killed", async (t) => {
  const plugins = await icebergSinkPluginPath();
  const common = { 'plugin.path': plugins, 'plugin.discovery': 'hybrid_warn', 'offset.flush.interval.ms': 500 };
  const [penstock, jvm] = await Promise.all([
    newCluster(t, { ...common, 'penstock.restart.delay.ms': 200 }).startWorker({}, withJava),
    newCluster(t, common).startWorker({}, startJvmWorker),
  ]);
  const scratch = scratchFiles(t);
  const topic = uniqueName('events');
  await createTopic(topic, { partitions: 2 });
  let rows = 0;
  const send = (count) =>
    writeTopic(
      topic,
      Array.from({ length: count }, () => rowOf(++rows)),
    );
  const sinks = [penstock, jvm].map((worker) => ({ worker, name: uniqueName('iceberg') }));
  const tables = sinks.map(({ name }) => join(scratch(name), 'shop', 'events'));
  for (const { worker, name } of sinks) {
    await createTopic(`${name}-control`);
    await worker.create(name, {
      'connector.class': 'org.apache.iceberg.connect.IcebergSinkConnector',
      'tasks.max': '2',
      topics: topic,
      'key.converter': STRING_CONVERTER,
      'iceberg.catalog.type': 'hadoop',
      'iceberg.catalog.warehouse': scratch(name),
      'iceberg.tables': 'shop.events',
      'iceberg.tables.auto-create-enabled': 'true',
      'iceberg.control.topic': `${name}-control`,
      'iceberg.control.commit.interval-ms': '3000',
      'iceberg.control.commit.timeout-ms': '5000',
      'iceberg.kafka.bootstrap.servers': kafkaBootstrap(),
      'iceberg.kafka.session.timeout.ms': '6000',
    });
  }
  const awaitTables = async () => {
    for (const table of tables) await eventually(() => assert.equal(rowCount(table), rows), PATIENCE);
  };
  await send(200);
  await awaitTables();

  await send(200);
  for (const pid of childrenOf(penstock.pid)) process.kill(pid, 'SIGKILL');
  await send(200);
  await awaitTables();
  const { offsets } = await penstock.expect(200, 'GET', `/connectors/${sinks[0].name}/offsets`);
  assert.equal(
    offsets.reduce((sum, { offset }) => sum + offset.kafka_offset, 0),
    rows,
  );

  const reader = fileURLToPath(new URL('IcebergRows.java', import.meta.url));
  const lines = (await runJava(reader, tables, { classPath: [join(plugins, 'lib', '*')] })).split('\n');
  const [ours, theirs] = tables.map((table) =>
    lines.flatMap((line) => (line.startsWith(`${table}\t`) ? line.split('\t')[1] : [])).sort(),
  );
  assert.equal(new Set(ours).size, rows + 1);
  assert.ok(ours.includes('Record(2, é 2, 123.45, 2024-02-29T01:02:03.458Z)'), ours[0]);
  assert.deepEqual(ours, theirs);
});
