import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { test } from 'node:test';
import { hashSync } from 'bcryptjs';
import { freePort } from '#scripts/stack/index.js';
import { createDatabase } from '../support/servers.js';
import { awaitRecords } from '../support/topics.js';
import { newCluster, postgresSource, propertiesText, runPenstock } from '../support/workers.js';
import { KEY_PASSWORD, makeCertificates } from './certificates.js';
import { launch } from './workers.js';

test('the commands reach a worker behind a private authority, client certificates and logins', async (t) => {
  const { file, client, intermediate } = makeCertificates();
  const properties = await newCluster(t).properties({
    listeners: `https://127.0.0.1:${await freePort()}`,
    'rest.advertised.host.name': 'localhost',
    'listeners.https.ssl.keystore.location': file('server.pem'),
    'listeners.https.ssl.truststore.location': file('ca.pem'),
    'listeners.https.ssl.client.auth': 'required',
    'penstock.rest.users.file': file('users', `ann:${hashSync('p:wörd', 4)}\n`),
    'penstock.rest.tokens.file': file('tokens', `ci:${createHash('sha256').update('ci-token').digest('hex')}\n`),
    'offset.flush.interval.ms': 100,
  });
  const [url, db] = await Promise.all([launch(t, properties).then((worker) => worker.started()), createDatabase(t)]);
  await db.query('CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)');

  async function penstock(code, env, ...args) {
    const { stdout, stderr, code: actual } = await runPenstock(t, args, { PENSTOCK_URL: url, ...env }).ended;
    assert.equal(actual, code, `penstock ${args.join(' ')}\n${stdout}${stderr}`);
    assert.doesNotMatch(stdout + stderr, /ci-token|p:wörd|key-secret/);
    return stdout + stderr;
  }
  const trust = { PENSTOCK_CA: file('ca.pem') };
  const tls = { ...trust, PENSTOCK_CERT: file('client.pem') };
  const encryption = { format: 'pem', type: 'pkcs8', cipher: 'aes-128-cbc', passphrase: KEY_PASSWORD };
  const splitTls = {
    ...trust,
    PENSTOCK_CERT: file('chain.pem', client.certPem + intermediate.certPem),
    PENSTOCK_KEY: file('key.pem', client.privateKey.export(encryption)),
    PENSTOCK_KEY_PASSWORD: KEY_PASSWORD,
  };
  const password = { PENSTOCK_USER: 'ann', PENSTOCK_PASSWORD: 'p:wörd' };
  const token = { PENSTOCK_TOKEN: 'ci-token' };

  await t.test('each thing that is missing is named', async () => {
    for (const [code, env, message] of [
      [3, {}, /authority that signed its certificate in PENSTOCK_CA/],
      [3, trust, /client certificate .* PENSTOCK_CERT/],
      [3, { ...tls, PENSTOCK_URL: url.replace('https', 'http') }, /use https:\/\//],
      [1, { ...splitTls, PENSTOCK_KEY_PASSWORD: 'wrong' }, /PENSTOCK_KEY: the key's password is wrong/],
      [1, { ...tls, PENSTOCK_TOKEN: 'other' }, /valid login.*PENSTOCK_TOKEN/],
    ]) {
      assert.match(await penstock(code, env, 'list'), message);
    }
  });

  await t.test('with a password or a token', async () => {
    await penstock(0, { ...tls, ...password }, 'apply', file('shop.json', JSON.stringify(postgresSource(db))));
    await awaitRecords(`${db.name}.public.t`, 2);
    assert.match(await penstock(0, { ...splitTls, ...token }, 'list'), /^shop +source +RUNNING/m);
  });

  await t.test('check, which gives the login to one cluster alone', async () => {
    assert.match(await penstock(0, { ...tls, ...token }, 'check', url), /shop/);
    const withLogin = url.replace('//', `//ann:${encodeURIComponent('p:wörd')}@`);
    const output = await penstock(3, { ...tls, PENSTOCK_TOKEN: 'other' }, 'check', withLogin, '--jvm', url);
    assert.match(output, /shop/);
    assert.match(output, /connector-plugins.*401\. Give a login as http/s);
    assert.match(await penstock(3, { ...tls, ...token }, 'check', url, '--jvm', url), /401/);
  });

  await t.test("verify, at a URL or with the stores of the worker's file", async () => {
    const workerFile = file('worker.properties', propertiesText(properties));
    await penstock(0, { ...tls, ...password }, 'verify', 'shop', workerFile, url);
    await penstock(0, token, 'verify', 'shop', workerFile);
    assert.match(await penstock(3, {}, 'verify', 'shop', workerFile), /401\. Set PENSTOCK_USER/);
  });
});
