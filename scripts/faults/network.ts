import { once } from 'node:events';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { freePort, LOOPBACK } from '../stack/ports.js';

const PRODUCE_API_KEY = 0;
/** From this version on, a reply ends with tagged fields. */
const FIRST_FLEXIBLE_PRODUCE = 9;
const SLOW_REPLY_MS = 50;
/** A produce request names its first topic within this many bytes. */
const HEAD_BYTES = 256;

/** Which connections a fault applies to. */
export type Selector = (link: { readonly clientId: string; readonly produces: boolean }) => boolean;

/** `hold` delays replies until the fault ends. A link that has lost bytes stays silent in that direction for good. */
export type Harm = 'hold-replies' | 'drop-replies' | 'drop-requests';

/** One client connection to a broker. It reads the headers of the requests, to learn whose it is and what it is for. */
class Link {
  clientId = '';
  produces = false;
  /** When a reply last said that a quota holds this producer back. */
  throttledAt = 0;
  private throttleFromEnd = 0;
  private isSlow = false;
  private unread: Buffer = Buffer.alloc(0);
  private heldReplies: Buffer[] = [];
  private lostRequests = false;
  private lostReplies = false;

  constructor(
    private readonly client: Socket,
    private readonly broker: Socket,
    private readonly suffers: (link: Link, harm: Harm) => boolean,
    private readonly slowTopicMark: string,
  ) {
    client.on('data', (chunk: Buffer) => this.onRequestBytes(chunk));
    broker.on('data', (chunk: Buffer) => {
      this.lostReplies ||= suffers(this, 'drop-replies');
      if (!this.lostReplies) this.heldReplies.push(chunk);
      const { throttleFromEnd } = this;
      // A produce reply is small, and so arrives whole.
      if (this.produces && chunk.length > 8 && chunk.readInt32BE(chunk.length - throttleFromEnd) > 0) {
        this.throttledAt = performance.now();
      }
      if (this.isSlow) setTimeout(() => this.passReplies(), SLOW_REPLY_MS);
      else this.passReplies();
    });
    for (const socket of [client, broker]) socket.on('error', () => {}).on('close', () => this.cut());
  }

  passReplies(): void {
    if (this.heldReplies.length === 0 || this.suffers(this, 'hold-replies')) return;
    this.client.write(Buffer.concat(this.heldReplies));
    this.heldReplies = [];
  }

  cut(): void {
    this.client.destroy();
    this.broker.destroy();
  }

  private onRequestBytes(chunk: Buffer): void {
    this.unread = this.unread.length === 0 ? chunk : Buffer.concat([this.unread, chunk]);
    while (this.unread.length >= 4 && this.unread.length >= 4 + this.unread.readInt32BE()) {
      const request = this.unread.subarray(0, 4 + this.unread.readInt32BE());
      this.unread = this.unread.subarray(request.length);
      // After the size come the API key, its version, a correlation id and the client id.
      if (request.readInt16BE(4) === PRODUCE_API_KEY) {
        this.produces = true;
        this.throttleFromEnd = request.readInt16BE(6) < FIRST_FLEXIBLE_PRODUCE ? 4 : 5;
        this.isSlow = request.subarray(0, HEAD_BYTES).includes(this.slowTopicMark);
      }
      this.clientId ||= request.toString('utf8', 14, 14 + Math.max(0, request.readInt16BE(12)));
      this.lostRequests ||= this.suffers(this, 'drop-requests');
      if (!this.lostRequests) this.broker.write(request);
    }
  }
}

/** Stands between the workers and the brokers. */
export class Network {
  private readonly links = new Set<Link>();
  private readonly servers: Server[] = [];
  private readonly faults = new Set<{ readonly harm: Harm; readonly selects: Selector; hits: number }>();

  /** Replies about a topic with `slowTopicMark` in its name are always late. */
  constructor(private readonly slowTopicMark: string) {}

  /** Returns the port that leads to this broker's. */
  async front(brokerPort: number): Promise<number> {
    const port = await freePort();
    const server = createServer({ noDelay: true }, (client) => {
      const broker = connect({ host: LOOPBACK, port: brokerPort, noDelay: true });
      const link = new Link(client, broker, (...args) => this.suffers(...args), this.slowTopicMark);
      this.links.add(link);
      client.on('close', () => this.links.delete(link));
    });
    this.servers.push(server);
    await once(server.listen(port, LOOPBACK), 'listening');
    return port;
  }

  /** Lasts until it is healed. `isHit` tells whether any traffic has met the fault yet. */
  harm(harm: Harm, selects: Selector): { isHit(): boolean; heal(): void } {
    const fault = { harm, selects, hits: 0 };
    this.faults.add(fault);
    const heal = (): void => {
      this.faults.delete(fault);
      for (const link of this.links) link.passReplies();
    };
    return { isHit: () => fault.hits > 0, heal };
  }

  /** The result tells whether a broker has throttled a producer since this call. */
  watchThrottling(): () => boolean {
    const since = performance.now();
    return () => [...this.links].some(({ throttledAt }) => throttledAt > since);
  }

  cut(selects: Selector): void {
    for (const link of this.links) if (selects(link)) link.cut();
  }

  heal(): void {
    this.faults.clear();
    for (const link of this.links) link.passReplies();
  }

  close(): void {
    for (const server of this.servers) server.close();
    this.cut(() => true);
  }

  private suffers(link: Link, harm: Harm): boolean {
    const met = [...this.faults].filter((fault) => fault.harm === harm && fault.selects(link));
    for (const fault of met) fault.hits++;
    return met.length > 0;
  }
}
