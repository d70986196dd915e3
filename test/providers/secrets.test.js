import assert from 'node:assert/strict';
import { dirname } from 'node:path';
import { test } from 'node:test';
import { startPenstock } from '#scripts/stack/index.js';
import { createDatabase, kafkaBootstrap, uniqueName } from '../support/servers.js';
import { awaitRecords, readTopic } from '../support/topics.js';
import { newCluster, postgresSource, propertiesText, runPenstock, scratchFiles } from '../support/workers.js';

const PROVIDERS = {
  'config.providers': 'file,dir,env',
  'config.providers.file.class': 'org.apache.kafka.common.config.provider.FileConfigProvider',
  'config.providers.dir.class': 'org.apache.kafka.common.config.provider.DirectoryConfigProvider',
  'config.providers.env.class': 'org.apache.kafka.common.config.provider.EnvVarConfigProvider',
};

test('a resolved secret is used, and reaches neither the internal topics, REST nor the log', async (t) => {
  const write = scratchFiles(t);
  const database = await createDatabase(t);
  await database.query('CREATE TABLE items (id int PRIMARY KEY); INSERT INTO items VALUES (1)');
  const [prefix, wrong] = [uniqueName('shop'), uniqueName('wrong')];
  const password = database.connection.password || uniqueName('password');
  const secrets = write('db.properties', propertiesText({ name: database.name, wrong }));
  const cluster = newCluster(t, { ...PROVIDERS, 'offset.flush.interval.ms': 50 });
  const env = { BROKERS: kafkaBootstrap(), DB_PASSWORD: password, LOG_LEVEL: 'DEBUG' };
  const worker = await cluster.startWorker({ 'bootstrap.servers': '${env:BROKERS}' }, (properties) =>
    startPenstock(properties, { env }),
  );
  const config = postgresSource(database, {
    'topic.prefix': prefix,
    'snapshot.mode': 'initial_only',
    'slot.name': prefix,
    'database.user': `\${dir:${dirname(write('user', database.connection.user))}:user}`,
    'database.dbname': `\${file:${secrets}:name}`,
    'database.password': '${env:DB_PASSWORD}',
  });
  const replies = [];
  const expect = async (...call) => {
    replies.push(JSON.stringify((await worker.expect(...call)) ?? null));
    return replies.at(-1);
  };

  await expect(201, 'POST', '/connectors', { name: 'shop', config });
  await awaitRecords(`${prefix}.public.items`, 1);
  for (const path of ['?expand=info&expand=status', '/shop/config', '/shop/tasks', '/shop/offsets']) {
    await expect(200, 'GET', `/connectors${path}`);
  }
  await expect(200, 'GET', '/penstock/connectors/shop');

  // Both the parser's complaint and Postgres's quote the value.
  const placeholder = `\${file:${secrets}:wrong}`;
  for (const key of ['database.port', 'database.dbname']) {
    const bad = { ...config, name: 'shop', [key]: placeholder };
    assert.ok((await expect(400, 'PUT', '/connectors/shop/config', bad)).includes(placeholder));
    await expect(200, 'PUT', '/connector-plugins/PostgresConnector/config/validate', bad);
  }
  write('db.properties', propertiesText({ name: wrong }));
  await expect(204, 'POST', '/connectors/shop/tasks/0/restart');
  await worker.awaitStates('shop', 'RUNNING', 'FAILED');
  assert.ok((await expect(200, 'GET', '/connectors/shop/status')).includes(config['database.dbname']));
  await worker.stop();

  const topics = await Promise.all(
    ['configs', 'offsets', 'status'].map((name) => readTopic(`${cluster.group}-${name}`)),
  );
  const stored = topics.flat().map(({ key, value }) => `${key} ${value}`);
  assert.ok(stored.some((record) => record.startsWith('task-shop-0') && record.includes('${env:DB_PASSWORD}')));
  for (const text of [...stored, ...replies, ...worker.output().split('\n')]) {
    for (const secret of [password, wrong, database.name]) assert.ok(!text.includes(secret), text);
  }
});

test("a worker's own bad value is reported by its placeholder", async (t) => {
  const properties = await newCluster(t).properties({ ...PROVIDERS, 'producer.acks': '${env:SECRET}' });
  const file = scratchFiles(t)('worker.properties', propertiesText(properties));
  const { code, stdout, stderr } = await runPenstock(t, ['worker', file], { SECRET: 'swordfish' }).ended;
  assert.match(stderr, /Invalid value \$\{env:SECRET\} for configuration producer\.acks/);
  assert.doesNotMatch(stdout + stderr, /swordfish/);
  assert.equal(code, 1);
});
