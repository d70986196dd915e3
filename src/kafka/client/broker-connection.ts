import { setImmediate as nextTurn } from 'node:timers/promises';
import type { ConnectionOptions } from 'node:tls';
import { ConnectError, messageOf } from '../../api/index.js';
import { MAX_TIMER_MS } from '../../api/sleep.js';
import { abortable } from '../../support/waiting.js';
import { type BrokerAddress, formatAddress } from '../protocol/addresses.js';
import { KafkaError } from '../protocol/errors.js';
import type { Login } from '../sasl/login.js';
import {
  type ApiVersionRanges,
  KafkaJsTransport,
  type RawRequest,
  UnsendableError,
  type VersionedRequest,
} from '../transport/kafkajs.js';
import type { Requests } from '../transport/requests.js';
import type { ClientSettings } from './settings.js';

const UNANSWERED_HINT = 'Check that it is a Kafka listener, and that security.protocol matches it';
/**
 * A broker drops a connection that uses an expired SASL session, so the session is renewed after this fraction of its
 * life.
 */
const RENEW_SESSION_AT = 0.85;

/** How one client's connections are secured. */
interface Security {
  readonly login: Login | null;
  tls(): ConnectionOptions | null;
  tlsRemedy(error: unknown): string | null;
}

/** Null for plaintext. */
export type SecuritySource = (() => Promise<Security>) | null;

/** The code for TLS and SASL is loaded at the first connection, so a plaintext client never loads it. */
export function securitySource(settings: ClientSettings): SecuritySource {
  const protocol = settings['security.protocol'];
  if (!/SSL|SASL/.test(protocol)) return null;
  let security: Security | undefined;
  return async () => {
    const { clientTls, tlsRemedy } = await import('../../support/tls/contexts.js');
    const { Login } = await import('../sasl/login.js');
    security ??= {
      login: protocol.startsWith('SASL') ? new Login(settings) : null,
      tls: () => (protocol.endsWith('SSL') ? clientTls(settings) : null),
      tlsRemedy,
    };
    return security;
  };
}

/**
 * A connection to one broker. Requests go out in the order given. The first failure closes the connection, and fails
 * every request on it.
 */
export class BrokerConnection {
  private readonly transport: KafkaJsTransport;
  private readonly ended = new AbortController();
  /** Resolves when requests may be sent. */
  private ready: Promise<ApiVersionRanges>;
  private security: Security | null = null;
  private logInAgainAt: number | null = null;
  /** A broker reads nothing from a connection that is over its quota, so no request is late before then. */
  throttledUntil = Number.NEGATIVE_INFINITY;
  private stage: 'connecting' | 'askingVersions' | 'loggingIn' | 'open' = 'connecting';

  constructor(
    readonly address: BrokerAddress,
    private readonly settings: ClientSettings,
    security: SecuritySource,
  ) {
    this.transport = new KafkaJsTransport({
      ...address,
      clientId: settings['client.id'],
      connectionTimeout: Math.min(settings['socket.connection.setup.timeout.ms'], MAX_TIMER_MS),
      // Deferred, so that kafkajs's own report of a socket error comes first. That report names the cause.
      onClose: () => setImmediate(() => this.fail('the connection was closed')),
    });
    this.ready = abortable(this.open(security), this.ended.signal);
    this.ready.catch((error: unknown) => this.failWith(error));
  }

  get isAlive(): boolean {
    return !this.ended.signal.aborted;
  }

  /** `blocksForMs` is how long the broker may rightly hold the request. */
  async call<Name extends keyof Requests>(
    name: Name,
    request: Requests[Name]['request'],
    blocksForMs = 0,
  ): Promise<Requests[Name]['response']> {
    const reply = await this.exchange((versions) => this.transport.call(name, request, versions), blocksForMs);
    this.throttle((reply as { clientSideThrottleTime?: number }).clientSideThrottleTime ?? 0);
    return reply;
  }

  async send<Reply>(
    request: VersionedRequest<Reply>,
    blocksForMs = 0,
  ): Promise<Reply & { readonly throttleMs: number }> {
    const reply = await this.exchange((versions) => this.transport.send(request, versions), blocksForMs);
    this.throttle(reply.throttleMs);
    return reply;
  }

  async sendRaw(request: RawRequest): Promise<Buffer> {
    return (await this.exchange((versions) => this.transport.sendRaw(request, versions), 0)).payload;
  }

  close(reason = new KafkaError('KAFKA_UNREACHABLE', 'The connection to Kafka was closed.')): void {
    if (!this.isAlive) return;
    this.ended.abort(reason);
    this.transport.destroy(reason);
  }

  private throttle(ms: number): void {
    if (ms > 0) this.throttledUntil = performance.now() + ms;
  }

  private async open(source: SecuritySource): Promise<ApiVersionRanges> {
    this.security = source && (await source());
    this.ended.signal.throwIfAborted();
    const setupMs = this.settings['socket.connection.setup.timeout.ms'];
    await this.transport.connect(this.security?.tls() ?? null).finally(this.failAfter(setupMs));
    this.stage = 'askingVersions';
    const reply = await this.transport.call('ApiVersions', undefined, new Map()).finally(this.failAfter(setupMs));
    const versions = new Map(reply.apiVersions.map((range) => [range.apiKey, range]));
    this.stage = 'loggingIn';
    return this.logIn(versions);
  }

  private async logIn(versions: ApiVersionRanges): Promise<ApiVersionRanges> {
    const startedAt = performance.now();
    const lifetimeMs = await this.security?.login?.run(this.transport, versions, this.address, this.stage === 'open');
    if (lifetimeMs) this.logInAgainAt = startedAt + lifetimeMs * RENEW_SESSION_AT;
    return versions;
  }

  /** Later requests all wait on the new promise, and so keep their order. */
  private renewSession(): void {
    this.logInAgainAt = null;
    // kafkajs encodes a request over several microtasks, and none may be written in the middle of a login.
    const renewed = this.ready.then((versions) => nextTurn(versions)).then((versions) => this.logIn(versions));
    this.ready = abortable(renewed, this.ended.signal);
  }

  private async exchange<T>(send: (versions: ApiVersionRanges) => Promise<T>, blocksForMs: number): Promise<T> {
    const cancelTimeout = this.failAfter(this.settings['request.timeout.ms'] + blocksForMs);
    try {
      if (this.logInAgainAt !== null && performance.now() >= this.logInAgainAt && this.isAlive) this.renewSession();
      const versions = await this.ready;
      this.ended.signal.throwIfAborted();
      const reply = await send(versions);
      this.stage = 'open';
      return reply;
    } catch (error) {
      if (error instanceof UnsendableError) throw error;
      this.failWith(error);
      throw this.ended.signal.reason;
    } finally {
      cancelTimeout();
    }
  }

  /** Fails the connection after `ms`, not counting time under a quota. Returns a function that cancels this. */
  private failAfter(ms: number): () => void {
    const check = (): void => {
      const leftMs = this.throttledUntil + ms - performance.now();
      if (leftMs > 0) timer = setTimeout(check, Math.min(leftMs, MAX_TIMER_MS));
      else this.fail(`no answer in ${ms} ms`);
    };
    let timer = setTimeout(check, Math.min(ms, MAX_TIMER_MS));
    return () => clearTimeout(timer);
  }

  /** A refused login or certificate would be refused again, so it is not retriable. */
  private failWith(error: unknown): void {
    const remedy = this.security?.tlsRemedy(error);
    if (error instanceof KafkaError) this.close(error);
    else if (error instanceof ConnectError) {
      const code = this.stage === 'connecting' ? 'KAFKA_TLS_FAILED' : 'KAFKA_LOGIN_FAILED';
      this.close(new KafkaError(code, error.message));
    } else if (remedy) {
      const cause = messageOf(error).replace(/^.*SSL routines:[^:]*:([^:]*):.*$/s, '$1');
      const message = `TLS with the Kafka broker at ${formatAddress(this.address)} failed (${cause}). ${remedy}.`;
      this.close(new KafkaError('KAFKA_TLS_FAILED', message));
    } else this.fail(messageOf(error));
  }

  private fail(cause: string): void {
    const where = formatAddress(this.address);
    const usesTls = this.settings['security.protocol'].endsWith('SSL');
    const lost = `Lost the connection to the Kafka broker at ${where} (${cause}).`;
    const message = {
      connecting: `Cannot reach the Kafka broker at ${where} (${cause}). Check that it runs, and that ${usesTls ? 'security.protocol, ' : ''}bootstrap.servers and its advertised.listeners are right.`,
      askingVersions: `${where} did not answer as a Kafka broker (${cause}). ${UNANSWERED_HINT}.${usesTls ? ' It may want a client certificate.' : ''}`,
      loggingIn: this.security?.login ? lost : `${lost} If that listener wants a SASL login, set security.protocol.`,
      open: lost,
    }[this.stage];
    this.close(new KafkaError('KAFKA_UNREACHABLE', message));
  }
}

/**
 * At most one live connection to each broker. A broker answers a connection's requests in turn, so work that blocks, such as
 * a long poll or a join, has connections of its own.
 */
export class ConnectionPool {
  private readonly byAddress = new Map<string, BrokerConnection>();

  constructor(
    private readonly settings: ClientSettings,
    private readonly security: SecuritySource,
    /** The client's connections that are open, or null once it is closed. */
    private readonly registry: () => Set<BrokerConnection> | null,
  ) {}

  to(address: BrokerAddress): BrokerConnection {
    const key = formatAddress(address);
    const known = this.byAddress.get(key);
    if (known?.isAlive) return known;
    const registry = this.registry();
    if (!registry) throw new KafkaError('KAFKA_CLIENT_STOPPED', 'The Kafka client is closed.');
    if (known) registry.delete(known);
    const connection = new BrokerConnection(address, this.settings, this.security);
    this.byAddress.set(key, connection);
    registry.add(connection);
    return connection;
  }

  /** Until when a quota holds back the live connection to a broker. */
  throttledUntil(address: string): number {
    const connection = this.byAddress.get(address);
    return connection?.isAlive ? connection.throttledUntil : Number.NEGATIVE_INFINITY;
  }

  /** Later calls of `to` connect anew. */
  disconnect(): void {
    for (const connection of this.byAddress.values()) {
      connection.close();
      this.registry()?.delete(connection);
    }
    this.byAddress.clear();
  }
}
