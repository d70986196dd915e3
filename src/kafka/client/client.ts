import { type Config, type ConnectError, type Logger, sleep } from '../../api/index.js';
import { Backoff } from '../../support/backoff.js';
import { isRetriable } from '../../support/error-codes.js';
import { abortable } from '../../support/waiting.js';
import { type BrokerAddress, formatAddress } from '../protocol/addresses.js';
import { KafkaError } from '../protocol/errors.js';
import type { Requests } from '../transport/requests.js';
import { type BrokerConnection, ConnectionPool, type SecuritySource, securitySource } from './broker-connection.js';
import { type ClusterMetadata, metadataRequest } from './metadata-request.js';
import { type ClientSettings, clientSettings } from './settings.js';

/** Leaders move and topics appear within a moment, so only a longer outage is worth a warning. */
const QUIET_OUTAGE_MS = 3000;
const WARNING_INTERVAL_MS = 30_000;

/** Paces the retries of one piece of work, and warns when they go on. */
export class KafkaBackoff {
  private readonly delays: Backoff;
  private failingSince = 0;
  private warnAt = 0;

  constructor(private readonly client: KafkaClient) {
    this.delays = new Backoff(client.settings['retry.backoff.ms'], client.settings['retry.backoff.max.ms']);
  }

  reset(): void {
    this.delays.reset();
  }

  nextDelayMs(error: ConnectError): number {
    const { client } = this;
    const now = performance.now();
    if (this.delays.failures === 0) [this.failingSince, this.warnAt] = [now, now + QUIET_OUTAGE_MS];
    client.lastRetried = error;
    if (now - this.failingSince >= QUIET_OUTAGE_MS) client.preferAnotherBroker();
    const level = now < this.warnAt ? 'debug' : 'warn';
    if (level === 'warn') this.warnAt = now + WARNING_INTERVAL_MS;
    client.log[level](`${error.message} Trying again.`);
    return this.delays.nextDelayMs();
  }
}

/** The client of one Kafka cluster. It connects when first used. */
export class KafkaClient {
  readonly settings: ClientSettings;
  /** The connections for requests that a broker answers at once. */
  readonly shared: ConnectionPool;
  /** The latest failure after which some work was tried again. */
  lastRetried: ConnectError | null = null;
  /** As the latest metadata has them. The brokers are by node id. */
  clusterId: string | null = null;
  brokers: ReadonlyMap<number, BrokerAddress> = new Map();
  private readonly security: SecuritySource;
  private open: Set<BrokerConnection> | null = new Set();
  private lastAnswered: BrokerAddress | null = null;
  /** A broker that has failed or may be out of date, and so is asked last. */
  private suspect: BrokerAddress | null = null;

  constructor(
    config: Config,
    readonly log: Logger,
    /** False once another worker may have the work that this client writes for. */
    private readonly holdsLease: () => boolean = () => true,
  ) {
    this.settings = clientSettings.read(config);
    this.security = securitySource(this.settings);
    this.shared = this.newPool();
  }

  /** Producers and transactions call this at the last moment before each write. */
  requireLease(): void {
    if (this.holdsLease()) return;
    throw new KafkaError('KAFKA_CLIENT_STOPPED', 'The worker has lost its place in the group, so it writes nothing.');
  }

  newPool(): ConnectionPool {
    return new ConnectionPool(this.settings, this.security, () => this.open);
  }

  /**
   * Asks the broker that last answered after all others. A broker that is cut off from its controller goes on
   * answering, with stale metadata.
   */
  preferAnotherBroker(): void {
    this.suspect = this.lastAnswered;
  }

  callAny<Name extends keyof Requests>(
    name: Name,
    request: Requests[Name]['request'],
    signal: AbortSignal,
  ): Promise<Requests[Name]['response']> {
    return this.askAny((connection) => connection.call(name, request), signal);
  }

  /** A null `topics` asks for every topic. */
  async metadata(topics: readonly string[] | null, autoCreate: boolean, signal: AbortSignal): Promise<ClusterMetadata> {
    const metadata = await this.askAny((connection) => connection.send(metadataRequest(topics, autoCreate)), signal);
    if (metadata.brokers.size === 0) {
      this.preferAnotherBroker();
      throw new KafkaError('KAFKA_NOT_READY', 'A Kafka broker that is still starting knows of no brokers or topics.');
    }
    this.brokers = metadata.brokers;
    this.clusterId = metadata.clusterId;
    return metadata;
  }

  /** Resolves once any broker answers. All are asked at once, so that one which hangs does not hide the others. */
  async ping(signal: AbortSignal): Promise<void> {
    const asking = this.candidates().map(async (address) => this.shared.to(address).send(metadataRequest([], false)));
    await abortable(Promise.any(asking), signal).catch((error: unknown) => {
      throw error instanceof AggregateError ? error.errors[0] : error;
    });
  }

  /** Repeats an attempt until it succeeds, fails for good, or the signal aborts. */
  async retrying<T>(attempt: () => Promise<T>, signal: AbortSignal): Promise<T> {
    const backoff = new KafkaBackoff(this);
    for (;;) {
      try {
        return await abortable(attempt(), signal);
      } catch (error) {
        if (signal.aborted || !isRetriable(error)) throw error;
        await sleep(backoff.nextDelayMs(error), signal);
      }
    }
  }

  async close(): Promise<void> {
    for (const connection of this.open ?? []) connection.close();
    this.open = null;
  }

  /** Asks each known broker in turn, and then those of `bootstrap.servers`, until one answers. */
  private async askAny<T>(exchange: (connection: BrokerConnection) => Promise<T>, signal: AbortSignal): Promise<T> {
    let failure: unknown;
    for (const address of this.candidates()) {
      try {
        const reply = await abortable(exchange(this.shared.to(address)), signal);
        this.lastAnswered = address;
        return reply;
      } catch (error) {
        // A caller that gave up may have been waiting on a broker that hangs.
        this.suspect = address;
        if (signal.aborted || !isRetriable(error)) throw error;
        failure = error;
      }
    }
    throw failure;
  }

  /** Lists each broker only once, since one that hangs takes `request.timeout.ms` every time it is asked. */
  private candidates(): BrokerAddress[] {
    const known = [this.lastAnswered ?? [], [...this.brokers.values()], this.settings['bootstrap.servers']].flat();
    const byName = new Map(known.map((address) => [formatAddress(address), address]));
    const { suspect } = this;
    return suspect && byName.delete(formatAddress(suspect)) ? [...byName.values(), suspect] : [...byName.values()];
  }
}
