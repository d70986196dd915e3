import assert from 'node:assert/strict';
import { pbkdf2Sync, randomBytes } from 'node:crypto';
import kafkajs from 'kafkajs';
import { freePort, startKafka } from '#scripts/stack/index.js';
import { Admin, KafkaClient } from '#src/kafka/index.js';
import { eventually, silentLog } from '../support/servers.js';

const { Kafka, logLevel, AclOperationTypes, AclPermissionTypes, AclResourceTypes, ResourcePatternTypes } = kafkajs;
const MODULES = 'org.apache.kafka.common.security';
const ALTER_USER_SCRAM_CREDENTIALS = 51;
const ITERATIONS = 4096;

export const PASSWORD = 'Endpoint=sb://h/;Key="$€,\\';
/** Sessions of SCRAM-SHA-512 and OAUTHBEARER on the SASL_SSL listener end after this long. */
export const SESSION_MS = 3000;

export function passwordLogin(mechanism, username, password = PASSWORD) {
  const module = mechanism === 'PLAIN' ? 'plain.PlainLoginModule' : 'scram.ScramLoginModule';
  return {
    'sasl.mechanism': mechanism,
    'sasl.jaas.config': `${MODULES}.${module} required username="${username}" password=${JSON.stringify(password)};`,
  };
}

export const tokenLogin = (options) => ({
  'sasl.mechanism': 'OAUTHBEARER',
  'sasl.jaas.config': `${MODULES}.oauthbearer.OAuthBearerLoginModule required ${options};`,
});

/** Kafka's own tool takes seconds to start. */
async function addScramUser(bootstrap, bits) {
  const compact = (bytes) => Buffer.concat([Buffer.from([bytes.length + 1]), bytes]);
  const salt = randomBytes(16);
  const salted = pbkdf2Sync(PASSWORD, salt, ITERATIONS, bits / 8, `sha${bits}`);
  const mechanismAndIterations = Buffer.from([bits / 256, 0, 0, ITERATIONS >> 8, 0]);
  const user = [compact(Buffer.from('admin')), mechanismAndIterations, compact(salt), compact(salted)];
  const body = [Buffer.from([0, 1, 2]), ...user, Buffer.from([0, 0])];
  const client = new KafkaClient({ 'bootstrap.servers': bootstrap }, silentLog);
  const link = client.shared.to(client.settings['bootstrap.servers'][0]);
  await link.sendRaw({ apiKey: ALTER_USER_SCRAM_CREDENTIALS, apiVersion: 0, body });
  await client.close();
}

/**
 * One broker with a listener for each protocol. `admin` and the client's certificate may do anything, and `limited`
 * what it is granted. Topics that begin with "o" have no ACL and are open to all, so `guest` may write to them, yet is
 * given no producer id.
 */
export async function startSecuredBroker({ file }) {
  const protocols = ['PLAINTEXT', 'SSL', 'SASL_PLAINTEXT', 'SASL_SSL'];
  const ports = {};
  for (const name of [...protocols, 'CONTROLLER']) ports[name] = await freePort();
  const users = ['admin', 'limited', 'guest'].map((name) => `user_${name}=${JSON.stringify(PASSWORD)}`).join(' ');
  const logins = ['sasl_plaintext', 'sasl_ssl'].flatMap((listener) =>
    Object.entries({
      plain: `plain.PlainLoginModule required ${users};`,
      'scram-sha-256': 'scram.ScramLoginModule required;',
      'scram-sha-512': 'scram.ScramLoginModule required;',
      oauthbearer: `oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="kafka";`,
    }).map(([name, module]) => [`listener.name.${listener}.${name}.sasl.jaas.config`, `${MODULES}.${module}`]),
  );
  const kafka = await startKafka({
    settings: {
      listeners: Object.entries(ports)
        .map(([name, port]) => `${name}://127.0.0.1:${port}`)
        .join(),
      'advertised.listeners': protocols.map((name) => `${name}://localhost:${ports[name]}`).join(),
      'listener.security.protocol.map': `${protocols.map((name) => `${name}:${name}`)},CONTROLLER:PLAINTEXT`,
      'inter.broker.listener.name': 'PLAINTEXT',
      'controller.quorum.voters': `1@127.0.0.1:${ports.CONTROLLER}`,
      'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
      'allow.everyone.if.no.acl.found': true,
      'super.users': 'User:ANONYMOUS;User:admin;User:CN=client',
      'ssl.keystore.type': 'PEM',
      'ssl.keystore.location': file('server.pem'),
      'ssl.truststore.type': 'PEM',
      'ssl.truststore.location': file('ca.pem'),
      'listener.name.ssl.ssl.client.auth': 'required',
      'sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER',
      'listener.name.sasl_plaintext.sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-256',
      'listener.name.sasl_ssl.scram-sha-512.connections.max.reauth.ms': SESSION_MS,
      'listener.name.sasl_ssl.oauthbearer.connections.max.reauth.ms': SESSION_MS,
      ...Object.fromEntries(logins),
    },
  });
  const bootstrap = `localhost:${ports.PLAINTEXT}`;
  const over = (protocol, ...more) =>
    Object.assign(
      { 'bootstrap.servers': `localhost:${ports[protocol]}`, 'security.protocol': protocol },
      { 'ssl.truststore.location': file('ca.pem') },
      ...more,
    );
  for (const bits of [256, 512]) await addScramUser(bootstrap, bits);
  await eventually(async () =>
    assert.ok(await clusterIdOver(over('SASL_SSL', passwordLogin('SCRAM-SHA-512', 'admin')))),
  );

  const aclFor = (user, operation, type, prefix) => ({
    resourceType: AclResourceTypes[type],
    resourceName: prefix ?? (type === 'CLUSTER' ? 'kafka-cluster' : '*'),
    resourcePatternType: prefix ? ResourcePatternTypes.PREFIXED : ResourcePatternTypes.LITERAL,
    principal: `User:${user}`,
    host: '*',
    operation: AclOperationTypes[operation],
    permissionType: AclPermissionTypes.ALLOW,
  });
  async function addAcls(...acl) {
    const admin = new Kafka({ brokers: [bootstrap], logLevel: logLevel.NOTHING }).admin();
    await admin.connect();
    await admin.createAcls({ acl });
    await eventually(async () => assert.equal((await admin.describeAcls(acl.at(-1))).resources.length, 1));
    await admin.disconnect();
  }
  await addAcls(
    ...['CLUSTER', 'GROUP', 'TRANSACTIONAL_ID'].map((type) => aclFor('nobody', 'DESCRIBE', type)),
    ...[...'abcdefghijklmnpqrstuvwxyz_'].map((letter) => aclFor('nobody', 'DESCRIBE', 'TOPIC', letter)),
  );

  /** Allows `limited` an operation on the topics, groups or transactional ids with this prefix. */
  const grant = (operation, type, prefix) => addAcls(aclFor('limited', operation, type, prefix));
  return { bootstrap, ports, over, grant, stop: kafka.stop };
}

/** One attempt. */
export async function clusterIdOver(config) {
  const client = new KafkaClient(config, silentLog);
  return new Admin(client).clusterId(AbortSignal.timeout(60_000)).finally(() => client.close());
}
