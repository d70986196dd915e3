import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { text } from 'node:stream/consumers';
import { after, before, test } from 'node:test';
import { setTimeout as delay } from 'node:timers/promises';
import { hashSync } from 'bcryptjs';
import { preloading, workerProperties } from '#scripts/stack/index.js';
import { Admin, GroupOffsets, TopicReader } from '#src/kafka/index.js';
import { needsKeys } from '#src/runtime/pipeline/broadcast.js';
import { ConnectorKafkaClients } from '#src/runtime/task/kafka-clients.js';
import { assertEachOnce, awaitProgress, counter, EXACTLY_ONCE } from '../cluster/support.js';
import { deadline, newClient, newProducer, numbers } from '../kafka/support.js';
import { eventually, recordingLog, uniqueName } from '../support/servers.js';
import { awaitRecords, createTopic, readTopic } from '../support/topics.js';
import { fileSource, restClient, STRING_CONVERTER, scratchFiles } from '../support/workers.js';
import { clusterIdOver, passwordLogin, SESSION_MS, startSecuredBroker, tokenLogin } from './broker.js';
import { KEY_PASSWORD, makeCertificates, makeJavaStores, STORE_PASSWORD } from './certificates.js';
import { call, launch, prefixed } from './workers.js';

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

const refuses = (config, message) => assert.rejects(clusterIdOver(config), { message, policy: 'manual' });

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
    const metadata = { apiKey: 3, apiVersion: 4, body: [Buffer.alloc(5)] };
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
  await assert.rejects(write(t, config, topic), /principal Write on the topic/);
  await broker.grant('WRITE', 'TOPIC', topic);
  await write(t, config, topic);

  const missing = { name: `${topic}-new`, partitions: 1, replicationFactor: 1, configs: {} };
  await assert.rejects(new Admin(client).createTopic(missing, deadline()), /principal Create on the topic/);
  await assert.rejects(new GroupOffsets(client, topic).read(deadline()), /principal Read on the group/);
  const reader = new TopicReader(client, { topic, isolation: 'read_committed', onRecords() {} });
  const reading = reader.start(deadline()).then(() => reader.readToEnd(deadline()));
  await assert.rejects(reading, /principal Read on the topic/).finally(() => reader.stop());
});

test('a broadcast gets a key until the worker may see that its topic is not compacted', async (t) => {
  const config = broker.over('SASL_PLAINTEXT', passwordLogin('PLAIN', 'limited'));
  const destination = new ConnectorKafkaClients({ config, settings: {} }, {}, 'limited', recordingLog());
  t.after(() => destination.close());
  const topic = uniqueName('hidden');
  await createTopic(topic, { bootstrap: broker.bootstrap });
  const getsKey = async () => needsKeys(await destination.topicConfig(topic, deadline()));
  assert.equal(await getsKey(), true);
  await broker.grant('WRITE', 'TOPIC', topic);
  assert.equal(await getsKey(), true);
  await broker.grant('DESCRIBE_CONFIGS', 'TOPIC', topic);
  assert.equal(await getsKey(), false);
});

test('where idempotence is not allowed, records keep their order without it, unless it was asked for', async (t) => {
  const config = broker.over('SASL_PLAINTEXT', passwordLogin('PLAIN', 'guest'), { 'batch.size': '2300' });
  const [topic, log] = [uniqueName('open'), recordingLog()];
  await createTopic(topic, { configs: { 'max.message.bytes': '1500' }, bootstrap: broker.bootstrap });
  const demanding = { ...config, 'enable.idempotence': 'true' };
  await assert.rejects(write(t, demanding, topic), /producer id.*IdempotentWrite on the cluster/);

  const { send, flush } = newProducer(t, config, { log });
  const rows = numbers(4).map((number) => number.padEnd(1000));
  // The batch of the next two is refused as too large, and a batch in flight behind it would overtake it.
  for (const group of [rows.slice(0, 1), rows.slice(1)]) {
    for (const row of group) send(topic, null, row);
    await flush();
  }
  assert.deepEqual(await valuesIn(topic, rows.length), rows);
  assert.match(
    log.messages('warn').join('\n'),
    /^[^\n]*IdempotentWrite on the cluster.*Going on without idempotence.*$/,
  );
});

test('each value of acks delivers, and those that can lose rows warn', async (t) => {
  for (const acks of ['0', '1', 'all']) {
    const [topic, log] = [uniqueName('acks'), recordingLog()];
    await createTopic(topic, { bootstrap: broker.bootstrap });
    const config = broker.over('SASL_SSL', passwordLogin('PLAIN', 'admin'), { acks, 'batch.size': '200' });
    const { send, flush } = newProducer(t, config, { log });
    for (const number of numbers(50)) send(topic, null, number);
    await flush();
    assert.deepEqual(await valuesIn(topic, 50), numbers(50));
    assert.equal(/can lose rows/.test(log.messages('warn').join()), acks !== 'all');
  }
});

async function securedWorker(t, group, security, more = {}, env = {}) {
  const clients = { ...security, ...prefixed('producer.', security), ...prefixed('consumer.', security) };
  return launch(t, await workerProperties({ bootstrap: '', group, ...clients, ...more }), env);
}

/** A group whose topics exist, and which `limited` may read and write. */
async function provisionGroup() {
  const group = uniqueName('least');
  for (const name of ['configs', 'offsets', 'status', 'lines']) {
    const configs = name === 'lines' ? {} : { 'cleanup.policy': 'compact' };
    await createTopic(`${group}-${name}`, { configs, bootstrap: broker.bootstrap });
  }
  for (const operation of ['READ', 'WRITE']) await broker.grant(operation, 'TOPIC', group);
  for (const name of [group, `connect-${group}`]) await broker.grant('READ', 'GROUP', name);
  return group;
}

test('a worker that may only read and write runs a source and a sink on topics made for it', async (t) => {
  const group = await provisionGroup();
  const security = broker.over('SASL_SSL', passwordLogin('PLAIN', 'limited'), store('truststore', 'trust.p12'));
  const worker = await securedWorker(t, group, security);
  const rest = restClient(await worker.started());
  const [scratch, topic] = [scratchFiles(t), `${group}-lines`];
  const creation = { 'topic.creation.default.partitions': '1', 'topic.creation.default.replication.factor': '1' };
  await rest.create('source', fileSource(scratch('in', 'a\nb\n'), { topic, ...creation }));
  const sink = { 'connector.class': 'FileStreamSink', topics: topic, 'value.converter': STRING_CONVERTER };
  await rest.create(group, { ...sink, file: scratch('out') });
  await eventually(() => assert.equal(readFileSync(scratch('out'), 'utf8'), 'a\nb\n'));

  await rest.create('uncreated', fileSource(scratch('in'), { topic: `${group}-new`, ...creation }));
  assert.match(
    (await rest.awaitStates('uncreated', 'RUNNING', 'FAILED')).tasks[0].trace,
    /principal Create on the topic/,
  );

  const wrong = prefixed('producer.override.', passwordLogin('PLAIN', 'limited', 'mistyped'));
  await rest.create('refused', fileSource(scratch('in'), { topic, ...wrong }));
  const { tasks } = await rest.awaitStates('refused', 'RUNNING', 'FAILED');
  assert.match(tasks[0].trace, /refused the PLAIN login/);
  assert.doesNotMatch(worker.log() + tasks[0].trace, /mistyped|sb:\/\/|store-secret/);
});

test('exactly-once runs under ACLs and a REST login, and a follower has the leader fence old tasks', async (t) => {
  const group = await provisionGroup();
  await broker.grant('WRITE', 'TRANSACTIONAL_ID', `connect-cluster-${group}`);
  const security = broker.over('SASL_PLAINTEXT', passwordLogin('PLAIN', 'limited'));
  const settings = {
    ...EXACTLY_ONCE,
    'heartbeat.interval.ms': 300,
    'penstock.rest.users.file': file('users', `root:${hashSync('secret', 4)}\n`),
  };
  const env = { NODE_OPTIONS: preloading(new URL('../cluster/counter-plugin.js', import.meta.url)).join(' ') };
  const start = async () => (await securedWorker(t, group, security, settings, env)).started();
  const [, follower] = [await start(), await start()];
  const ask = (method, path, body) =>
    call(follower, method, `/connectors/counts${path}`, { auth: 'root:secret', body });
  const config = counter({ topic: `${group}-lines`, 'tasks.max': '3', 'exactly.once.support': 'required' });
  const progress = () => awaitProgress(config, { tasks: 2, bootstrap: broker.bootstrap });
  const awaitTasks = (...states) =>
    eventually(async () => {
      const { tasks } = (await ask('GET', '/status')).body;
      assert.deepEqual(
        tasks.map(({ state }) => state),
        states,
        JSON.stringify(tasks),
      );
      assert.equal(new Set(tasks.map((task) => task.worker_id)).size, 2);
      return tasks;
    });

  await eventually(async () => assert.ok((await ask('PUT', '/config', config)).status < 300));
  const [{ trace }] = await awaitTasks('FAILED', 'FAILED', 'FAILED');
  assert.match(trace, new RegExp(`transactional id ${group}-counts-0.*Grant Write and Describe`));
  await broker.grant('WRITE', 'TRANSACTIONAL_ID', `${group}-counts-`);
  await ask('POST', '/restart?includeTasks=true');
  await progress();

  assert.equal((await ask('PATCH', '/config', { 'tasks.max': '2' })).status, 200);
  await eventually(async () => {
    const records = await readTopic(`${group}-configs`, broker.bootstrap);
    assert.equal(records.findLast(({ key }) => key === 'tasks-fencing-counts').value, '{"task-count":2}');
  });
  await awaitTasks('RUNNING', 'RUNNING');
  assertEachOnce(await progress());
});

test('a worker whose login is refused stops, and says so once', async (t) => {
  const security = broker.over('SASL_SSL', passwordLogin('SCRAM-SHA-256', 'admin', 'mistyped'));
  const worker = await securedWorker(t, uniqueName('refused'), security);
  assert.equal((await worker.ended).code, 1);
  assert.equal(worker.log().match(/refused the SCRAM-SHA-256 login/g).length, 1);
  assert.doesNotMatch(worker.log(), /mistyped/);
});
