import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer as createPlainServer } from 'node:http';
import { createServer } from 'node:https';
import { test } from 'node:test';
import { RetriableError, schemas } from 'penstock/api';
import { scratchFiles } from '../support/workers.js';
import { converterOn } from './support.js';

const SSL = 'schema.registry.ssl';

test('credentials and client certificates reach the server', async (t) => {
  const path = scratchFiles(t);
  const openssl = (words, ...rest) => execFileSync('openssl', [...words.split(' '), ...rest], { stdio: 'pipe' });
  const newPair = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test';
  openssl(`${newPair} -addext subjectAltName=IP:127.0.0.1 -keyout`, path('key'), '-out', path('cert'));
  openssl('pkcs12 -export -passout pass:hunter2 -inkey', path('key'), '-in', path('cert'), '-out', path('p12'));
  const [key, cert] = ['key', 'cert'].map((name) => readFileSync(path(name), 'utf8'));
  const seen = [];
  const server = createServer({ key, cert, ca: cert, requestCert: true }, (request, response) => {
    seen.push(request.headers.authorization);
    response.writeHead(request.headers.authorization ? 200 : 401).end('{"id":7}');
  }).listen(0, '127.0.0.1');
  t.after(() => server.close());
  await once(server, 'listening');
  const write = (config, user = '') =>
    converterOn(`https://${user}127.0.0.1:${server.address().port}`, config).write('t', schemas.primitive('int8'), 1);
  const trust = { [`${SSL}.truststore.location`]: path('cert') };
  const pem = { ...trust, [`${SSL}.keystore.location`]: path('both', key + cert) };
  const pkcs12 = { ...trust, [`${SSL}.keystore.location`]: path('p12'), [`${SSL}.keystore.password`]: 'hunter2' };

  assert.equal((await write(pem, 'a:b%40@')).toString('hex'), '000000000702');
  await write({ ...pkcs12, 'basic.auth.credentials.source': 'USER_INFO', 'basic.auth.user.info': 'c:d' });
  await write({ ...pem, 'bearer.auth.token': 'token' });
  assert.deepEqual(seen, [`Basic ${btoa('a:b@')}`, `Basic ${btoa('c:d')}`, 'Bearer token']);

  await assert.rejects(write(pem), { name: 'RetriableError', message: /HTTP 401.*basic.auth/ });
  await assert.rejects(write(trust, 'a:b@'), RetriableError);
  await assert.rejects(
    write({}, 'a:hunter2@'),
    ({ message }) => /self.signed/.test(message) && !/hunter2/.test(message),
  );
  const jks = path('jks', Buffer.from('feedfeed', 'hex'));
  assert.throws(() => write({ [`${SSL}.keystore.location`]: jks }), /JKS.*keytool/);
});

test("a 404 fails a record only if it is the registry's word on a schema", async (t) => {
  let reply;
  const server = createPlainServer((_request, response) => response.writeHead(404).end(JSON.stringify(reply)));
  t.after(() => server.close());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const read = () => converterOn(`http://127.0.0.1:${server.address().port}`).read('t', Buffer.from([0, 0, 0, 0, 7]));
  const wrongPaths = [
    { message: 'Not found' },
    { message: 'no Route matched with those values' },
    { message: 'No handler for /schemas/ids/7', error_code: 404 },
    { message: 'Could not find resource for full path: /schema/schemas/ids/7', error_code: 0 },
  ];
  for (reply of wrongPaths) {
    await assert.rejects(read(), { name: 'RetriableError', message: /Check the path/ });
  }
  const rejections = [
    { message: 'Schema 7 not found', error_code: 40403 },
    { message: "Subject 't-value' not found.", error_code: 40401 },
    { message: "No content with id/hash '7' was found.", error_code: 40403 },
  ];
  for (reply of rejections) {
    await assert.rejects(read(), { name: 'DataError' });
  }
});

/** A registry that gives these `[status, body]` replies in turn, and then the last one for good. */
async function scripted(t, replies, config) {
  const server = createPlainServer((_request, response) => {
    const [status, body] = replies.length > 1 ? replies.shift() : replies[0];
    response.writeHead(status).end(JSON.stringify(body));
  });
  t.after(() => server.close());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return converterOn(`http://127.0.0.1:${server.address().port}`, config);
}

test("a registration fails a record only by a code that is about the record's schema", async (t) => {
  const write = async (reply) => (await scripted(t, [reply])).write('t.content', schemas.primitive('int8'), 1);
  const outages = [
    [404, { message: 'No route for /subjects/t.content-value/versions' }],
    [404, { error_code: 40401, message: 'Subject not found' }],
    [409, { message: 'The gateway is being deployed' }],
    [422, { error_code: 42205, message: 'Subject t is in read-only mode' }],
    [429, { error_code: 42901, message: 'Too many requests' }],
    [500, { error_code: 50003, message: 'Incompatible leader' }],
    [200, { id: 'a-request-id' }],
    [302, { id: 1 }],
  ];
  for (const reply of outages) await assert.rejects(write(reply), RetriableError, JSON.stringify(reply));
  for (const code of [409, 40901, 42201, 42209]) {
    await assert.rejects(write([Number(String(code).slice(0, 3)), { error_code: code }]), { name: 'DataError' });
  }
});

test('a schema that the registry does not have yet is waited for', async (t) => {
  const missing = [404, { error_code: 40403, message: 'Schema not found' }];
  const found = [200, { schema: '"int"', version: 1 }];
  const { read } = await scripted(t, [missing, missing, found], { 'missing.schema.wait.ms': '60000' });
  assert.equal((await read('t', Buffer.from([0, 0, 0, 0, 7, 6]))).value, 3);
});

test('after one schema has stayed missing, the next unknown id costs one request', async (t) => {
  const replies = Array(1000).fill([404, { error_code: 40403, message: 'Schema not found' }]);
  const { read } = await scripted(t, replies, { 'missing.schema.wait.ms': '50' });
  await assert.rejects(read('t', Buffer.from([0, 0, 0, 0, 7])), { name: 'DataError' });
  const { length } = replies;
  await assert.rejects(read('t', Buffer.from([0, 0, 0, 0, 8])), { name: 'DataError' });
  assert.equal(replies.length, length - 1);
});
