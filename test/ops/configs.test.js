import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { test } from 'node:test';
import { readConnectorFiles } from '#src/cli/files/config-folders.js';
import { postgresDatabase } from '../jdbc-sink/support/databases.js';
import { CONFLUENT, configOf } from '../jdbc-sink/support/sink.js';
import { eventually, uniqueName } from '../support/servers.js';
import { awaitRecords } from '../support/topics.js';
import { fileSource, newCluster, postgresSource, propertiesText, scratchFiles } from '../support/workers.js';
import { awaitProblems, commandLine, jsonLines } from './support.js';

const MASK = '********';

test('a folder gives the connectors of its files and subfolders once, and fails on a broken one', async (t) => {
  const file = scratchFiles(t);
  for (const folder of ['team', '.git', 'empty']) mkdirSync(file(folder));
  file('a.JSON', '{"connector.class": "A"}');
  file('team/b.yml', 'connector.class: B');
  file('.git/c.json', '{');
  file('README.md', '# Connectors');
  file('worker.properties', 'bootstrap.servers=localhost:9092');
  file('kustomization.yaml', 'apiVersion: v1\nkind: Kustomization');
  symlinkSync(file(''), file('team/loop'));
  const { connectors, passedOver } = await readConnectorFiles([file(''), file('a.JSON')]);
  assert.deepEqual(
    connectors.map(({ name }) => name),
    ['a', 'b'],
  );
  assert.deepEqual(
    passedOver,
    ['README.md', 'kustomization.yaml', 'worker.properties'].map((name) => file(name)),
  );
  await assert.rejects(readConnectorFiles([file('empty')]), /There is no connector in/);
  for (const [name, content, message] of [
    ['team/a.properties', 'connector.class=A', /named a, in .*a\.JSON and .*a\.properties/],
    ['team/cut.json', '{"connector.class":', /cut\.json: The JSON is malformed/],
    ['team/blank.yaml', '', /blank\.yaml: it holds neither/],
  ]) {
    file(name, content);
    await assert.rejects(readConnectorFiles([file('')]), message);
    rmSync(file(name));
  }
});

test('configs in files, and their secrets', async (t) => {
  const outside = scratchFiles(t);
  const sha256 = (text) => createHash('sha256').update(text).digest('hex');
  const started = await newCluster(t, {
    'config.providers': 'file',
    'config.providers.file.class': 'org.apache.kafka.common.config.provider.FileConfigProvider',
    'config.providers.file.param.allowed.paths': outside(''),
    'penstock.rest.tokens.file': outside('tokens', `admin:${sha256('changes')}\nviewer:${sha256('looks')}\n`),
    'penstock.rest.readonly.names': 'viewer',
    'penstock.restart.delay.ms': 600_000,
    'offset.flush.interval.ms': 100,
  }).startWorker();
  const as = (token) => ({
    async expect(status, method, path, body) {
      const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
      const reply = await fetch(started.url + path, { method, headers, body: JSON.stringify(body) });
      const text = await reply.text();
      assert.equal(reply.status, status, `${method} ${path}: ${text}`);
      return text && JSON.parse(text);
    },
  });
  const [admin, viewer] = [as('changes'), as('looks')];
  const penstock = commandLine(t, { PENSTOCK_URL: started.url, PENSTOCK_TOKEN: 'changes' });
  const names = async () => (await admin.expect(200, 'GET', '/connectors')).sort();

  await t.test('a folder is compared, applied and pruned', async (t) => {
    const file = scratchFiles(t);
    const lines = outside('lines.txt', 'one\n');
    const config = fileSource(lines, { 'batch.size': '5', 'api.token': 'first-secret' });
    file('a.json', JSON.stringify(config));
    file('b.properties', propertiesText(fileSource(lines)));
    assert.match(await penstock(0, 'apply', file(''), '--wait', '0'), /^a: created\nb: created\n$/);
    assert.match(await penstock(0, 'diff', '--prune', file('')), /^a .*: unchanged\nb .*: unchanged\n$/);

    file('a.json', JSON.stringify({ ...config, 'batch.size': 7, 'api.token': 'second-secret' }));
    rmSync(file('b.properties'));
    const shown = await penstock(1, 'diff', '--prune', file(''));
    assert.deepEqual(shown.split('\n').slice(1), [
      `  - api.token = ${MASK}`,
      `  + api.token = ${MASK}  (another secret)`,
      '  - batch.size = 5',
      '  + batch.size = 7',
      'b: has no file, and would be deleted',
      '',
    ]);
    assert.match(
      await penstock(0, 'apply', '--dry-run', '--prune', file('')),
      /\+ batch.size = 7.*b: has no file, and would/s,
    );
    file('notes.json', '{"owner": "ops"}');
    assert.match(
      await penstock(1, 'apply', '--prune', file('')),
      /Nothing was changed.*notes\.json: connector.class is missing/s,
    );
    assert.deepEqual(await names(), ['a', 'b']);
    rmSync(file('notes.json'));
    assert.match(
      await penstock(0, 'apply', '--prune', file('')),
      /^b: has no file, and will be deleted\na: updated\n.*b: deleted\n$/s,
    );
    assert.deepEqual(await names(), ['a']);
    assert.equal((await admin.expect(200, 'GET', '/connectors/a/config'))['api.token'], 'second-secret');

    await admin.expect(201, 'POST', '/connectors', { name: 'größe', config, initial_state: 'STOPPED' });
    file('größe.json'.normalize('NFD'), JSON.stringify(config));
    assert.match(
      await penstock(1, 'apply', '--prune', file('')),
      /Nothing was changed.*accents are encoded another way/s,
    );
  });

  await t.test(
    'a config is edited and cloned without its secrets, and a read-only user cannot test a guess',
    async (t) => {
      const db = await postgresDatabase(t);
      const name = uniqueName('sink');
      const url = (password, more = '') => `${db.url()}?password=${password}${more}`;
      const secret = {
        'connection.password': 'hunter2',
        'connection.url': url('hunter3'),
        'x.with.salt.a1': 'a',
        'x.with.salt.b2': 'b',
      };
      const config = { name, 'connector.class': CONFLUENT, topics: name, ...configOf(db, CONFLUENT, secret) };
      const path = `/penstock/connectors/${name}`;
      const hidden = await admin.expect(201, 'PUT', `${path}/config?create=true`, config);
      await admin.expect(409, 'PUT', `${path}/config?create=true`, config);
      assert.deepEqual(await admin.expect(200, 'GET', `${path}/config`), hidden);
      assert.deepEqual(await viewer.expect(200, 'GET', `${path}/config`), { ...hidden, 'connection.url': MASK });
      assert.equal((await admin.expect(200, 'POST', `${path}/diff`, hidden)).action, 'unchanged');

      const edited = { ...hidden, 'connection.url': url(MASK, '&ApplicationName=copy') };
      const replies = [
        hidden,
        await admin.expect(200, 'POST', '/penstock/validate', edited),
        await admin.expect(200, 'POST', `${path}/diff`, edited),
      ];
      assert.doesNotMatch(JSON.stringify(replies), /hunter|salt\.[ab]/);
      assert.deepEqual(replies[2].changes, [{ key: 'connection.url', old: url(MASK), new: edited['connection.url'] }]);
      await admin.expect(200, 'PUT', `${path}/config`, edited);
      const stored = { ...config, 'connection.url': url('hunter3', '&ApplicationName=copy') };
      assert.deepEqual(await admin.expect(200, 'GET', `/connectors/${name}/config`), stored);

      const clone = { ...edited, name: 'clone' };
      const { message } = await admin.expect(400, 'PUT', '/penstock/connectors/clone/config', clone);
      assert.match(message, /in place of a secret, and none is stored/);
      await admin.expect(201, 'PUT', `/penstock/connectors/clone/config?secretsFrom=${name}`, clone);
      assert.deepEqual(await admin.expect(200, 'GET', '/connectors/clone/config'), { ...stored, name: 'clone' });

      const guess = (password) =>
        viewer.expect(200, 'POST', `${path}/diff`, { ...stored, 'connection.password': password });
      assert.deepEqual(await guess('wrong'), await guess('hunter2'));
      assert.ok((await guess('wrong')).uncompared.includes('connection.password'));
      await viewer.expect(200, 'GET', '/penstock/health');
      await viewer.expect(403, 'PUT', `${path}/config`, edited);
      await viewer.expect(403, 'POST', `${path}/rewind`, { to: 'latest' });
      for (const each of [name, 'clone']) await admin.expect(204, 'DELETE', `/connectors/${each}`);
    },
  );

  await t.test('a changed secret is taken up on apply, on a restart, and after a refused login', async (t) => {
    const db = await postgresDatabase(t);
    await db.rows('CREATE TABLE items (id int PRIMARY KEY); INSERT INTO items VALUES (1)');
    const rotate = async () => {
      const role = uniqueName('role');
      await db.rows(`CREATE ROLE ${role} SUPERUSER LOGIN`);
      outside('db.properties', `user=${role}`);
      return role;
    };
    const streaming = `FROM pg_stat_activity JOIN pg_replication_slots ON active_pid = pid WHERE slot_name = '${db.database}'`;
    const awaitLogin = (role) =>
      eventually(async () => assert.deepEqual(await db.rows(`SELECT usename ${streaming}`), [[role]]));
    const config = postgresSource(
      { name: db.database, config: db.config },
      { 'database.user': `\${file:${outside('db.properties')}:user}` },
    );
    const path = outside('shop.json', JSON.stringify(config));
    const first = await rotate();
    await admin.expect(201, 'PUT', '/connectors/shop/config', config);
    await awaitLogin(first);
    assert.deepEqual(await admin.expect(200, 'GET', '/penstock/connectors/shop/secrets'), { changed: false });

    const second = await rotate();
    assert.equal(jsonLines(await penstock(1, 'diff', '--json', path))[0].action, 'restarted');
    assert.match(await penstock(0, 'apply', '--wait', '0', path), /^shop: restarted, since a config provider/);
    await awaitLogin(second);

    const third = await rotate();
    await admin.expect(204, 'POST', '/connectors/shop/restart');
    await awaitLogin(third);

    await db.rows(`ALTER ROLE ${third} NOLOGIN; SELECT pg_terminate_backend(pid) ${streaming}`);
    await eventually(async () =>
      assert.equal((await admin.expect(200, 'GET', '/connectors/shop/status')).tasks[0].state, 'FAILED'),
    );
    await awaitLogin(await rotate());
    await db.rows('INSERT INTO items VALUES (2)');
    await awaitRecords(`${db.database}.public.items`, 2);
    await awaitProblems(admin, 'shop');
    await admin.expect(200, 'DELETE', '/penstock/connectors/shop');
  });
});
