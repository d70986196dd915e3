import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { describe, test } from 'node:test';
import { freePort } from '#scripts/stack/index.js';
import { readConnectors } from '#src/cli/files/config-files.js';
import { createDatabase, eventually } from '../support/servers.js';
import { awaitRecords, describeTopic } from '../support/topics.js';
import {
  fileSource,
  newCluster,
  postgresSource,
  propertiesText,
  runPenstock,
  scratchFiles,
} from '../support/workers.js';
import { commandLine, jsonLines, scrape } from './support.js';

test('YAML keeps the spelling of values, takes several connectors, and never quotes a faulty line', async (t) => {
  const file = scratchFiles(t);
  const yaml = `name: a\nconfig: {port: 010, ratio: 1.0, on: no}\n---\nkind: KafkaConnector\nmetadata: {name: b}
spec: {class: X, tasksMax: 2, state: paused, config: {topic: t}}\n---\n`;
  assert.deepEqual(await readConnectors([file('two.yaml', yaml)]), [
    { name: 'a', config: { port: '010', ratio: '1.0', on: 'no' }, initialState: null },
    { name: 'b', config: { 'connector.class': 'X', 'tasks.max': '2', topic: 't' }, initialState: 'PAUSED' },
  ]);
  await assert.rejects(
    readConnectors([file('bad.yml', 'a: b\npassword: hunter2: x\n')]),
    ({ message }) => /line 2/.test(message) && !message.includes('hunter2'),
  );
  await assert.rejects(readConnectors([file('two.yaml'), file('a.json', '{}')]), /Two connectors are named a/);
});

test('credentials come from the environment, and each kind of trouble has its exit code', async (t) => {
  const seen = [];
  const server = createServer((request, response) => {
    seen.push(request.headers.authorization);
    response.writeHead(401).end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => server.close());
  const PENSTOCK_URL = `http://127.0.0.1:${server.address().port}`;
  assert.match(await commandLine(t, { PENSTOCK_URL, PENSTOCK_TOKEN: 'abc' })(1, 'list'), /PENSTOCK_USER/);
  await commandLine(t, { PENSTOCK_URL, PENSTOCK_USER: 'ann', PENSTOCK_PASSWORD: 'p:w' })(1, 'list');
  assert.deepEqual(seen, ['Bearer abc', `Basic ${btoa('ann:p:w')}`]);
  const penstock = commandLine(t, { PENSTOCK_URL });
  assert.match(await penstock(2, 'pause'), /Usage: penstock pause/);
  assert.match(await penstock(0, 'apply', '--help'), /--dry-run.*Exit codes/s);
  assert.match(await penstock(3, 'list', '--url', `http://127.0.0.1:${await freePort()}`), /Cannot reach a worker/);
});

describe('with a worker', { concurrency: 2 }, () => {
  test('a Postgres connector, from its preview to its deletion', async (t) => {
    const worker = await newCluster(t, { 'offset.flush.interval.ms': 100 }).startWorker();
    const penstock = commandLine(t, { PENSTOCK_URL: worker.url });
    const file = scratchFiles(t);
    const db = await createDatabase(t);
    await db.query(
      "CREATE TABLE t (id int PRIMARY KEY, note text); INSERT INTO t SELECT n, 'row ' || n FROM generate_series(1, 5) n",
    );
    const unwrap = { transforms: 'u', 'transforms.u.type': 'io.debezium.transforms.ExtractNewRecordState' };
    const config = postgresSource(db, unwrap);
    const path = file('shop.json', JSON.stringify(config));
    const topic = `${db.name}.public.t`;
    const slots = async () =>
      (await db.query('SELECT FROM pg_replication_slots WHERE slot_name = $1', [db.name])).rowCount;

    const [preview] = jsonLines(await penstock(0, 'apply', '--dry-run', '--json', path));
    assert.equal(await slots(), 0);
    assert.equal((await db.query('SELECT FROM pg_publication')).rowCount, 0);
    assert.equal((await describeTopic(topic)).partitions, null);
    assert.deepEqual(await worker.expect(200, 'GET', '/connectors'), []);

    assert.match(await penstock(0, 'apply', path), /^shop: created\nshop {2}RUNNING.*task 0 {2}RUNNING/s);
    assert.deepEqual(
      preview.records.map((record) => [record.topic, record.key.content, record.value.content]),
      (await awaitRecords(topic, 5)).slice(0, 3).map(({ key, value }) => [topic, key, value]),
    );

    await t.test('tail gives the latest records, and then each new one once', async (t) => {
      const following = runPenstock(t, ['tail', 'shop', '-f', '-n', '2', '--json'], { PENSTOCK_URL: worker.url });
      const ids = () => jsonLines(following.output.stdout).map(({ value }) => JSON.parse(value.content).id);
      await eventually(() => assert.deepEqual(ids(), [4, 5]));
      await db.query('INSERT INTO t VALUES (6), (7)');
      await eventually(() => assert.deepEqual(ids(), [4, 5, 6, 7]));
      await worker.expect(404, 'POST', '/penstock/connectors/shop/tail?topic=another');
      await worker.expect(400, 'POST', '/penstock/connectors/shop/tail', { cursor: { t: 'x' } });
    });

    await t.test('the metrics count the records, and the WAL that a stopped connector retains', async () => {
      const [labels, debezium] = [{ connector: 'shop' }, { name: db.name, plugin: 'postgres' }];
      const running = await eventually(async () => {
        const value = await scrape(worker);
        assert.equal(value('penstock_source_records_total', labels), 7);
        return value;
      });
      assert.equal(running('kafka_connect_connector_task_status', { ...labels, task: 0, status: 'running' }), 1);
      assert.equal(running('kafka_connect_worker_connector_failed_task_count', labels), 0);
      assert.equal(running('kafka_connect_worker_rebalance_rebalancing'), 0);
      assert.equal(running('penstock_snapshot_rows', { ...labels, table: 'public.t' }), 5);
      assert.equal(running('debezium_metrics_TotalNumberOfEventsSeen', { ...debezium, context: 'streaming' }), 2);
      assert.equal(running('debezium_metrics_SnapshotCompleted', debezium), 1);
      await eventually(async () => assert.equal((await scrape(worker))('penstock_source_lag_seconds', labels), 0));

      await penstock(0, 'stop', 'shop');
      // In pieces that fit a Kafka record, since the connector sends them once it resumes.
      await db.query("SELECT pg_logical_emit_message(true, 'filler', repeat('x', 100000)) FROM generate_series(1, 10)");
      // A scrape gives what the last check of the slot has found.
      await worker.expect(200, 'GET', '/penstock/health?thorough=true');
      const stopped = await scrape(worker);
      assert.equal(stopped('penstock_source_records_total', labels), undefined);
      for (const name of ['penstock_retained_wal_bytes', 'penstock_source_lag_bytes']) {
        assert.ok(stopped(name, { ...labels, slot: db.name }) > 1e6, name);
      }
    });

    await t.test('a slot is dropped only on request, and never from under another connector', async () => {
      const refusal = await worker.expect(400, 'POST', '/connectors', { name: 'twin', config });
      assert.match(refusal.message, /The connector shop uses the replication slot/);
      const elsewhere = { ...config, 'database.hostname': 'localhost' };
      await worker.expect(400, 'POST', '/connectors', { name: 'twin', config: elsewhere });
      for (const name of ['twin', 'triplet']) await worker.create(name, config, { initial_state: 'STOPPED' });
      assert.match(await penstock(0, 'delete', 'triplet'), /kept\n.*keep all new WAL.*pg_drop_replication_slot/);
      assert.match(
        await penstock(1, 'delete', 'twin', '--drop-slot'),
        /twin: deleted.*shop uses the replication slot/s,
      );
      assert.equal(await slots(), 1);
      await worker.expect(202, 'PUT', '/connectors/shop/resume');
      await worker.awaitStates('shop', 'RUNNING', 'RUNNING');
      assert.match(await penstock(0, 'delete', 'shop', '--drop-slot'), /: dropped/);
      assert.equal(await slots(), 0);
    });
  });

  test('file connectors are applied, watched, paused and rewound', async (t) => {
    const worker = await newCluster(t, { 'offset.flush.interval.ms': 100 }).startWorker();
    const penstock = commandLine(t, { PENSTOCK_URL: worker.url });
    const file = scratchFiles(t);
    const name = 'a/b "c"';
    const config = fileSource(file('lines.txt', 'one\n\x1b[2Jtwo\n'), { name });
    const path = file('lines.properties', propertiesText(config));

    const invalid = file('invalid.yaml', `connector.class: ${config['connector.class']}\n`);
    assert.match(await penstock(1, 'apply', path, invalid), /Nothing was changed.*invalid: .*topic/s);
    assert.deepEqual(await worker.expect(200, 'GET', '/connectors'), []);
    await penstock(0, 'apply', path);
    assert.match(await penstock(0, 'apply', path, '--wait', '0'), /: unchanged/);
    await awaitRecords(config.topic, 2);
    assert.match(await penstock(0, 'tail', name), /value {2}one\n.*value {2}\\u001b\[2Jtwo\n$/s);
    assert.match(
      await penstock(0, 'list'),
      /^NAME .*\na\/b "c" +source +RUNNING +1 RUNNING +FileStreamSourceConnector\n$/,
    );

    const watching = runPenstock(t, ['status', '--watch'], { PENSTOCK_URL: worker.url });
    assert.equal(jsonLines(await penstock(0, 'pause', name, '--json'))[0].status.tasks[0].state, 'PAUSED');
    await eventually(() => assert.match(watching.output.stdout, /task 0 {2}PAUSED .* paused, 2 records, 0\/s/));
    watching.signal('SIGINT');

    assert.match(await penstock(1, 'offsets', name, '--reset'), /STOPPED/);
    await penstock(0, 'stop', name);
    const stored = await penstock(0, 'offsets', name);
    await penstock(0, 'offsets', name, '--set', file('offsets.json', stored.replace('"position":12', '"position":4')));
    await penstock(0, 'resume', name);
    assert.deepEqual(
      (await awaitRecords(config.topic, 3)).map(({ value }) => value.slice(-3)),
      ['one', 'two', 'two'],
    );

    const failing = { transforms: 't', 'transforms.t.type': 'ExtractField$Value', 'transforms.t.field': 'none' };
    const broken = file('broken.json', JSON.stringify(fileSource(config.file, failing)));
    assert.match(
      await penstock(1, 'apply', broken),
      /task 0 {2}FAILED.*cannot be sent.*Restart 1 is due in (2[4-9](\.\d+)?|30) s/s,
    );
    await penstock(1, 'restart', 'broken', '--only-failed');
    await penstock(1, 'status');
    await penstock(0, 'status', name);
    assert.match(await penstock(1, 'status', 'absent'), /There is no connector absent/);
  });
});
