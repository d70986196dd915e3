import { abortable, LONGEST_TIMER_MS, messageOf } from '../api/index.js';
import { KafkaError } from './errors.js';
import { type RawRequest, Transport, type Versions } from './kafkajs.js';
import type { Requests } from './requests.js';
import { type BrokerAddress, type ClientSettings, formatAddress } from './settings.js';

const UNANSWERED_HINT = 'Check that it is a Kafka listener, and that security.protocol matches it';

/** A connection to one broker. Requests go out in the order given. The first failure ends it, and all that is on it. */
export class Link {
  private readonly transport: Transport;
  private readonly ended = new AbortController();
  private readonly versions: Promise<Versions>;
  private stage: 'connecting' | 'greeting' | 'open' = 'connecting';

  constructor(
    private readonly address: BrokerAddress,
    private readonly settings: ClientSettings,
  ) {
    this.transport = new Transport({
      ...address,
      clientId: settings['client.id'],
      connectionTimeout: Math.min(settings['socket.connection.setup.timeout.ms'], LONGEST_TIMER_MS),
      // Later than kafkajs's own report of a socket error, which says more.
      onClose: () => setImmediate(() => this.fail('the connection was closed')),
    });
    this.versions = abortable(this.open(), this.ended.signal);
    this.versions.catch((error: unknown) => this.fail(messageOf(error)));
  }

  get isAlive(): boolean {
    return !this.ended.signal.aborted;
  }

  /** `blocksForMs` is how long the broker may rightly hold the request. */
  call<Name extends keyof Requests>(
    name: Name,
    request: Requests[Name]['request'],
    blocksForMs = 0,
  ): Promise<Requests[Name]['response']> {
    return this.exchange((versions) => this.transport.call(name, request, versions), blocksForMs);
  }

  async sendRaw(request: RawRequest, blocksForMs = 0): Promise<Buffer | null> {
    return (await this.exchange(() => this.transport.sendRaw(request), blocksForMs)).payload;
  }

  close(reason = new KafkaError('The connection to Kafka was closed.', null, true)): void {
    if (!this.isAlive) return;
    this.ended.abort(reason);
    this.transport.destroy(reason);
  }

  private async open(): Promise<Versions> {
    await this.transport.connect();
    this.stage = 'greeting';
    const timer = this.failAfter(this.settings['socket.connection.setup.timeout.ms']);
    const reply = await this.transport.call('ApiVersions', undefined, new Map()).finally(() => clearTimeout(timer));
    this.stage = 'open';
    return new Map(reply.apiVersions.map((range) => [range.apiKey, range]));
  }

  private async exchange<T>(send: (versions: Versions) => Promise<T>, blocksForMs: number): Promise<T> {
    const timer = this.failAfter(this.settings['request.timeout.ms'] + blocksForMs);
    try {
      const versions = await this.versions;
      this.ended.signal.throwIfAborted();
      return await send(versions);
    } catch (error) {
      this.fail(messageOf(error));
      throw this.ended.signal.reason;
    } finally {
      clearTimeout(timer);
    }
  }

  private failAfter(ms: number): NodeJS.Timeout {
    return setTimeout(() => this.fail(`no answer in ${ms} ms`), Math.min(ms, LONGEST_TIMER_MS));
  }

  private fail(cause: string): void {
    const where = formatAddress(this.address);
    const message = {
      connecting: `Cannot reach the Kafka broker at ${where} (${cause}). Check that it runs, and that bootstrap.servers and its advertised.listeners are right.`,
      greeting: `${where} did not answer as a Kafka broker (${cause}). ${UNANSWERED_HINT}.`,
      open: `Lost the connection to the Kafka broker at ${where} (${cause}).`,
    }[this.stage];
    this.close(new KafkaError(message, null, true));
  }
}

/**
 * At most one live link to each broker. A broker answers a connection's requests in turn, so work that blocks, such as
 * a long poll or a join, has links of its own.
 */
export class Links {
  private readonly byAddress = new Map<string, Link>();

  constructor(
    private readonly settings: ClientSettings,
    /** The client's links that are open, or null once it is closed. */
    private readonly registry: () => Set<Link> | null,
  ) {}

  to(address: BrokerAddress): Link {
    const key = formatAddress(address);
    const known = this.byAddress.get(key);
    if (known?.isAlive) return known;
    const registry = this.registry();
    if (!registry) throw new KafkaError('The Kafka client is closed.', null, false);
    if (known) registry.delete(known);
    const link = new Link(address, this.settings);
    this.byAddress.set(key, link);
    registry.add(link);
    return link;
  }

  /** Later calls of `to` connect anew. */
  disconnect(): void {
    for (const link of this.byAddress.values()) {
      link.close();
      this.registry()?.delete(link);
    }
    this.byAddress.clear();
  }
}
