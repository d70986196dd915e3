import assert from 'node:assert/strict';
import { once } from 'node:events';
import { appendFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { test } from 'node:test';
import { freePort } from '#scripts/stack/index.js';
import { eventually } from '../support/servers.js';
import { awaitRecords, createTopic } from '../support/topics.js';
import {
  ANY_FILE,
  fileSource,
  newCluster,
  propertiesText,
  restClient,
  runPenstock,
  scratchFiles,
} from '../support/workers.js';

async function runWorker(t, overrides) {
  const properties = await newCluster(t).properties(overrides);
  return runPenstock(t, ['worker', scratchFiles(t)('worker.properties', propertiesText(properties))]);
}

async function assertRefused(t, overrides, message) {
  const { code, stderr } = await (await runWorker(t, overrides)).ended;
  assert.match(stderr, message);
  assert.doesNotMatch(stderr, /^\s+at /m);
  assert.equal(code, 1);
}

test('a wrong command line exits with 2 and the usage', async (t) => {
  for (const args of [['wroker'], ['worker']]) {
    const { code, stderr } = await runPenstock(t, args).ended;
    assert.match(stderr, /^penstock: (There is no command wroker|Name a properties file).*Usage:/s);
    assert.equal(code, 2);
  }
});

test('missing and wrong keys are all named at once, with the remedy', (t) =>
  assertRefused(
    t,
    { 'group.id': undefined, group_id: 'a', 'offset.flush.interval.ms': '10s', 'key.converter': undefined },
    /"key\.converter".*Add it.*\n.*10s for configuration offset\.flush\.interval\.ms.*\n.*"group\.id".*group_id: correct its spelling/,
  ));

test('a converter that Penstock lacks stops the start', (t) =>
  assertRefused(t, { 'value.converter': 'example.Converter' }, /value\.converter: Class example\.Converter could not/));

test('an unreachable broker is named, and the worker gives up', async (t) => {
  const broker = `127.0.0.1:${await freePort()}`;
  const overrides = { 'bootstrap.servers': broker, 'default.api.timeout.ms': 1500 };
  await assertRefused(t, overrides, /bootstrap\.servers.*Gave up after 1500 ms/);
});

test('a port in use is named', async (t) => {
  const taken = createServer().listen(0, '127.0.0.1');
  t.after(() => taken.close());
  await once(taken, 'listening');
  const listeners = `http://127.0.0.1:${taken.address().port}`;
  await assertRefused(t, { listeners }, new RegExp(`Cannot listen on ${listeners}: .*Stop whatever uses that port`));
});

test('an internal topic that Kafka would delete from stops the start', async (t) => {
  const topic = `${newCluster(t).group}-kept`;
  await createTopic(topic, { configs: { 'cleanup.policy': 'delete' } });
  await assertRefused(
    t,
    { 'offset.storage.topic': topic },
    /offset\.storage\.topic.*Set its cleanup\.policy to compact/,
  );
});

test('SIGTERM ends the wait for a broker', async (t) => {
  const broker = `127.0.0.1:${await freePort()}`;
  const worker = await runWorker(t, { 'bootstrap.servers': broker, 'default.api.timeout.ms': 3_600_000 });
  await eventually(() => assert.match(worker.output.stdout, new RegExp(`${broker}.*Trying for`)));
  worker.signal('SIGTERM');
  assert.equal((await worker.ended).code, 0);
});

test("a worker runs on either image's variables, and after SIGTERM the next one repeats nothing", async (t) => {
  const properties = await newCluster(t).properties({ ...ANY_FILE, 'offset.flush.interval.ms': 3_600_000 });
  const confluent = Object.fromEntries(
    Object.entries(properties).map(([key, value]) => [`CONNECT_${key.toUpperCase().replaceAll('.', '_')}`, `${value}`]),
  );
  const unprefixed = [
    'BOOTSTRAP_SERVERS',
    'GROUP_ID',
    ...['CONFIG', 'OFFSET', 'STATUS'].map((s) => `${s}_STORAGE_TOPIC`),
  ];
  const debezium = {
    ...Object.fromEntries(unprefixed.map((name) => [name, confluent[`CONNECT_${name}`]])),
    CONNECT_LISTENERS: properties.listeners,
    CONNECT_PENSTOCK_FILE_ALLOWED_PATHS: confluent.CONNECT_PENSTOCK_FILE_ALLOWED_PATHS,
    LOG_LEVEL: 'WARN',
  };
  const rest = restClient(properties.listeners);
  const source = fileSource(scratchFiles(t)('lines', 'one\ntwo\n'));

  const first = runPenstock(t, ['worker'], confluent);
  await eventually(() => rest.expect(200, 'GET', '/health'));
  await rest.create('lines', source);
  await awaitRecords(source.topic, 2);
  first.signal('SIGTERM');
  const { code, stdout, stderr } = await first.ended;
  assert.deepEqual([code, stderr], [0, '']);
  assert.match(stdout, /"Stopped"}\n$/);

  appendFileSync(source.file, 'three\n');
  const second = runPenstock(t, ['worker'], debezium);
  const values = (await awaitRecords(source.topic, 3)).map(({ value }) => value);
  assert.deepEqual(values, ['one', 'two', 'three']);
  second.signal('SIGINT');
  const ended = await second.ended;
  assert.equal(ended.code, 0);
  assert.doesNotMatch(ended.stdout, /"level":"info"/);
});

test('a leader that cannot write to the config topic says why', async (t) => {
  const { output } = await runWorker(t, { 'config.storage.max.message.bytes': 100 });
  await eventually(() => assert.match(output.stdout, /Cannot settle in the group.*MESSAGE_TOO_LARGE/));
});
