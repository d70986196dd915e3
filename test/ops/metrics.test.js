import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as delay } from 'node:timers/promises';
import { createDatabase, eventually } from '../support/servers.js';
import { startProxy } from '../support/tcp-proxy.js';
import { awaitRecords } from '../support/topics.js';
import { newCluster, postgresSource, runPenstock, SCHEMALESS_JSON, scratchFiles } from '../support/workers.js';
import { heldSnapshot, scrape } from './support.js';

const STATES = ['running', 'paused', 'failed', 'unassigned', 'destroyed'];
const under = (prefix, ...names) => names.map((name) => prefix + name);
const WORKER = ['connector_count', 'task_count', ...STATES.map((state) => `connector_${state}_task_count`)];
const CONNECTOR = ['status', 'connector_class', 'connector_type', 'connector_version'];
const CLIENTS = ['consumer', 'producer', 'admin_client'];

/** All that these dashboards query, apart from the JVM's and Kubernetes's own metrics. */
const DASHBOARDS = {
  "Strimzi's for the JMX exporter": [
    ...under('kafka_connect_worker_', ...WORKER, 'rebalance_rebalancing'),
    ...under('kafka_connect_coordinator_assigned_', 'connectors', 'tasks'),
    ...under('kafka_connect_connector_', ...CONNECTOR, 'task_status'),
    'kafka_connect_task_error_total_record_failures',
    ...CLIENTS.map((client) => `kafka_${client}_connection_count`),
    ...under('kafka_', 'consumer_incoming_byte_total', 'producer_outgoing_byte_total'),
  ],
  "Strimzi's for its Metrics Reporter": [
    ...under('kafka_connect_connect_worker_metrics_', ...WORKER),
    'kafka_connect_connect_worker_rebalance_metrics_rebalancing',
    ...under('kafka_connect_connect_coordinator_metrics_assigned_', 'connectors', 'tasks'),
    ...CONNECTOR.map((name) => `kafka_connect_connector_metrics_${name}_info`),
    ...under('kafka_connect_', 'connector_task_metrics_status_info', 'task_error_metrics_total_record_failures'),
    ...CLIENTS.map((client) => `kafka_${client}_${client}_metrics_connection_count`),
    ...under('kafka_producer_producer_', 'metrics_outgoing_byte', 'node_metrics_incoming_byte'),
    'process_cpu_seconds_total',
  ],
  "Debezium's": [
    ...under('debezium_metrics_', 'Connected', 'MilliSecondsSinceLastEvent', 'TotalNumberOfEventsSeen'),
    ...under('debezium_metrics_', 'NumberOfEventsSkipped', 'TotalTableCount', 'RemainingTableCount', 'RowsScanned'),
    ...under('debezium_metrics_Snapshot', 'Running', 'Completed', 'Aborted'),
    ...under('kafka_connect_metrics_', 'incoming_byte_rate', 'outgoing_byte_rate'),
  ],
};

test('metrics', async (t) => {
  const [worker, db] = await Promise.all([
    newCluster(t, { 'offset.flush.interval.ms': 100 }).startWorker(),
    createDatabase(t),
  ]);
  const topic = `${db.name}.public.held`;
  const status = async (name) => (await runPenstock(t, ['status', name], { PENSTOCK_URL: worker.url }).ended).stdout;

  await t.test('a snapshot is running, aborted and completed in turn', async (t) => {
    const { settings, release } = await heldSnapshot(db);
    t.after(release);
    const creation = { 'topic.creation.default.partitions': '1', 'topic.creation.default.replication.factor': '1' };
    const awaitSnapshot = (expected) =>
      eventually(async () => {
        const value = await scrape(worker);
        const names = ['SnapshotRunning', 'SnapshotAborted', 'SnapshotCompleted', 'RemainingTableCount'];
        assert.deepEqual(
          names.map((name) => value(`debezium_metrics_${name}`)),
          expected,
        );
      });
    await worker.create('shop', postgresSource(db, { ...settings, ...creation }));
    await awaitRecords(`${db.name}.public.done`, 4);
    await awaitSnapshot([1, 0, 0, 2]);
    assert.match(await status('shop'), /public\.done +█+░+ +80% +4 of about 5 rows\n +public\.held +░+ +0% +0 rows/);
    await worker.expect(204, 'POST', '/connectors/shop/tasks/0/restart');
    await awaitSnapshot([1, 1, 0, 2]);
    await release();
    await awaitSnapshot([0, 0, 1, 0]);
  });

  await t.test("a sink's lag shows in the metrics and in its status", async () => {
    const sink = { 'connector.class': 'FileStreamSink', topics: topic, file: scratchFiles(t)('copy') };
    const awaitLag = (records) =>
      eventually(async () => {
        const labels = { connector: 'copy', task: 0, topic, partition: 0 };
        assert.equal((await scrape(worker))('penstock_sink_lag_records', labels), records);
      });
    await awaitRecords(topic, 3);
    await worker.create('copy', { ...sink, ...SCHEMALESS_JSON, 'consumer.override.group.id': db.name });
    await awaitLag(0);
    await worker.expect(202, 'PUT', '/connectors/copy/pause');
    await worker.awaitStates('copy', 'PAUSED', 'PAUSED');
    await db.query('INSERT INTO held SELECT generate_series(4, 10)');
    await awaitLag(7);
    assert.match(await status('copy'), /lag 7 records/);
    await worker.expect(202, 'PUT', '/connectors/copy/resume');
    await awaitLag(0);
  });

  await t.test("the clients' byte counts cover the records that they carried", async () => {
    const bytes = (await awaitRecords(topic, 10)).reduce((sum, { value }) => sum + value.length, 0);
    const value = await scrape(worker);
    for (const [client, direction, clientId] of [
      ['producer', 'outgoing', 'connector-producer-shop-0'],
      ['consumer', 'incoming', 'connector-consumer-copy-0'],
    ]) {
      assert.ok(value(`kafka_${client}_${direction}_byte_total`, { clientId }) > bytes);
      assert.ok(value(`kafka_${client}_connection_count`, { clientId }) >= 1);
    }
    assert.ok(value('kafka_connect_metrics_incoming_byte_rate', { client: 'penstock' }) > 0);
  });

  await t.test('scrapes share one login to the database, and do not wait for it', async (t) => {
    const other = await createDatabase(t);
    await other.query('CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)');
    const link = await startProxy(t, `${other.connection.host}:${other.connection.port}`);
    const address = { 'database.hostname': '127.0.0.1', 'database.port': `${link.port}` };
    await worker.create('linked', postgresSource(other, address));
    await awaitRecords(`${other.name}.public.t`, 1);
    await worker.expect(204, 'PUT', '/connectors/linked/stop');
    await worker.awaitStates('linked', 'STOPPED');
    const labels = { connector: 'linked' };
    const retained = async () => (await scrape(worker))('penstock_retained_wal_bytes', labels);

    link.stall('replies');
    assert.equal((await scrape(worker))('penstock_source_check_failed', labels), 0);
    link.heal();
    await eventually(async () => assert.ok((await retained()) >= 0));
    const logins = link.connections;
    assert.ok(logins > 0);
    for (let round = 0; round < 5; round++) {
      await delay(100);
      assert.ok((await retained()) >= 0);
    }
    assert.equal(link.connections, logins);
  });

  await t.test('every name that the dashboards query is served', async () => {
    const served = new Set((await worker.call('GET', '/metrics')).text.match(/^\w+/gm));
    for (const [dashboard, names] of Object.entries(DASHBOARDS)) {
      assert.deepEqual(
        names.filter((name) => !served.has(name)),
        [],
        dashboard,
      );
    }
  });
});
