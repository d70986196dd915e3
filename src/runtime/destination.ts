import type { Config, Logger } from '../api/index.js';
import { Admin, KafkaClient, producerSettings, TransactionSession } from '../kafka/index.js';
import { OffsetStore } from '../storage/offset-store.js';
import { TopicLog } from '../storage/topic-log.js';
import { adminConfig, producerConfig } from './config/client-configs.js';
import type { Environment } from './config/environment.js';
import { ownOffsetsTopic, taskTransactionalId } from './config/storage-topics.js';
import { topicCreationRules } from './config/topic-creation-rules.js';

const HOUR_MS = 3_600_000;
const MINUTE_MS = 60_000;

/** The topic configs that plugins ask about, from the broker's keys that are their defaults. */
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

/** The Kafka cluster that a connector produces to, reached with that connector's own client settings. */
export class Destination {
  private readonly clients = new Map<'producer' | 'admin', KafkaClient>();
  private offsets: Promise<OffsetStore | null> | null = null;

  constructor(
    private readonly environment: Environment,
    private readonly connector: Config,
    /** The connector's or the task's name, for client ids. */
    private readonly label: string,
    private readonly log: Logger,
  ) {}

  get producerConfig(): Config {
    return producerConfig(this.environment, this.connector, `connector-producer-${this.label}`);
  }

  get producerClient(): KafkaClient {
    return this.client('producer', () => this.producerConfig);
  }

  get admin(): Admin {
    const config = (): Config => adminConfig(this.environment, this.connector, `connector-adminclient-${this.label}`);
    return new Admin(this.client('admin', config));
  }

  /** What the topic has, or would be created with. Empty where the client may not see it. */
  async topicConfig(topic: string, signal: AbortSignal): Promise<Config> {
    const { admin, environment, connector } = this;
    const existing = await admin.topicConfig(topic, signal);
    if (existing) return existing;
    if ((await admin.partitionCount(topic, signal)) !== null) return {};
    const rules = environment.settings['topic.creation.enable'] ? topicCreationRules(connector) : null;
    return { ...topicDefaults((await admin.brokerConfig(signal)) ?? {}), ...rules?.(topic).configs };
  }

  /** Takes a task's transactional id over, which shuts out whoever ran the task before. */
  async claimTransactions(task: number, signal: AbortSignal): Promise<TransactionSession> {
    const id = taskTransactionalId(this.environment, this.connector.name ?? '', task);
    const timeoutMs = producerSettings.read(this.producerConfig)['transaction.timeout.ms'];
    const session = new TransactionSession(this.producerClient, id, timeoutMs);
    await session.init(signal);
    return session;
  }

  /** Null if the connector's offsets are in the worker's topic alone. */
  ownOffsets(signal: AbortSignal): Promise<OffsetStore | null> {
    this.offsets ??= this.openOffsets(signal);
    return this.offsets;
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

  private client(role: 'producer' | 'admin', config: () => Config): KafkaClient {
    const client = this.clients.get(role) ?? new KafkaClient(config(), this.log);
    this.clients.set(role, client);
    return client;
  }
}
