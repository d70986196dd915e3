import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream/promises';
import { setTimeout as delay } from 'node:timers/promises';
import { Condition } from '#src/support/waiting.js';

/** Stands between a client and a real server on loopback, and makes the network fail on demand. */
class TcpProxy {
  /** Bytes that have arrived from each side, whether or not they were passed on. */
  received = { requests: 0, replies: 0 };
  /** How many connections have been accepted. */
  connections = 0;

  #links = new Set();
  #changed = new Condition();
  #stalled = new Set();
  #delayMs = 0;
  #dropping = false;
  #refusing = false;
  #server;

  constructor(server, target) {
    this.#server = server;
    this.port = server.address().port;
    this.address = `127.0.0.1:${this.port}`;
    server.on('connection', (client) => this.#accept(client, target));
  }

  /** Holds back 'requests', 'replies' or both until `heal`. Nothing is lost. */
  stall(direction) {
    for (const each of direction ? [direction] : ['requests', 'replies']) this.#stalled.add(each);
  }

  /** Holds every chunk for this long, in both directions. */
  delay(ms) {
    this.#delayMs = ms;
  }

  /** Requests still reach the server, but its replies vanish. A link that has lost bytes never replies again. */
  dropReplies() {
    this.#dropping = true;
  }

  /** Resets new connections until `heal`. */
  refuse() {
    this.#refusing = true;
  }

  /** Breaks every open link, with whatever it was holding back. */
  cut() {
    for (const link of this.#links) link.abort();
  }

  /** Ends every fault. */
  heal() {
    this.#stalled.clear();
    this.#delayMs = 0;
    this.#dropping = false;
    this.#refusing = false;
    this.#changed.notify();
  }

  async close() {
    const closed = new Promise((resolve) => this.#server.close(resolve));
    this.cut();
    await closed;
  }

  #accept(client, target) {
    if (this.#refusing) {
      client.resetAndDestroy();
      return;
    }
    this.connections++;
    const server = connect({ ...target, noDelay: true, allowHalfOpen: true });
    const link = new AbortController();
    const { signal } = link;
    this.#links.add(link);
    Promise.all([
      pipeline(client, (chunks) => this.#forward(chunks, 'requests', signal), server, { signal }),
      pipeline(server, (chunks) => this.#forward(chunks, 'replies', signal), client, { signal }),
    ])
      .catch(() => link.abort())
      .finally(() => this.#links.delete(link));
  }

  async *#forward(socket, direction, signal) {
    let broken = false;
    // The other direction may still be sending when this one ends.
    for await (const chunk of socket.iterator({ destroyOnReturn: false })) {
      this.received[direction] += chunk.length;
      broken ||= this.#dropping && direction === 'replies';
      if (broken) continue;
      if (this.#delayMs > 0) await delay(this.#delayMs, undefined, { signal });
      await this.#changed.until(() => !this.#stalled.has(direction), signal);
      yield chunk;
    }
  }
}

/** Starts a proxy to `target`, a port on loopback or `host:port`, and closes it after the test `t`. */
export async function startProxy(t, target) {
  const { hostname, port } = new URL(`tcp://${typeof target === 'number' ? `127.0.0.1:${target}` : target}`);
  const server = createServer({ noDelay: true, allowHalfOpen: true }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const proxy = new TcpProxy(server, { host: hostname, port: Number(port) });
  t.after(() => proxy.close());
  return proxy;
}
