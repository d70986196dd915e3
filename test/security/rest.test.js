import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { test } from 'node:test';
import { hashSync } from 'bcryptjs';
import { freePort } from '#scripts/stack/index.js';
import { eventually } from '../support/servers.js';
import { awaitRecords } from '../support/topics.js';
import { fileSource, newCluster, scratchFiles } from '../support/workers.js';
import { makeCertificates } from './certificates.js';
import { call, launch } from './workers.js';

const EXTENSION = 'org.apache.kafka.connect.rest.basic.auth.extension';
const { file, ca, client, intermediate, stranger } = makeCertificates();
const trusting = { ca: ca.certPem };
const tls = { ...trusting, key: client.keyPem, cert: client.certPem + intermediate.certPem };
const admin = { ...tls, auth: 'root:pass:wörd' };
const viewer = { ...tls, auth: 'viewer:looks' };
const bearer = (token) => ({ ...tls, headers: { authorization: `Bearer ${token}` } });
const sha256 = (text) => createHash('sha256').update(text).digest('hex');

const users = `# Users\nroot:${hashSync('pass:wörd', 4)}\nviewer:${hashSync('looks', 4).replace('$2b$', '$2y$')}\n`;
const SECURED = {
  'rest.advertised.host.name': 'localhost',
  'listeners.https.ssl.keystore.location': file('server.pem'),
  'listeners.https.ssl.truststore.location': file('ca.pem'),
  'listeners.https.ssl.client.auth': 'required',
  'penstock.rest.users.file': file('users', users),
  'penstock.rest.tokens.file': file('tokens', `deploy:${sha256('deploy-token')}\nscrape:${sha256('scrape-token')}\n`),
  'penstock.rest.readonly.names': 'viewer,scrape',
  'access.control.allow.origin': 'https://*.example.com',
  'access.control.allow.methods': 'GET,PUT',
};

test('two workers behind HTTPS, client certificates and logins', async (t) => {
  const cluster = newCluster(t, { ...SECURED, listeners: 'https://127.0.0.1:0' });
  const leader = await (await launch(t, await cluster.properties())).started();
  const url = await (await launch(t, await cluster.properties())).started();
  const status = async (...request) => (await call(url, ...request)).status;
  const secrets = {
    'database.password': 'hunter-one',
    'connection.url': 'jdbc:mysql://me:hunter-two@db/shop?password=hunter-three&user=me',
    'producer.override.sasl.jaas.config': 'Module required password="hunter-four";',
    'value.converter.basic.auth.user.info': 'me:hunter-five',
    'column.mask.hash.SHA-256.with.salt.hunter-six': 'public.t.c',
    'other.password': '${vault:shop:password}',
  };
  const lines = scratchFiles(t)('lines', 'a\n');

  await t.test('a trusted certificate is needed', async () => {
    assert.match(url, /^https:\/\/localhost:/);
    await assert.rejects(call(url, 'GET', '/health', trusting));
    await assert.rejects(call(url, 'GET', '/health', { ...trusting, key: stranger.keyPem, cert: stranger.certPem }));
    assert.equal(await status('GET', '/health', tls), 200);
  });

  await t.test('every other route needs a login', async () => {
    assert.equal(await status('GET', '/', admin), 200);
    const { paths } = (await call(url, 'GET', '/penstock/openapi.json', admin)).body;
    for (const [template, methods] of Object.entries({ ...paths, '/absent': { get: {} } })) {
      for (const method of /^\/(health|console)/.test(template) ? [] : Object.keys(methods)) {
        const path = template.replace(/\{\w+\}/g, '0');
        assert.equal(await status(method, path, tls), 401, `${method} ${path}`);
        if (method !== 'get' && !path.endsWith('/diff'))
          assert.equal(await status(method, path, viewer), 403, `${method} ${path}`);
      }
    }
    for (const auth of ['root:wrong', 'root:', 'nobody:pass:wörd', 'deploy:deploy-token', 'root']) {
      assert.equal(await status('GET', '/', { ...tls, auth }), 401, auth);
    }
    assert.equal(await status('GET', '/', bearer(sha256('deploy-token'))), 401);
    assert.match((await call(url, 'GET', '/', tls)).headers['www-authenticate'], /^Basic .*, Bearer /);
  });

  await t.test("a worker's own calls need its signature instead", async () => {
    const headers = { 'x-connect-authorization': 'AAAA', 'x-connect-request-signature-algorithm': 'HmacSHA256' };
    assert.equal((await call(leader, 'POST', '/connectors/a/tasks', { ...tls, headers, body: [] })).status, 403);
  });

  await t.test('requests are forwarded, and tasks run and report on both workers', async () => {
    for (const [name, login] of Object.entries({ a: admin, b: bearer('deploy-token') })) {
      const body = fileSource(lines, secrets);
      await eventually(async () =>
        assert.ok((await status('PUT', `/connectors/${name}/config`, { ...login, body })) < 300),
      );
      await awaitRecords(body.topic, 1);
    }
    await eventually(async () => {
      const reports = await Promise.all(
        ['a', 'b'].map((name) => call(url, 'GET', `/penstock/connectors/${name}`, viewer)),
      );
      assert.equal(new Set(reports.map(({ body }) => body.connector.worker_id)).size, 2);
      assert.equal(new Set(reports.map(({ body }) => body.tasks[0].worker_id)).size, 2);
      for (const { body, text } of reports) assert.ok(body.tasks[0].report, text);
    });
  });

  await t.test('any worker lists the whole group', async () => {
    const { body } = await call(url, 'GET', '/penstock/workers', viewer);
    const found = Object.fromEntries(body.map((worker) => [`https://${worker.worker_id}`, worker.leader]));
    assert.deepEqual(found, { [leader]: true, [url]: false });
  });

  await t.test('the read-only see secrets masked', async () => {
    for (const path of ['?expand=info', '/a', '/a/config', '/a/tasks', '/a/tasks-config']) {
      assert.equal((await call(url, 'GET', `/connectors${path}`, admin)).text.includes('hunter-one'), true);
      for (const login of [viewer, bearer('scrape-token')]) {
        const { text } = await call(url, 'GET', `/connectors${path}`, login);
        assert.doesNotMatch(text, /hunter/);
        for (const kept of [lines, '${vault:shop:password}', '@db/shop?password=********&user=me']) {
          assert.ok(text.includes(kept), text);
        }
      }
    }
  });

  await t.test('only the listed origins get CORS headers', async () => {
    const preflight = (origin) =>
      call(url, 'OPTIONS', '/connectors', { ...tls, headers: { origin, 'access-control-request-method': 'PUT' } });
    const { status: code, headers } = await preflight('https://ui.example.com');
    assert.deepEqual(
      [code, headers['access-control-allow-origin'], headers['access-control-allow-methods']],
      [204, 'https://ui.example.com', 'GET,PUT'],
    );
    assert.equal((await preflight('https://ui.example.com.test')).headers['access-control-allow-origin'], undefined);
    const form = { origin: 'https://other.test', 'sec-fetch-site': 'cross-site' };
    assert.equal(await status('POST', '/connectors/a/restart', { ...admin, headers: form }), 403);
  });
});

/** Creates a connector through a follower, which must forward the request to the leader. */
async function assertForwards(t, leader, follower, login) {
  const body = fileSource(scratchFiles(t)('lines', 'a\n'));
  const put = (query) => call(follower, 'PUT', `/connectors/forwarded/config${query}`, { ...login, body });
  assert.equal((await put('?forward=false')).status, 409);
  await eventually(async () => assert.ok((await put('')).status < 300));
  assert.deepEqual((await call(leader, 'GET', '/connectors', login)).body, ['forwarded']);
  await awaitRecords(body.topic, 1);
}

test('workers forward over HTTPS with no client certificate, and with a token alone', async (t) => {
  const cluster = newCluster(t, {
    listeners: 'https://127.0.0.1:0',
    'rest.advertised.host.name': 'localhost',
    'ssl.keystore.location': file('server.pem'),
    'ssl.truststore.location': file('ca.pem'),
    'penstock.rest.tokens.file': file('tokens'),
  });
  const leader = await (await launch(t, await cluster.properties())).started();
  const follower = await (await launch(t, await cluster.properties())).started();
  await assertForwards(t, leader, follower, { ...trusting, headers: bearer('deploy-token').headers });
});

test("Connect's basic-auth extension, and admin listeners with and without HTTPS", async (t) => {
  const scratch = scratchFiles(t);
  const module = `${EXTENSION}.PropertyFileLoginModule required\n file="${scratch('users', 'ann: plain text\n')}";`;
  const env = {
    KAFKA_OPTS: `-Xmx1g -Djava.security.auth.login.config=${scratch('jaas', `KafkaConnect {\n${module}\n};`)}`,
  };
  const cluster = newCluster(t, { 'rest.extension.classes': `${EXTENSION}.BasicAuthSecurityRestExtension` });
  const start = async (settings) => (await launch(t, await cluster.properties(settings), env)).started();
  const [adminUrl, securePort] = [`http://127.0.0.1:${await freePort()}`, await freePort()];
  const secureUrl = `https://localhost:${securePort}`;
  const url = await start({ 'admin.listeners': adminUrl });
  const follower = await start({
    'admin.listeners': `https://127.0.0.1:${securePort}`,
    'admin.listeners.https.ssl.keystore.location': file('server.pem'),
    'admin.listeners.https.ssl.truststore.location': file('ca.pem'),
    'admin.listeners.https.ssl.client.auth': 'required',
  });
  const ann = { auth: 'ann:plain text' };
  for (const [base, path, login, expected] of [
    [url, '/connectors', ann, 200],
    [url, '/connectors', { auth: 'ann:wrong' }, 401],
    [url, '/console', {}, 401],
    [url, '/admin/loggers', ann, 404],
    [adminUrl, '/admin/loggers', ann, 200],
    [adminUrl, '/admin/loggers', {}, 401],
    [adminUrl, '/connectors', ann, 404],
    [secureUrl, '/admin/loggers', { ...tls, ...ann }, 200],
    [secureUrl, '/admin/loggers', tls, 401],
  ]) {
    assert.equal((await call(base, 'GET', path, login)).status, expected, base + path);
  }
  await assert.rejects(call(secureUrl, 'GET', '/admin/loggers', { ...trusting, ...ann }));
  await assertForwards(t, url, follower, ann);

  const change = { ...tls, ...ann, body: { level: 'DEBUG' } };
  assert.equal((await call(secureUrl, 'PUT', '/admin/loggers/some.name?scope=cluster', change)).status, 204);
  await eventually(async () =>
    assert.equal((await call(adminUrl, 'GET', '/admin/loggers/some.name', ann)).body.level, 'DEBUG'),
  );
});

test('a worker that cannot honour its security settings does not start', async (t) => {
  for (const [settings, message] of [
    [
      { 'rest.extension.classes': `${EXTENSION}.BasicAuthSecurityRestExtension` },
      /java\.security\.auth\.login\.config/,
    ],
    [{ 'penstock.rest.users.file': file('plain', 'root:hunter\n') }, /Line 1 of .* must be name:bcrypt hash/],
    [
      { 'penstock.rest.users.file': file('users'), 'penstock.rest.readonly.names': 'veiwer' },
      /veiwer, which is no user/,
    ],
    [{ listeners: 'https://127.0.0.1:0', 'ssl.keystore.location': file('ca.pem') }, /must hold one private key/],
  ]) {
    const worker = await launch(t, await newCluster(t).properties(settings));
    assert.equal((await worker.ended).code, 1);
    assert.match(worker.log(), message);
    assert.doesNotMatch(worker.log(), /hunter/);
  }
});
