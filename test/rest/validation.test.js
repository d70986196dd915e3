import assert from 'node:assert/strict';
import { test } from 'node:test';
import { overridePolicyProblems } from '#src/config/effective/environment.js';
import { workerSettings } from '#src/config/settings/worker-settings.js';
import { catalog } from '#src/worker/catalog.js';
import { createDatabase } from '../support/servers.js';
import { awaitRecords, readTopic } from '../support/topics.js';
import { fileSource, newCluster, postgresSource, scratchFiles } from '../support/workers.js';

const TRANSFORMS = 'org.apache.kafka.connect.transforms';

/** `{ route: { type: 'RegexRouter' } }` as the keys of a list of transforms or predicates. */
function stages(list, named) {
  const keys = Object.entries(named).flatMap(([name, { type, ...settings }]) => [
    [`${list}.${name}.type`, `${TRANSFORMS}.${list === 'predicates' ? 'predicates.' : ''}${type}`],
    ...Object.entries(settings).map(([key, value]) => [`${list}.${name}.${key}`, value]),
  ]);
  return { [list]: Object.keys(named).join(', '), ...Object.fromEntries(keys) };
}

test('each override policy allows its own keys', () => {
  const connector = { 'producer.override.acks': '1', 'admin.override.sasl.mechanism': 'PLAIN', 'producer.acks': '1' };
  const refusedBy = (policy) => {
    const settings = workerSettings.read({
      'bootstrap.servers': 'kafka:9092',
      'key.converter': 'JsonConverter',
      'value.converter': 'JsonConverter',
      'connector.client.config.override.policy': policy,
      'connector.client.config.override.allowlist': 'acks',
    });
    return overridePolicyProblems({ settings }, connector).map(({ key }) => key);
  };
  assert.deepEqual(refusedBy('All'), []);
  assert.deepEqual(refusedBy('None'), ['producer.override.acks', 'admin.override.sasl.mechanism']);
  assert.deepEqual(refusedBy('Allowlist'), ['admin.override.sasl.mechanism']);
  const principal = 'org.apache.kafka.connect.connector.policy.PrincipalConnectorClientConfigOverridePolicy';
  assert.deepEqual(refusedBy(principal), ['producer.override.acks']);
});

test('validation on a worker', async (t) => {
  const file = scratchFiles(t);
  const worker = await newCluster(t).startWorker({
    'connector.client.config.override.policy': 'Allowlist',
    'connector.client.config.override.allowlist': 'acks, max.request.size',
    'config.providers': 'file',
    'config.providers.file.class': 'org.apache.kafka.common.config.provider.FileConfigProvider',
  });
  const source = (overrides) => fileSource(file('lines.txt', `${'x'.repeat(500)}\n`), { name: 'lines', ...overrides });
  const validate = (config) =>
    worker.expect(200, 'PUT', `/connector-plugins/${config['connector.class']}/config/validate`, config);

  await t.test('a chain runs in order, and each predicate sees the record as it is by then', async (t) => {
    const database = await createDatabase(t);
    await database.query(`
      CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1);
      CREATE TABLE notes (id int PRIMARY KEY); INSERT INTO notes VALUES (7)`);
    const config = postgresSource(database, {
      ...stages('transforms', {
        drop: { type: 'Filter', predicate: 'tombstone' },
        route: { type: 'RegexRouter', regex: '(.*)\\.public\\.(.*)', replacement: '$1-$2' },
        cast: { type: 'Cast$Key', spec: 'id:string', predicate: 'orders' },
        id: { type: 'ExtractField$Key', field: 'id', predicate: 'orders', negate: true },
      }),
      ...stages('predicates', {
        tombstone: { type: 'RecordIsTombstone' },
        orders: { type: 'TopicNameMatches', pattern: '.*-orders' },
      }),
    });
    await worker.create('chain', config);
    await awaitRecords(`${database.name}-orders`, 1);
    await database.query('DELETE FROM orders; INSERT INTO orders VALUES (2)');
    const summary = (records) => records.map(({ key, value }) => `${key} ${JSON.parse(value)?.op}`);
    const orders = await awaitRecords(`${database.name}-orders`, 3);
    assert.deepEqual(summary(orders), ['{"id":"1"} r', '{"id":"1"} d', '{"id":"2"} c']);
    assert.deepEqual(summary(await awaitRecords(`${database.name}-notes`, 1)), ['7 r']);
    await worker.expect(204, 'DELETE', '/connectors/chain');
  });

  const transform = (settings) => stages('transforms', { t: settings });
  for (const [key, pattern, overrides] of [
    ['transforms.t.type', /Missing required/, { transforms: 't' }],
    ['transforms', /Duplicate alias/, { ...transform({ type: 'Filter' }), transforms: 't, t' }],
    [
      'transforms.t.type',
      /could not be found.*its jars must be in a folder under plugin/,
      transform({ type: 'Nothing' }),
    ],
    ['transforms.t.type', /Did you mean .*Cast\$Key/, transform({ type: 'Cast' })],
    ['transforms.t.type', /could not be found/, transform({ type: 'predicates.RecordIsTombstone' })],
    ['transforms.t.regex', /Invalid value \(/, transform({ type: 'RegexRouter', regex: '(', replacement: '' })],
    ['transforms.t.predicate', /listed in predicates/, transform({ type: 'Filter', predicate: 'nobody' })],
    ['transforms.t.type', /no config 'transforms.t.predicate'/, transform({ type: 'Filter', negate: false })],
    ['transforms.t.plugin.version', /1\.0/, transform({ type: 'Filter', 'plugin.version': '1.0' })],
    ['predicates.p.pattern', /Missing required/, stages('predicates', { p: { type: 'TopicNameMatches' } })],
    ['producer.override.linger.ms', /'Allowlist' policy does not allow/, { 'producer.override.linger.ms': 5 }],
    ['producer.override.acks', /must be one of/, { 'producer.override.acks': 2 }],
    ['topic.creation.default.replication.factor', /Missing required/, { 'topic.creation.default.partitions': 1 }],
  ]) {
    await t.test(`${key} is refused with ${pattern}`, async () => {
      const { configs, error_count: count } = await validate(source(overrides));
      const [{ name, errors }] = configs.map(({ value }) => value).filter((value) => value.errors.length > 0);
      assert.deepEqual([count, name], [1, key]);
      assert.match(errors[0], pattern);
      const { message } = await worker.expect(400, 'PUT', '/connectors/lines/config', source(overrides));
      assert.ok(message.includes(`1 error(s):\n${errors[0]}\n`), message);
      await worker.expect(404, 'GET', '/connectors/lines');
    });
  }

  await t.test('an allowed override reaches the producer', async () => {
    const config = source({ 'producer.override.max.request.size': 200 });
    await worker.create('lines', config);
    const { tasks } = await worker.awaitStates('lines', 'RUNNING', 'FAILED');
    assert.match(tasks[0].trace, /max\.request\.size/);
    assert.deepEqual(await readTopic(config.topic), []);
  });

  await t.test('what a placeholder stands for is checked, and never shown', async () => {
    const secrets = file('secrets.properties', 'size=hunter2\nclass=JsonConverter\n');
    const [size, converter] = ['size', 'class'].map((key) => `\${file:${secrets}:${key}}`);
    const reply = await validate(source({ 'batch.size': size, 'key.converter': converter }));
    const shown = (key) => reply.configs.find(({ value }) => value.name === key).value;
    assert.deepEqual([shown('batch.size').value, shown('key.converter').value], [size, converter]);
    assert.match(shown('batch.size').errors[0], /Not a number/);
    assert.doesNotMatch(JSON.stringify(reply), /hunter2/);
  });

  await t.test("a class alone gives a form with all of that connector's settings", async () => {
    for (const plugin of catalog.all.filter(({ kind }) => kind === 'source' || kind === 'sink')) {
      const { configs } = await validate({ 'connector.class': plugin.className });
      const listed = new Set(configs.map(({ definition }) => definition.name));
      const declared = Object.keys((await plugin.load()).settings.declarations);
      assert.deepEqual(
        declared.filter((key) => !listed.has(key)),
        [],
      );
    }
  });
});
