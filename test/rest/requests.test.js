import assert from 'node:assert/strict';
import { once } from 'node:events';
import { request as httpRequest } from 'node:http';
import { json } from 'node:stream/consumers';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { asConfig, MAX_BODY_BYTES, MAX_NESTING, readJson } from '#src/rest/bodies.js';
import { eventually } from '../support/servers.js';
import { fileSource, newCluster, scratchFiles } from '../support/workers.js';

const JSON_TYPE = { 'content-type': 'application/json' };
const seeded = { seed: 1, numRuns: 500 };

test('any config reads back as it was sent, however many brackets and quotes its text holds', () => {
  const text = fc.string({
    unit: fc.constantFrom('[', '{', '}', '"', '\\', 'é', '😀', '\n'),
    maxLength: 60,
    size: 'max',
  });
  const key = fc.oneof(text, fc.constantFrom('__proto__', 'constructor', 'config'));
  fc.assert(
    fc.property(fc.array(fc.tuple(key, text)), (entries) => {
      const sent = JSON.stringify(Object.fromEntries(entries));
      assert.equal(JSON.stringify(asConfig(readJson(Buffer.from(sent)))), sent);
    }),
    seeded,
  );
});

test('a damaged body is read, or refused with 400', () => {
  const whole = '{"a":"b\\u00e9","c":-1.5e3,"d":true,"e":null}';
  fc.assert(
    fc.property(fc.nat(whole.length), fc.nat(3), fc.uint8Array({ maxLength: 3 }), (at, removed, added) => {
      const body = Buffer.concat([Buffer.from(whole.slice(0, at)), added, Buffer.from(whole.slice(at + removed))]);
      try {
        asConfig(readJson(body));
      } catch (error) {
        assert.equal(error.status, 400, error.stack);
      }
    }),
    seeded,
  );
});

test('requests to a worker', async (t) => {
  const worker = await newCluster(t).startWorker();
  const file = scratchFiles(t)('lines.txt', '');
  const config = fileSource(file);
  const send = async (method, path, headers, body) => {
    const [reply] = await once(httpRequest(worker.url + path, { method, headers, agent: false }).end(body), 'response');
    return { status: reply.statusCode, body: await json(reply).catch(() => undefined) };
  };
  const paddedTo = (bytes) => {
    const length = JSON.stringify({ ...config, padding: '' }).length;
    return JSON.stringify({ ...config, padding: 'x'.repeat(bytes - length) });
  };

  await t.test('a config of the largest size is stored and runs; a byte more is refused', async () => {
    await worker.expect(201, 'PUT', '/connectors/large/config', paddedTo(MAX_BODY_BYTES));
    await worker.awaitStates('large', 'RUNNING', 'RUNNING');
    const tooLarge = { error_code: 413, message: `The body is larger than the limit of ${MAX_BODY_BYTES} bytes` };
    const body = paddedTo(MAX_BODY_BYTES + 1);
    for (const [headers, bytes] of [
      [{}, body],
      [{ 'transfer-encoding': 'chunked' }, body],
      [{ 'content-encoding': 'gzip' }, gzipSync(body)],
    ]) {
      const reply = await send('PUT', '/connectors/large/config', { ...JSON_TYPE, ...headers }, bytes);
      assert.deepEqual(reply, { status: 413, body: tooLarge });
    }
  });

  await t.test('patches cannot grow a config beyond that size', async () => {
    const { message } = await worker.expect(413, 'PATCH', '/connectors/large/config', { more: 'x'.repeat(100_000) });
    assert.match(message, /config provider/);
    assert.equal((await worker.expect(200, 'GET', '/connectors/large/config')).more, undefined);
    await worker.expect(204, 'DELETE', '/connectors/large');
  });

  await t.test('deep nesting is refused before it is parsed', async () => {
    const nested = (depth) => '['.repeat(depth) + ']'.repeat(depth);
    assert.match((await worker.expect(400, 'POST', '/connectors', nested(MAX_NESTING))).message, /JSON object/);
    for (const depth of [MAX_NESTING + 1, 400_000]) {
      assert.match((await worker.expect(400, 'POST', '/connectors', nested(depth))).message, /nested more than 16/);
    }
  });

  await t.test('malformed JSON is placed, and not quoted', async () => {
    const { message } = await worker.expect(400, 'PUT', '/connectors/a/config', '{\n "password": hunter2}');
    assert.equal(message, 'The JSON is malformed at line 2, column 14');
    await worker.expect(400, 'GET', '/connectors/%E0%A4');
  });

  await t.test('the loose requests of real clients are served', async () => {
    const text = `\ufeff${JSON.stringify({ ...config, note: 'é' })}`;
    for (const [status, body] of [
      [201, Buffer.from(text)],
      [200, Buffer.from(text, 'utf16le')],
    ]) {
      const reply = await send('PUT', '/connectors/loose/config/', JSON_TYPE, body);
      assert.deepEqual([reply.status, reply.body.config.note], [status, 'é']);
    }
    await worker.awaitStates('loose', 'RUNNING', 'RUNNING');
    const upgrade = { connection: 'Upgrade, HTTP2-Settings', upgrade: 'h2c', 'http2-settings': '' };
    assert.deepEqual(await send('GET', '/connectors/', upgrade), { status: 200, body: ['loose'] });
    assert.equal((await send('PUT', '/connectors/loose/resume', JSON_TYPE)).status, 202);
    const { body } = await send('POST', '/connectors/loose/restart?includeTasks=True&onlyFailed=False', {});
    assert.equal(body.tasks[0].state, 'RESTARTING');
    await worker.expect(204, 'DELETE', '/connectors/loose');
  });

  await t.test("a name that JavaScript's objects also use is a name like any other", async () => {
    await worker.create('__proto__', config, { initial_state: 'STOPPED' });
    await worker.awaitStates('__proto__', 'STOPPED');
    for (const path of ['/connectors?expand=status', '/connectors/__proto__/topics']) {
      assert.deepEqual(Object.keys(await worker.expect(200, 'GET', path)), ['__proto__']);
    }
    await worker.expect(404, 'GET', '/connectors/constructor');
    await worker.expect(204, 'DELETE', '/connectors/__proto__');
  });

  await t.test('of simultaneous creations one wins, and simultaneous patches all apply', async () => {
    const five = [0, 1, 2, 3, 4];
    const body = { name: 'raced', config, initial_state: 'STOPPED' };
    const replies = await Promise.all(five.map(() => worker.call('POST', '/connectors', body)));
    assert.deepEqual(replies.map(({ status }) => status).sort(), [201, 409, 409, 409, 409]);
    await Promise.all(five.map((n) => worker.expect(200, 'PATCH', '/connectors/raced/config', { [`key${n}`]: n })));
    const stored = await worker.expect(200, 'GET', '/connectors/raced/config');
    assert.deepEqual(
      five.map((n) => stored[`key${n}`]),
      five.map(String),
    );
  });

  await t.test("a logger's level decides what is written", async () => {
    const path = '/admin/loggers/penstock.cluster';
    assert.deepEqual(await worker.expect(200, 'GET', path), { level: 'INFO', last_modified: null });
    for (const [name, level] of [
      ['quiet', 'WARN'],
      ['loud', 'INFO'],
    ]) {
      const before = Date.now();
      await worker.expect(200, 'PUT', path, { level });
      assert.ok((await worker.expect(200, 'GET', path)).last_modified >= before);
      await worker.create(name, fileSource(file));
      await worker.awaitStates(name, 'RUNNING', 'RUNNING');
    }
    await eventually(() => assert.match(worker.output(), /\[loud-0\] Starting the task/));
    assert.doesNotMatch(worker.output(), /\[quiet-0\] Starting the task/);
  });
});
