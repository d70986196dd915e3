import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { run } from '#scripts/stack/index.js';
import { eventually } from '../../support/servers.js';
import { readTopic } from '../../support/topics.js';
import { FILE_SOURCE, fileSource, newCluster, scratchFiles } from '../../support/workers.js';
import { pythonPackage, runDriver } from './installs.js';

/** `drive` takes a file source from creation to deletion. Through all its restarts, each line must be sent once. */
function clientTest(client, drive) {
  test(`${client} drives a connector's whole life`, async (t) => {
    const worker = await newCluster(t).startWorker();
    const config = fileSource(scratchFiles(t)('lines.txt', 'one\ntwo\n'));
    await drive(worker, config);
    assert.deepEqual(await worker.expect(200, 'GET', '/connectors'), []);
    assert.deepEqual(
      (await readTopic(config.topic)).map(({ value }) => value),
      ['one', 'two'],
    );
  });
}

const javaDriver = (file, coordinate) => (worker, config) =>
  runDriver(file, coordinate, [worker.url, ...Object.entries(config).map((pair) => pair.join('='))]);

clientTest("AKHQ's client", javaDriver('Akhq.java', 'org.sourcelab:kafka-connect-client:4.0.5'));

clientTest("Jikkou's client", javaDriver('Jikkou.java', 'io.streamthoughts:jikkou-provider-kafka-connect:0.34.0'));

clientTest('kc', async (worker, config) => {
  const bin = await pythonPackage('kafka-connect-py', '1.0.0');
  // kc prints a failure as plain text and exits with 0, so parsing its output is the check.
  const kc = async (...args) =>
    JSON.parse((await run(join(bin, 'kc'), ['--url', worker.url, ...args])).trim() || 'null');
  const library = async (call) => {
    const script = `import json, sys; from kafka_connect import KafkaConnect; print(json.dumps(KafkaConnect(sys.argv[1]).${call}))`;
    return JSON.parse(await run(join(bin, 'python'), ['-c', script, worker.url]));
  };
  const named = { ...config, name: 'lines' };

  assert.equal((await kc('info')).version, '4.4.0');
  assert.ok((await kc('list-plugins')).some((plugin) => plugin.class === FILE_SOURCE));
  // The command encodes the config twice, and the JVM refuses that too.
  assert.equal((await library(`validate_connector_config("${FILE_SOURCE}", ${JSON.stringify(named)})`)).error_count, 0);
  assert.deepEqual((await kc('create', '-d', JSON.stringify({ name: 'lines', config }))).config, named);
  await worker.awaitStates('lines', 'RUNNING', 'RUNNING');
  assert.deepEqual(await kc('list', '--state', 'RUNNING'), ['lines']);
  assert.equal((await kc('list', '--expand', 'status')).lines.status.connector.state, 'RUNNING');
  assert.equal((await kc('list-tasks', 'lines')).length, 1);
  assert.equal((await kc('task-status', 'lines', '0')).state, 'RUNNING');
  await eventually(async () =>
    assert.deepEqual(await kc('list-topics', 'lines'), { lines: { topics: [config.topic] } }),
  );

  await kc('pause', 'lines');
  await worker.awaitStates('lines', 'PAUSED', 'PAUSED');
  assert.equal((await kc('status', 'lines')).connector.state, 'PAUSED');
  await kc('resume', '--all');
  await worker.awaitStates('lines', 'RUNNING', 'RUNNING');
  await kc('restart-task', 'lines', '0');
  assert.equal((await library('restart_connector("lines", include_tasks=True)')).tasks[0].state, 'RESTARTING');
  assert.equal((await kc('restart', 'lines')).name, 'lines');
  await kc('update', 'lines', '-d', JSON.stringify({ ...config, 'batch.size': 10 }));
  assert.deepEqual(await kc('config', 'lines'), { ...named, 'batch.size': '10' });

  // The command has no verb for this.
  await library('stop_connector("lines")');
  await worker.awaitStates('lines', 'STOPPED');
  await kc('reset-topics', 'lines');
  assert.deepEqual(await kc('list-topics', 'lines'), { lines: { topics: [] } });
  await kc('delete', 'lines');
});
