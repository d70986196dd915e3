import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import fc from 'fast-check';
import { workerProperties } from '#scripts/stack/index.js';
import { ConnectError } from '#src/api/index.js';
import { parseJaasFile, parseLoginModule } from '#src/kafka/sasl/jaas.js';
import { exposureWarning } from '#src/rest/security/config.js';
import { identityIn, readStore } from '#src/support/tls/key-stores.js';
import { workerProblems, workerWarnings } from '#src/worker/worker-config.js';
import { scratchFiles } from '../support/workers.js';
import { keytool, STORE_PASSWORD } from './certificates.js';

const SEEDED = { seed: 7, numRuns: 300 };
const properties = await workerProperties({ bootstrap: 'kafka.test:9092', group: 'g' });
const BASE = Object.fromEntries(Object.entries(properties).map(([key, value]) => [key, String(value)]));
const problemsOf = (keys) =>
  workerProblems({ ...BASE, ...keys }, 'distributed')
    .map(({ message }) => message)
    .join('\n');

test('any JAAS value survives quoting', () => {
  const values = fc.string({ unit: fc.constantFrom(...'a1 ;={}$"\'\\/*\né') });
  const survives = (value, quote) => {
    const quoted = quote + value.replace(/["'\\]/g, '\\$&').replaceAll('\n', '\\n') + quote;
    const { options } = parseLoginModule(`a.B /* note */ Required // note\n password = ${quoted} user=me;`);
    assert.deepEqual(Object.fromEntries(options), { password: value, user: 'me' });
  };
  fc.assert(fc.property(values, fc.constantFrom('"', "'"), survives), SEEDED);
});

test('broken JAAS text gives an error that does not quote it', () => {
  const pieces = fc.constantFrom('hunter', 'a.B required', ' ', '=', ';', '"', "'", '{', '}', '\\', '/*');
  const isQuiet = (text) => {
    for (const parse of [parseLoginModule, parseJaasFile]) {
      try {
        parse(text);
      } catch (error) {
        assert.ok(error instanceof ConnectError && !error.message.includes('hunter'), error);
      }
    }
  };
  fc.assert(fc.property(fc.string({ unit: pieces }), isQuiet), SEEDED);
  assert.throws(() => parseLoginModule('a.B required user=me'), /Expected an option or ";" at the end/);
});

test('an elliptic-curve key is read from both kinds of Java store', async (t) => {
  for (const type of ['JKS', 'PKCS12']) {
    const path = scratchFiles(t)('store');
    const passwords = ['-storepass', STORE_PASSWORD, '-keypass', STORE_PASSWORD];
    await keytool(
      '-genkeypair',
      '-keyalg',
      'EC',
      '-dname',
      'CN=curve',
      '-storetype',
      type,
      '-keystore',
      path,
      ...passwords,
    );
    const contents = readStore(readFileSync(path), STORE_PASSWORD, null);
    const [certificate] = contents.certificates;
    assert.equal(identityIn(contents).cert, String(certificate));
    assert.ok(certificate.verify(certificate.publicKey));
  }
});

test('security settings that cannot be honoured are refused by name', () => {
  const sasl = (mechanism, options) => ({
    'security.protocol': 'SASL_SSL',
    'sasl.mechanism': mechanism,
    ...(options !== undefined && { 'sasl.jaas.config': `a.B required ${options};` }),
  });
  const https = { listeners: 'https://:8083', 'listeners.https.ssl.keystore.location': '/k' };
  for (const [keys, message] of [
    [sasl('PLAIN'), /sasl\.jaas\.config is needed/],
    [sasl('PLAIN', 'password="hunter'), /\[hidden\] for configuration sasl\.jaas\.config: A quote is not closed/],
    [sasl('PLAIN', 'password=hunter'), /username and password/],
    [sasl('AWS_MSK_IAM', ''), /sasl\.mechanism/],
    [sasl('SCRAM-SHA-256', 'username=a password=b tokenauth=true'), /delegation token/],
    [{ ...sasl('OAUTHBEARER', ''), 'sasl.oauthbearer.token.endpoint.url': 'file:///token' }, /allowed\.urls/],
    [{ ...sasl('OAUTHBEARER', ''), 'sasl.login.callback.handler.class': 'a.B' }, /does not implement/],
    [{ 'security.protocol': 'SSL', 'ssl.enabled.protocols': 'TLSv1.1' }, /ssl\.enabled\.protocols/],
    [{ listeners: 'https://:8083' }, /ssl\.keystore\.location is needed/],
    [{ ...https, 'listeners.https.ssl.client.auth': 'required' }, /ssl\.truststore\.location is needed/],
    [{ ...https, 'ssl.client.auth': 'required' }, /applies to no listener/],
    [{ 'listeners.https.ssl.client.auth': 'required' }, /applies to no listener/],
    [{ 'rest.advertised.listener': 'https' }, /no such address/],
    [{ 'rest.extension.classes': 'a.B' }, /does not run Java extensions/],
    [{ 'penstock.rest.user.file': '/u' }, /Correct it to penstock\.rest\.users\.file/],
    [{ 'penstock.rest.readonly.names': 'a' }, /needs penstock\.rest\.users\.file/],
    [{ 'penstock.rest.users.file': '/u', 'connect.protocol': 'eager' }, /must be sessioned/],
    [{ 'exactly.once.source.suport': 'enabled' }, /Correct it to exactly\.once\.source\.support/],
    [{ 'penstock.file.allowed.paths': '' }, /absolute paths/],
  ]) {
    assert.match(problemsOf(keys), message);
    assert.doesNotMatch(problemsOf(keys), /hunter/);
  }
  assert.equal(problemsOf({ 'sasl.mechanism': 'AWS_MSK_IAM', 'ssl.provider': 'Other' }), '');
});

test('what is left unprotected gets a warning', () => {
  const warning = (keys, scheme, address) =>
    exposureWarning({ ...BASE, ...keys }, 'listeners', { scheme, host: '', port: 8083 }, address);
  const login = { 'penstock.rest.users.file': '/u' };
  assert.match(warning({}, 'http', '::'), /faces the network with no login/);
  assert.match(warning({}, 'https', '0.0.0.0'), /faces the network with no login/);
  assert.match(warning(login, 'http', '0.0.0.0'), /unencrypted/);
  assert.equal(warning(login, 'https', '::') ?? warning({ 'ssl.client.auth': 'required' }, 'https', '::'), null);
  assert.equal(warning({}, 'http', '127.0.0.1') ?? warning({}, 'http', '::1'), null);
  const secured = { ...BASE, 'security.protocol': 'SSL', 'consumer.security.protocol': 'SSL' };
  assert.match(
    workerWarnings(secured, 'distributed').join(),
    /^producer\.security\.protocol is not set.*"producer\."\.$/,
  );
});
