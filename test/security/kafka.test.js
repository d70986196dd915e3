import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { text } from 'node:stream/consumers';
import { after, before, test } from 'node:test';
import { setTimeout as delay } from 'node:timers/promises';
import { workerProperties } from '#scripts/stack/index.js';
import { Admin, GroupOffsets, TopicReader } from '#src/kafka/index.js';
import { deadline, newClient, newProducer, numbers } from '../kafka/support.js';
import { eventually, uniqueName } from '../support/servers.js';
import { awaitRecords, createTopic } from '../support/topics.js';
import { fileSource, restClient, STRING_CONVERTER, scratchFiles } from '../support/workers.js';
import { clusterIdOver, passwordLogin, SESSION_MS, startSecuredBroker, tokenLogin } from './broker.js';
import { KEY_PASSWORD, makeCertificates, makeJavaStores, STORE_PASSWORD } from './certificates.js';
import { launch, prefixed } from './workers.js';

const certificates = makeCertificates();
const { file } = certificates;
let broker;

before(async () => {
  [broker] = await Promise.all([startSecuredBroker(certificates), makeJavaStores(certificates)]);
});
after(() => broker?.stop());

const store = (kind, name, password = STORE_PASSWORD) => ({
  [`ssl.${kind}.location`]: file(name),
  [`ssl.${kind}.password`]: password,
});
const valuesIn = async (topic, count) => (await awaitRecords(topic, count, broker.bootstrap)).map(({ value }) => value);

async function write(t, config, topic = uniqueName('secured')) {
  const { send, flush } = newProducer(t, config);
  send(topic, null, 'row');
  await flush();
  assert.deepEqual(await valuesIn(topic, 1), ['row']);
}

const refuses = (config, message) => assert.rejects(clusterIdOver(config), { message, retriable: false });

test('a client certificate comes from a JKS, PKCS12 or PEM store', async (t) => {
  const { client, intermediate, ca } = certificates;
  const encryption = { format: 'pem', type: 'pkcs8', cipher: 'aes-128-cbc', passphrase: KEY_PASSWORD };
  const oneLine = (pem) => pem.replace(/\s+/g, ' ');
  const inline = {
    'ssl.truststore.location': '',
    'ssl.truststore.certificates': oneLine(ca.certPem),
    'ssl.keystore.key': oneLine(client.privateKey.export(encryption)),
    'ssl.keystore.certificate.chain': oneLine(client.certPem + intermediate.certPem),
    'ssl.key.password': KEY_PASSWORD,
  };
  for (const stores of [
    [store('keystore', 'client.jks'), { 'ssl.key.password': KEY_PASSWORD }, store('truststore', 'trust.jks', '')],
    [store('keystore', 'client.p12'), store('truststore', 'trust.p12')],
    [
      store('keystore', 'client.pem'),
      { 'ssl.protocol': 'TLSv1.2', 'ssl.cipher.suites': 'TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384' },
    ],
    [inline],
  ]) {
    await write(t, broker.over('SSL', ...stores));
  }
});

test('a store that cannot be used says why', async () => {
  for (const [keys, message] of [
    [store('keystore', 'client.jks', 'wrong'), /client\.jks: the password is wrong.*ssl\.keystore/],
    [store('keystore', 'client.jks'), /the key's password is wrong.*ssl\.key\.password/],
    [store('keystore', 'client.p12', 'wrong'), /client\.p12: the password is wrong/],
    [store('keystore', 'trust.jks'), /must hold one private key/],
    [store('truststore', 'absent.jks'), /ENOENT.*Check ssl\.truststore\.location/],
  ]) {
    await refuses(broker.over('SSL', keys), message);
  }
});

test("the broker's certificate and host name are checked, and so is the client's", async () => {
  const own = store('keystore', 'client.pem');
  const byAddress = { 'bootstrap.servers': `127.0.0.1:${broker.ports.SSL}` };
  const anyHost = { 'ssl.endpoint.identification.algorithm': '' };
  await refuses(broker.over('SSL', own, byAddress), /ssl\.endpoint\.identification\.algorithm/);
  assert.ok(await clusterIdOver(broker.over('SSL', own, byAddress, anyHost)));
  await refuses(broker.over('SSL', own, anyHost, store('truststore', 'stranger.pem')), /ssl\.truststore\.location/);
  // The broker's alert races with its closing the connection.
  for (const keys of [{}, store('keystore', 'stranger.pem')]) {
    await assert.rejects(clusterIdOver(broker.over('SSL', keys)), /client certificate/);
  }
});

test('each mechanism logs in, and a refusal is final', async (t) => {
  for (const [protocol, mechanism] of [
    ['SASL_PLAINTEXT', 'PLAIN'],
    ['SASL_PLAINTEXT', 'SCRAM-SHA-256'],
    ['SASL_SSL', 'PLAIN'],
    ['SASL_SSL', 'SCRAM-SHA-512'],
  ]) {
    await write(t, broker.over(protocol, passwordLogin(mechanism, 'admin')));
    await refuses(
      broker.over(protocol, passwordLogin(mechanism, 'admin', 'wrong')),
      /refused the .* login.*sasl\.jaas\.config/,
    );
  }
  const claims = (scope) => tokenLogin(`unsecuredLoginStringClaim_sub=admin unsecuredLoginListClaim_scope=",${scope}"`);
  await write(t, broker.over('SASL_SSL', claims('kafka')));
  await refuses(broker.over('SASL_SSL', claims('other')), /refused the OAUTHBEARER login.*insufficient_scope/);
  await refuses(
    broker.over('SASL_PLAINTEXT', passwordLogin('SCRAM-SHA-512', 'admin')),
    /Set sasl\.mechanism to .*PLAIN/,
  );
});

test('a protocol that the listener does not speak is named as the cause', async () => {
  for (const [listener, protocol] of [
    ['SSL', 'PLAINTEXT'],
    ['PLAINTEXT', 'SSL'],
    ['SASL_PLAINTEXT', 'PLAINTEXT'],
    ['PLAINTEXT', 'SASL_PLAINTEXT'],
  ]) {
    const config = broker.over(listener, passwordLogin('PLAIN', 'admin'), { 'security.protocol': protocol });
    await assert.rejects(clusterIdOver(config), /security\.protocol/, `${protocol} to ${listener}`);
  }
});

/** An OAuth endpoint whose tokens last for `lifetimeS`. Returns the client's keys, and the tokens given so far. */
async function startTokenEndpoint(t, lifetimeS) {
  const issued = [];
  const { keyPem: key, certPem: cert } = certificates.server;
  const server = createServer({ key, cert }, async (request, response) => {
    const scope = new URLSearchParams(await text(request)).get('scope');
    if (request.headers.authorization !== `Basic ${btoa('app:right')}`) {
      return response.writeHead(401).end('{"error":"invalid_client"}');
    }
    const parts = [{ alg: 'none' }, { sub: 'admin', scope, exp: Date.now() / 1000 + lifetimeS }];
    issued.push(`${parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.')}.`);
    response.end(JSON.stringify({ access_token: issued.at(-1) }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close());
  const url = `https://localhost:${server.address().port}/token`;
  process.env.KAFKA_OPTS = `-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=${url},file://${file('token')}`;
  const keys = (secret) => ({
    ...tokenLogin(`clientId=app clientSecret=${secret} scope=kafka ssl.truststore.location="${file('ca.pem')}"`),
    'sasl.oauthbearer.token.endpoint.url': url,
  });
  return { keys, issued };
}

test('tokens come from an endpoint or a file', async (t) => {
  const { keys, issued } = await startTokenEndpoint(t, 600);
  await write(t, broker.over('SASL_SSL', keys('right')));
  assert.equal(issued.length, 1);
  await refuses(broker.over('SASL_SSL', keys('wrong')), /gave no token \(401 invalid_client\)/);
  const inFile = { 'sasl.oauthbearer.token.endpoint.url': `file://${file('token', `${issued[0]}\n`)}` };
  await write(t, broker.over('SASL_SSL', tokenLogin(''), inFile));
});

test('connections outlive their sessions and tokens, and keep the order of records', async (t) => {
  const { keys, issued } = await startTokenEndpoint(t, 4);
  const scram = broker.over('SASL_SSL', passwordLogin('SCRAM-SHA-512', 'admin'));
  const stream = async (config) => {
    const topic = uniqueName('renewed');
    await createTopic(topic, { bootstrap: broker.bootstrap });
    const { send, flush } = newProducer(t, config);
    let count = 0;
    for (const end = Date.now() + 2 * SESSION_MS; Date.now() < end; await delay(5)) send(topic, null, String(count++));
    await flush();
    assert.deepEqual(await valuesIn(topic, count), numbers(count));
  };
  // A link never connects again, so it answers only if its session was renewed.
  const idle = async (config) => {
    const client = newClient(t, config);
    const link = client.shared.to(client.settings['bootstrap.servers'][0]);
    const metadata = { apiKey: 3, apiVersion: 4, body: [Buffer.alloc(5)], expectsReply: true };
    await link.sendRaw(metadata);
    await delay(SESSION_MS);
    const answered = [];
    await Promise.all(numbers(5).map((number) => link.sendRaw(metadata).then(() => answered.push(number))));
    assert.deepEqual(answered, numbers(5));
  };
  await Promise.all([...[scram, broker.over('SASL_SSL', keys('right'))].map(stream), idle(scram)]);
  assert.ok(issued.length > 1);
});

test('a missing ACL is named, and Write alone is enough for a topic that exists', async (t) => {
  const config = broker.over('SASL_SSL', passwordLogin('PLAIN', 'limited'));
  const [topic, client] = [uniqueName('guarded'), newClient(t, config)];
  await createTopic(topic, { bootstrap: broker.bootstrap });
  await assert.rejects(write(t, config, topic), /principal Describe on the topic/);
  await broker.grant('DESCRIBE', 'TOPIC', topic);
  await assert.rejects(write(t, config, topic), /Grant Write on a topic, or set producer\.enable\.idempotence=false/);
  await assert.rejects(write(t, { ...config, 'enable.idempotence': 'false' }, topic), /principal Write on the topic/);
  await broker.grant('WRITE', 'TOPIC', topic);
  await write(t, config, topic);

  const missing = { name: `${topic}-new`, partitions: 1, replicationFactor: 1, configs: {} };
  await assert.rejects(new Admin(client).createTopic(missing, deadline()), /principal Create on the topic/);
  await assert.rejects(new GroupOffsets(client, topic).read(deadline()), /principal Read on the group/);
  const reader = new TopicReader(client, { topic, isolation: 'read_committed', onRecords() {} });
  const reading = reader.start(deadline()).then(() => reader.readToEnd(deadline()));
  await assert.rejects(reading, /principal Read on the topic/).finally(() => reader.stop());
});

async function securedWorker(t, group, security, more = {}) {
  const clients = { ...security, ...prefixed('producer.', security), ...prefixed('consumer.', security) };
  return launch(t, await workerProperties({ bootstrap: '', group, ...clients, ...more }));
}

test('a worker that may only read and write runs a source and a sink on topics made for it', async (t) => {
  const group = uniqueName('least');
  for (const name of ['configs', 'offsets', 'status', 'lines']) {
    const configs = name === 'lines' ? {} : { 'cleanup.policy': 'compact' };
    await createTopic(`${group}-${name}`, { configs, bootstrap: broker.bootstrap });
  }
  for (const operation of ['READ', 'WRITE']) await broker.grant(operation, 'TOPIC', group);
  for (const name of [group, `connect-${group}`]) await broker.grant('READ', 'GROUP', name);
  const security = broker.over('SASL_SSL', passwordLogin('PLAIN', 'limited'), store('truststore', 'trust.p12'));
  const worker = await securedWorker(t, group, security, { 'producer.enable.idempotence': false });
  const rest = restClient(await worker.started());
  const [scratch, topic] = [scratchFiles(t), `${group}-lines`];
  await rest.create('source', fileSource(scratch('in', 'a\nb\n'), { topic }));
  const sink = { 'connector.class': 'FileStreamSink', topics: topic, 'value.converter': STRING_CONVERTER };
  await rest.create(group, { ...sink, file: scratch('out') });
  await eventually(() => assert.equal(readFileSync(scratch('out'), 'utf8'), 'a\nb\n'));

  const wrong = prefixed('producer.override.', passwordLogin('PLAIN', 'limited', 'mistyped'));
  await rest.create('refused', fileSource(scratch('in'), { topic, ...wrong }));
  const { tasks } = await rest.awaitStates('refused', 'RUNNING', 'FAILED');
  assert.match(tasks[0].trace, /refused the PLAIN login/);
  assert.doesNotMatch(worker.log() + tasks[0].trace, /mistyped|sb:\/\/|store-secret/);
});

test('a worker whose login is refused stops, and says so once', async (t) => {
  const security = broker.over('SASL_SSL', passwordLogin('SCRAM-SHA-256', 'admin', 'mistyped'));
  const worker = await securedWorker(t, uniqueName('refused'), security);
  assert.equal((await worker.ended).code, 1);
  assert.equal(worker.log().match(/refused the SCRAM-SHA-256 login/g).length, 1);
  assert.doesNotMatch(worker.log(), /mistyped/);
});
