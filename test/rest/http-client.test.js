import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { httpRequest } from '#src/support/http.js';

async function serve(t, handler) {
  const server = createServer(handler);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  return new URL(`http://127.0.0.1:${server.address().port}/`);
}

test('the HTTP client sends a body with any method, and follows no redirect', async (t) => {
  const url = await serve(t, async (request, response) =>
    response.writeHead(307, { location: '/elsewhere' }).end(await text(request)),
  );
  const { status, headers, body } = await httpRequest(url, { method: 'DELETE', body: 'é', tls: assert.fail });
  assert.deepEqual([status, headers.location, String(body)], [307, '/elsewhere', 'é']);
});

test('a reply that never ends is stopped by the timeout, the size limit or the signal', async (t) => {
  const url = await serve(t, (_request, response) => response.write('0123456789'));
  await assert.rejects(httpRequest(url, { timeoutMs: 50 }), { message: 'no answer came within 0.05 s' });
  await assert.rejects(httpRequest(url, { maxReplyBytes: 9 }), { message: 'the reply is over 9 bytes' });
  const stopper = new AbortController();
  const reply = httpRequest(url, { signal: stopper.signal });
  stopper.abort(new Error('stopped'));
  await assert.rejects(reply, { message: 'stopped' });
});
