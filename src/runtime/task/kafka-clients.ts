import { type Config, ConfigError, type Logger, messageOf } from '../../api/index.js';
import type { ClientTraffic } from '../../api/report.js';
import {
  adminConfig,
  consumerConfig,
  producerConfig,
  type WorkerEnvironment,
} from '../../config/effective/environment.js';
import { ownOffsetsTopic, taskTransactionalId } from '../../config/effective/storage-topics.js';
import { type NewTopicSpec, topicCreationRules } from '../../config/settings/topic-creation.js';
import { allowedStoreProblems } from '../../config/validation/allowed-stores.js';
import {
  Admin,
  ErrorCode,
  KafkaClient,
  KafkaError,
  producerSettings,
  TransactionSession,
  threadTraffic,
} from '../../kafka/index.js';
import { OffsetStore } from '../../storage/offset-store.js';
import { TopicLog } from '../../storage/topic-log.js';

type Role = ClientTraffic['role'];

const ROLES: readonly Role[] = ['producer', 'consumer', 'admin'];
const HOUR_MS = 3_600_000;
const MINUTE_MS = 60_000;

/** The defaults of the topic configs that plugins ask about, from the broker's config. */
function topicDefaults(broker: Config): Config {
  const scaled = (key: string, unitMs: number): string | undefined =>
    broker[key] ? String(Math.max(-1, Number(broker[key]) * unitMs)) : undefined;
  const retention =
    broker['log.retention.ms'] || scaled('log.retention.minutes', MINUTE_MS) || scaled('log.retention.hours', HOUR_MS);
  const inherited = Object.entries(broker).flatMap(([key, value]) =>
    /^log\.(cleanup\.policy|message\.timestamp\.|retention\.bytes)/.test(key)
      ? [[key.slice('log.'.length), value]]
      : [],
  );
  return { ...Object.fromEntries(inherited), ...(retention && { 'retention.ms': retention }) };
}

/** Clients for the Kafka cluster that a connector produces to or reads from, with that connector's own settings. */
export class ConnectorKafkaClients {
  private readonly clients = new Map<Role, KafkaClient>();
  private offsets: Promise<OffsetStore | null> | null = null;

  constructor(
    private readonly environment: WorkerEnvironment,
    private readonly connector: Config,
    /** The connector's or the task's name, for client ids. */
    private readonly label: string,
    private readonly log: Logger,
    private readonly holdsLease?: () => boolean,
  ) {}

  get producerConfig(): Config {
    return producerConfig(this.environment, this.connector, `connector-producer-${this.label}`);
  }

  get producerClient(): KafkaClient {
    return this.client('producer');
  }

  get consumerConfig(): Config {
    return consumerConfig(this.environment, this.connector, `connector-consumer-${this.label}`);
  }

  /** Two members with one `group.instance.id` would fence each other, so each task after the first adds its number. */
  memberConfig(task: number): Config {
    const config = this.consumerConfig;
    const instanceId = config['group.instance.id']?.trim();
    return instanceId && task > 0 ? { ...config, 'group.instance.id': `${instanceId}-${task}` } : config;
  }

  get consumerClient(): KafkaClient {
    return this.client('consumer');
  }

  get adminConfig(): Config {
    return adminConfig(this.environment, this.connector, `connector-adminclient-${this.label}`);
  }

  get adminClient(): KafkaClient {
    return this.client('admin');
  }

  get admin(): Admin {
    return new Admin(this.adminClient);
  }

  /** A topic that exists is left alone. `keys` names the settings that gave the spec. */
  async ensureTopics(
    names: readonly string[],
    specOf: (topic: string) => NewTopicSpec,
    keys: string,
    signal: AbortSignal,
  ): Promise<void> {
    try {
      const missing = (await this.admin.missingTopics(names, signal)).map((name) => ({ name, ...specOf(name) }));
      if (missing.length === 0) return;
      for (const name of await this.admin.createTopics(missing, signal)) this.log.info(`Created the topic ${name}`);
    } catch (error) {
      signal.throwIfAborted();
      const message = `${messageOf(error)} Check the connector's ${keys} keys.`;
      throw new KafkaError('TOPIC_CREATION_FAILED', message);
    }
  }

  /** The config that the topic has, or would be created with. Empty if the client may not see it. */
  async topicConfig(topic: string, signal: AbortSignal): Promise<Config> {
    const { admin, environment, connector } = this;
    const existing = await admin.topicConfig(topic, signal);
    if (existing) return existing;
    try {
      // The topic may have been created just now.
      if ((await admin.partitionCount(topic, signal)) !== null) return (await admin.topicConfig(topic, signal)) ?? {};
    } catch (error) {
      if (error instanceof KafkaError && error.errorCode === ErrorCode.TOPIC_AUTHORIZATION_FAILED) return {};
      throw error;
    }
    const rules = environment.settings['topic.creation.enable'] ? topicCreationRules(connector) : null;
    return { ...topicDefaults((await admin.brokerConfig(signal)) ?? {}), ...rules?.(topic).configs };
  }

  /** Takes a task's transactional id over, which fences whoever ran the task before. */
  async claimTransactions(
    task: number,
    signal: AbortSignal,
    timeoutMs = producerSettings.read(this.producerConfig)['transaction.timeout.ms'],
  ): Promise<TransactionSession> {
    const id = taskTransactionalId(this.environment, this.connector.name ?? '', task);
    const session = new TransactionSession(this.producerClient, id, timeoutMs);
    await session.init(signal);
    return session;
  }

  /** Null if the connector's offsets are in the worker's topic alone. */
  ownOffsets(signal: AbortSignal): Promise<OffsetStore | null> {
    this.offsets ??= this.openOffsets(signal).catch((error: unknown) => {
      // One caller's time limit must not fail every later one.
      this.offsets = null;
      throw error;
    });
    return this.offsets;
  }

  /** What this thread's clients with these ids have sent and received, also those of the task's earlier runs. */
  traffic(): ClientTraffic[] {
    return ROLES.flatMap((role) => {
      const byClientId = threadTraffic([this[`${role}Config`]['client.id']?.trim() ?? '']);
      return [...byClientId].map(([clientId, traffic]) => ({ role, clientId, ...traffic }));
    });
  }

  /** Resets the producers' connections, which also drops the requests that the kernel has yet to send. */
  cutOffProducers(): void {
    void this.clients.get('producer')?.close();
  }

  async close(): Promise<void> {
    const closing = [...this.clients.values()].map((client) => client.close());
    await Promise.all([...closing, this.offsets?.then((store) => store?.stop()).catch(() => {})]);
  }

  private async openOffsets(signal: AbortSignal): Promise<OffsetStore | null> {
    const topic = ownOffsetsTopic(this.environment, this.connector);
    if (!topic) return null;
    // A reader's failure comes out of the next read.
    const store = new OffsetStore(new TopicLog(this.producerClient, topic, this.log, () => {}), this.log);
    await store.start(signal);
    return store;
  }

  private client(role: Role): KafkaClient {
    const known = this.clients.get(role);
    if (known) return known;
    // A config that was stored before the paths were confined still reaches here, as when its offsets are read.
    const problems = allowedStoreProblems(this.environment, this.connector);
    if (problems.length > 0) throw new ConfigError(problems);
    const client = new KafkaClient(this[`${role}Config`], this.log, this.holdsLease);
    this.clients.set(role, client);
    return client;
  }
}
