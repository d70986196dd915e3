import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { test } from 'node:test';
import { eventually } from '../support/servers.js';
import { startProxy } from '../support/tcp-proxy.js';

async function echoThroughProxy(t) {
  const seen = { server: '', client: '' };
  const server = createServer((socket) => {
    socket.on('error', () => {}).on('data', (data) => (seen.server += data));
    socket.pipe(socket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => void server.close());
  const proxy = await startProxy(t, server.address().port);
  const client = connect(proxy.port, '127.0.0.1').on('error', () => {});
  client.on('data', (data) => (seen.client += data));
  return { proxy, client, seen, closed: new Promise((resolve) => client.on('close', resolve)) };
}

test('a stall holds bytes back and loses none', async (t) => {
  const { proxy, client, seen, closed } = await echoThroughProxy(t);
  proxy.stall('replies');
  client.end('hello');
  await eventually(() => assert.equal(proxy.received.replies, 5));
  assert.deepEqual(seen, { server: 'hello', client: '' });
  proxy.heal();
  await closed;
  assert.equal(seen.client, 'hello');
});

test('dropped replies never arrive, though the requests do, and a cut closes the link', async (t) => {
  const { proxy, client, seen, closed } = await echoThroughProxy(t);
  proxy.dropReplies();
  client.write('one');
  await eventually(() => assert.equal(proxy.received.replies, 3));
  proxy.heal();
  client.write('two');
  await eventually(() => assert.equal(proxy.received.replies, 6));
  proxy.cut();
  await closed;
  assert.deepEqual(seen, { server: 'onetwo', client: '' });
});
