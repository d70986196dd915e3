import { type Config, type Logger, sleep } from '../../api/index.js';
import { abortable } from '../../support/waiting.js';
import { type BrokerAddress, formatAddress } from '../protocol/addresses.js';
import { isRetriable, KafkaError } from '../protocol/errors.js';
import type { Requests } from '../transport/requests.js';
import { type BrokerConnection, ConnectionPool, type SecuritySource, securitySource } from './broker-connection.js';
import { type ClientSettings, clientSettings } from './settings.js';

/** Leaders move and topics appear within a moment, so only a longer outage is worth a warning. */
const QUIET_OUTAGE_MS = 3000;
const WARNING_INTERVAL_MS = 30_000;

export interface TopicRoute {
  readonly errorCode: number;
  readonly isInternal?: boolean;
  /** By partition. Null where there is no leader just now. */
  readonly leaders: readonly (BrokerAddress | null)[];
}

export interface ClusterMetadata {
  readonly clusterId: string;
  readonly controller: BrokerAddress | null;
  readonly anyBroker: (BrokerAddress & { readonly nodeId: number }) | null;
  readonly topics: ReadonlyMap<string, TopicRoute>;
}

/** Paces the retries of one piece of work, and warns when they go on. */
export class KafkaBackoff {
  private failures = 0;
  private failingSince = 0;
  private warnAt = 0;

  constructor(
    private readonly settings: ClientSettings,
    private readonly log: Logger,
    private readonly onFailure: (error: KafkaError, isLasting: boolean) => void,
  ) {}

  reset(): void {
    this.failures = 0;
  }

  nextDelayMs(error: KafkaError): number {
    const now = performance.now();
    if (this.failures === 0) [this.failingSince, this.warnAt] = [now, now + QUIET_OUTAGE_MS];
    this.onFailure(error, now - this.failingSince >= QUIET_OUTAGE_MS);
    if (now < this.warnAt) this.log.debug(`${error.message} Trying again.`);
    else {
      this.log.warn(`${error.message} Trying again.`);
      this.warnAt = now + WARNING_INTERVAL_MS;
    }
    const doubled = this.settings['retry.backoff.ms'] * 2 ** Math.min(this.failures++, 20);
    return Math.min(doubled, this.settings['retry.backoff.max.ms']);
  }
}

/** The way to one Kafka cluster. It connects when first used. */
export class KafkaClient {
  readonly settings: ClientSettings;
  /** For requests that a broker answers at once. */
  readonly shared: ConnectionPool;
  /** The latest failure after which some work was tried again. */
  lastRetried: KafkaError | null = null;
  private readonly security: SecuritySource;
  private open: Set<BrokerConnection> | null = new Set();
  private brokers: readonly BrokerAddress[] = [];
  private lastAnswered: BrokerAddress | null = null;
  /** The broker that is asked last. */
  private suspect: BrokerAddress | null = null;

  constructor(
    config: Config,
    readonly log: Logger,
  ) {
    this.settings = clientSettings.read(config);
    this.security = securitySource(this.settings);
    this.shared = this.newPool();
  }

  newPool(): ConnectionPool {
    return new ConnectionPool(this.settings, this.security, () => this.open);
  }

  newBackoff(): KafkaBackoff {
    return new KafkaBackoff(this.settings, this.log, (error, isLasting) => {
      this.lastRetried = error;
      if (isLasting) this.preferAnotherBroker();
    });
  }

  /** A broker that is cut off from its controller goes on answering, with what it knew then. */
  preferAnotherBroker(): void {
    this.suspect = this.lastAnswered;
  }

  /** Asks each known broker in turn, and then those of `bootstrap.servers`, until one answers. */
  async callAny<Name extends keyof Requests>(
    name: Name,
    request: Requests[Name]['request'],
    signal: AbortSignal,
  ): Promise<Requests[Name]['response']> {
    let failure: unknown;
    for (const address of this.candidates()) {
      try {
        const reply = await abortable(this.shared.to(address).call(name, request), signal);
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

  /** Null asks for every topic. */
  async metadata(topics: readonly string[] | null, autoCreate: boolean, signal: AbortSignal): Promise<ClusterMetadata> {
    // kafkajs takes an empty list for "every topic".
    const names = topics?.length === 0 ? ['__consumer_offsets'] : (topics ?? []);
    const reply = await this.callAny('Metadata', { topics: names, allowAutoTopicCreation: autoCreate }, signal);
    const brokers = new Map(reply.brokers.map(({ nodeId, host, port }) => [nodeId, { host, port }]));
    if (brokers.size === 0) {
      this.preferAnotherBroker();
      throw new KafkaError('A Kafka broker that is still starting knows of no brokers or topics.', null, true);
    }
    this.brokers = [...brokers.values()];
    const routes = reply.topicMetadata.map(
      ({ topic, topicErrorCode, isInternal, partitionMetadata }): [string, TopicRoute] => {
        const inOrder = partitionMetadata.sort((a, b) => a.partitionId - b.partitionId);
        return [
          topic,
          { errorCode: topicErrorCode, isInternal, leaders: inOrder.map(({ leader }) => brokers.get(leader) ?? null) },
        ];
      },
    );
    return {
      clusterId: reply.clusterId,
      controller: brokers.get(reply.controllerId) ?? null,
      anyBroker: reply.brokers[0] ?? null,
      topics: new Map(routes),
    };
  }

  /** Repeats an attempt until it succeeds, fails for good, or the signal aborts. */
  async retrying<T>(attempt: () => Promise<T>, signal: AbortSignal): Promise<T> {
    const backoff = this.newBackoff();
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

  /** Each once, since one that hangs takes `request.timeout.ms` every time. */
  private candidates(): BrokerAddress[] {
    const known = [this.lastAnswered ?? [], this.brokers, this.settings['bootstrap.servers']].flat();
    const byName = new Map(known.map((address) => [formatAddress(address), address]));
    const { suspect } = this;
    return suspect && byName.delete(formatAddress(suspect)) ? [...byName.values(), suspect] : [...byName.values()];
  }
}
