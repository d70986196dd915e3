import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Settings, setting } from 'penstock/api';
import { Secrets } from '#src/config/plugins/placeholders.js';
import { requireVersion } from '#src/config/plugins/versions.js';
import { topicCreationRules } from '#src/config/settings/topic-creation.js';
import { Logging } from '#src/support/logging.js';

test('settings are trimmed and typed as Kafka does it', () => {
  const settings = new Settings({
    port: setting.int({ doc: '', default: 1 }),
    on: setting.boolean({ doc: '' }),
    items: setting.list({ doc: '', aliases: ['old.items'] }),
    mode: setting.choice(['a', 'b'], { doc: '', default: null }),
    unset: setting.string({ doc: '', default: null }),
  });
  const config = { port: ' +5432 ', on: 'TRUE', 'old.items': 'a , b', mode: 'B', unknown: 'x' };
  assert.deepEqual(settings.read(config), { port: 5432, on: true, items: ['a', 'b'], mode: 'b', unset: null });
  assert.deepEqual(
    settings.check({ port: '2147483648', items: 'a', 'old.items': 'b' }, 'p.').map(({ message }) => message),
    [
      'Invalid value 2147483648 for configuration p.port: Not a number of type INT',
      'Missing required configuration "p.on" which has no default value.',
      'p.items and p.old.items are one setting, but differ. Keep one of them.',
    ],
  );
});

test('an unsupported setting is refused by name, and a password is never shown', () => {
  const settings = new Settings({
    feature: setting.unsupported({ doc: '', harmless: ['off'] }),
    secret: setting.password({ doc: '', default: null }).map(() => assert.fail('too short')),
  });
  assert.deepEqual(settings.check({ feature: 'OFF' }), []);
  const [feature, secret] = settings.check({ feature: 'on', secret: 'hunter2' });
  assert.match(feature.message, /configuration feature: Penstock does not implement.*set it to off/);
  assert.equal(secret.message, 'Invalid value [hidden] for configuration secret: too short');
});

test('placeholders resolve once, and their values can be taken out again', async () => {
  const values = { '/p:password': 's3cr.t$1', ':user': '${vault:/p:password}' };
  const secrets = new Secrets(new Map([['vault', async (path, key) => values[`${path}:${key}`]]]));
  const raw = { a: 'x${vault:/p:password}y', b: '${vault:user}', c: '${other:k} ${vault:none} ${topic}' };
  const resolved = await secrets.resolve(raw);
  assert.deepEqual(resolved, { a: 'xs3cr.t$1y', b: '${vault:/p:password}', c: raw.c });
  assert.equal(secrets.redact('bad login s3cr.t$1'), 'bad login ${vault:/p:password}');
  assert.deepEqual(secrets.unresolve({ ...resolved, copy: 's3cr.t$1' }, raw), { ...raw, copy: '${vault:/p:password}' });
});

test('a secret that a connector adds to a plain setting is stored as its placeholder', async () => {
  const secrets = new Secrets(new Map([['vault', async () => 'orders']]));
  const raw = { password: '${vault:password}', url: 'db://host', topic: 'orders' };
  const derived = { ...(await secrets.resolve(raw)), url: 'db://host?password=orders' };
  assert.deepEqual(secrets.unresolve(derived, raw), { ...raw, url: 'db://host?password=${vault:password}' });
});

test('a secret as long as a bundle of certificates is hidden, and so are the others', async () => {
  const values = { bundle: 'MIIF+azCC\n'.repeat(20_000).trim(), password: 'hunter2', longer: 'hunter22' };
  const secrets = new Secrets(new Map([['vault', async (_path, key) => values[key]]]));
  await secrets.resolve({ a: '${vault:bundle}', b: '${vault:password}', c: '${vault:longer}' });
  assert.equal(
    secrets.redact(`hunter2hunter22, ${values.bundle}: hunter2.`),
    '${vault:password}${vault:longer}, ${vault:bundle}: ${vault:password}.',
  );
});

test('the first matching topic group decides, and inherits only the counts', () => {
  const shapeOf = topicCreationRules({
    'topic.creation.groups': 'logs',
    'topic.creation.default.partitions': '3',
    'topic.creation.default.replication.factor': '-1',
    'topic.creation.default.retention.ms': '5',
    'topic.creation.logs.include': 'log.*',
    'topic.creation.logs.exclude': 'login',
    'topic.creation.logs.partitions': '7',
    'topic.creation.logs.cleanup.policy': 'compact',
  });
  const fallback = { partitions: 3, replicationFactor: -1, configs: { 'retention.ms': '5' } };
  assert.deepEqual(shapeOf('logs'), { partitions: 7, replicationFactor: -1, configs: { 'cleanup.policy': 'compact' } });
  assert.deepEqual([shapeOf('login'), shapeOf('catalog')], [fallback, fallback]);
  assert.equal(topicCreationRules({ 'topic.creation.groups': '' }), null);
});

test('plugin versions match exactly or by Maven range', () => {
  const plugin = { className: 'C', version: '3.7.1.Final' };
  for (const wanted of ['', '3.7.1.Final', '3.7.1', '[3,4)', '[3.7.1]', '(,3.10]', '[1,2),[3.7,)'])
    requireVersion(plugin, wanted);
  for (const wanted of ['3', '3.7.1.Beta1', '(3.7.1,4)', '[3,3.7.1)', '[', 'x']) {
    assert.throws(() => requireVersion(plugin, wanted), /not found that matches the version range/, wanted);
  }
});

test('a logger takes the level of its namespace, also when it is made later', () => {
  const lines = [];
  const logging = new Logging((level, name) => lines.push(`${level} ${name}`));
  const early = logging.logger('io.debezium.Early');
  assert.deepEqual(logging.setLevel('io.debezium', 'DEBUG'), ['io.debezium', 'io.debezium.Early']);
  for (const logger of [early, logging.logger('io.debezium.x.Late'), logging.logger('other')]) logger.debug('');
  logging.setLevel('ROOT', 'OFF');
  early.error('');
  assert.deepEqual(lines, ['debug io.debezium.Early', 'debug io.debezium.x.Late']);
});
