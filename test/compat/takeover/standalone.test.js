import assert from 'node:assert/strict';
import { test } from 'node:test';
import { debeziumPluginPath, freePort } from '#scripts/stack/index.js';
import { spawnJava } from '#scripts/stack/java.js';
import { createDatabase, eventually, kafkaBootstrap } from '../../support/servers.js';
import {
  postgresSource,
  propertiesText,
  restClient,
  runPenstock,
  SCHEMALESS_JSON,
  scratchFiles,
} from '../../support/workers.js';
import { Ledger } from './ledger.js';
import { insist, offsetsOf } from './site.js';

test("each kind of standalone worker carries on from the other's offsets file", async (t) => {
  const write = scratchFiles(t);
  const database = await createDatabase(t);
  const ledger = await Ledger.create(t, database);
  const properties = {
    'bootstrap.servers': kafkaBootstrap(),
    listeners: `http://127.0.0.1:${await freePort()}`,
    'offset.storage.file.filename': write('offsets'),
    'offset.flush.interval.ms': 200,
    'plugin.path': await debeziumPluginPath(),
    'plugin.discovery': 'service_load',
    ...SCHEMALESS_JSON,
  };
  const idle = { name: 'idle', config: postgresSource(database, { 'topic.prefix': 'idle' }), initial_state: 'STOPPED' };
  const files = [
    write('worker.properties', propertiesText(properties)),
    write('orders.properties', propertiesText({ name: 'orders', ...postgresSource(database) })),
    write('idle.json', JSON.stringify(idle)),
  ];
  const rest = restClient(properties.listeners);
  const idleOffsets = () => eventually(() => offsetsOf(rest, 'idle'), { intervalMs: 200 });
  const startJvm = async () => {
    const jvm = await spawnJava('org.apache.kafka.connect.cli.ConnectStandalone', files);
    t.after(async () => {
      await jvm.kill();
      if (t.passed === false) t.diagnostic(jvm.output().slice(-6000));
    });
    return jvm;
  };

  const jvm = await startJvm();
  await ledger.awaitSnapshot(database.name);
  await ledger.startWriting();
  await ledger.awaitFlow(database.name);
  // The JVM keeps a removed offset in its file, as a null.
  const offsets = [{ partition: { server: 'idle' }, offset: { lsn: 1234 } }];
  await insist(rest, 200, 'PATCH', '/connectors/idle/offsets', { offsets });
  await insist(rest, 200, 'DELETE', '/connectors/idle/offsets');
  await jvm.stop();

  const penstock = runPenstock(t, ['standalone', ...files]);
  await ledger.awaitFlow(database.name);
  assert.deepEqual(await idleOffsets(), []);
  await rest.expect(200, 'PATCH', '/connectors/idle/offsets', { offsets });
  penstock.signal('SIGTERM');
  assert.equal((await penstock.ended).code, 0);

  const jvmAgain = await startJvm();
  await ledger.awaitFlow(database.name);
  assert.deepEqual(await idleOffsets(), offsets);
  await ledger.stopWriting();
  await ledger.assertDelivered(database.name);
  await jvmAgain.stop();
});
