import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream/promises';

/** A proxy that passes the first `limit` bytes of each connection's replies, and holds the rest until `release`. */
export async function startSlowLink(t, { host, port }, limit) {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  async function* holdUp(chunks) {
    let passed = 0;
    for await (const chunk of chunks) {
      passed += chunk.length;
      if (passed > limit) await released;
      yield chunk;
    }
  }
  const sockets = new Set();
  const proxy = createServer((client) => {
    const server = connect({ host, port });
    sockets.add(client).add(server);
    // Either side may hang up at any time.
    pipeline(client, server).catch(() => {});
    pipeline(server, holdUp, client).catch(() => {});
    client.on('close', () => server.destroy());
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  t.after(() => {
    proxy.close();
    for (const socket of sockets) socket.destroy();
  });
  return { port: proxy.address().port, release };
}
