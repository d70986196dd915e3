import type { Config } from '../../api/index.js';
import type { BrokerAddress } from '../protocol/addresses.js';
import { ErrorCode, errorCodeOf, KafkaError, throwIfRefused } from '../protocol/errors.js';
import { UnsendableError } from '../transport/kafkajs.js';
import type { Requests } from '../transport/requests.js';
import type { KafkaClient } from './client.js';

const TOPIC_RESOURCE = 2;
const BROKER_RESOURCE = 4;
const MISSING_OR_DENIED: readonly number[] = [
  ErrorCode.UNKNOWN_TOPIC_OR_PARTITION,
  ErrorCode.TOPIC_AUTHORIZATION_FAILED,
  ErrorCode.CLUSTER_AUTHORIZATION_FAILED,
];
const UNSUPPORTED: readonly unknown[] = [
  ErrorCode.INVALID_REQUEST,
  ErrorCode.UNSUPPORTED_VERSION,
  ErrorCode.POLICY_VIOLATION,
];

/** A controller takes only so many partitions and configs in one request. */
const TOPICS_PER_REQUEST = 20;

interface NewTopic {
  readonly name: string;
  /** For this and for `replicationFactor`, -1 means the broker's default. */
  readonly partitions: number;
  readonly replicationFactor: number;
  readonly configs: Config;
}

/** Administrative requests. All but `clusterId` wait out an outage until their signal aborts. */
export class Admin {
  constructor(private readonly client: KafkaClient) {}

  async clusterId(signal: AbortSignal): Promise<string> {
    return (await this.client.metadata([], false, signal)).clusterId;
  }

  /** Null if there is no such topic. Asking does not create it. */
  async partitionCount(topic: string, signal: AbortSignal): Promise<number | null> {
    return (await this.partitionCounts([topic], signal))[0] ?? null;
  }

  /** Those of the topics that do not exist. Asking does not create them. */
  async missingTopics(names: readonly string[], signal: AbortSignal): Promise<string[]> {
    const counts = await this.partitionCounts(names, signal);
    return names.filter((_, index) => counts[index] === null);
  }

  /** Returns false if the topic already existed. Either way, a broker knows the topic when this resolves. */
  async createTopic(topic: NewTopic, signal: AbortSignal): Promise<boolean> {
    return (await this.createTopics([topic], signal)).length > 0;
  }

  /** Returns the names of the topics that did not exist already. A broker knows them all when this resolves. */
  async createTopics(topics: readonly NewTopic[], signal: AbortSignal): Promise<string[]> {
    const created: string[] = [];
    for (let first = 0; first < topics.length; first += TOPICS_PER_REQUEST) {
      const some = topics.slice(first, first + TOPICS_PER_REQUEST);
      await this.client.retrying(() => this.requestTopics(some, created, signal), signal);
    }
    const names = topics.map(({ name }) => name);
    await this.client.retrying(async () => {
      const [unknown] = await this.missingTopics(names, signal);
      if (unknown !== undefined)
        throwIfRefused(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, `describe the new topic ${unknown}`);
    }, signal);
    return created;
  }

  /** The effective config. Null if there is no such topic, or the client cannot see it. */
  topicConfig(topic: string, signal: AbortSignal): Promise<Config | null> {
    const resources = [{ type: TOPIC_RESOURCE, name: topic }];
    const describe = async (): Promise<Config | null> =>
      configOf(await this.client.callAny('DescribeConfigs', { resources }, signal), `the topic ${topic}`);
    return this.client.retrying(describe, signal).catch(nullIfUnsupported);
  }

  /** The effective config of one of the brokers. Null if the client cannot see it. */
  brokerConfig(signal: AbortSignal): Promise<Config | null> {
    const describe = async (): Promise<Config | null> => {
      const { brokers } = await this.client.metadata([], false, signal);
      // A broker that is down may still be listed, so each attempt may take another.
      const [nodeId, broker] = [...brokers][Math.floor(Math.random() * brokers.size)] as [number, BrokerAddress];
      const resources = [{ type: BROKER_RESOURCE, name: String(nodeId) }];
      return configOf(await this.client.shared.to(broker).call('DescribeConfigs', { resources }), 'a broker');
    };
    return this.client.retrying(describe, signal).catch(nullIfUnsupported);
  }

  private partitionCounts(names: readonly string[], signal: AbortSignal): Promise<(number | null)[]> {
    return this.client.retrying(async () => {
      const { topics } = await this.client.metadata(names, false, signal);
      return names.map((name) => {
        const route = topics.get(name);
        if (!route || route.errorCode === ErrorCode.UNKNOWN_TOPIC_OR_PARTITION) return null;
        throwIfRefused(route.errorCode, `describe the topic ${name}`);
        return route.leaders.length;
      });
    }, signal);
  }

  /** One attempt. It adds to `created` as it goes, since a later attempt would find those topics existing. */
  private async requestTopics(topics: readonly NewTopic[], created: string[], signal: AbortSignal): Promise<void> {
    const { controller } = await this.client.metadata([], false, signal);
    if (!controller) throw new KafkaError('KAFKA_NOT_READY', 'The Kafka cluster has no controller.');
    const { topicErrors } = await this.client.shared.to(controller).call('CreateTopics', {
      topics: topics.map(({ name, partitions, replicationFactor, configs }) => ({
        topic: name,
        numPartitions: partitions,
        replicationFactor,
        configEntries: Object.entries(configs).map(([key, value]) => ({ name: key, value })),
      })),
      timeout: this.client.settings['request.timeout.ms'],
    });
    created.push(...topicErrors.flatMap(({ topic, errorCode }) => (errorCode === ErrorCode.NONE ? [topic] : [])));
    for (const { name } of topics) {
      const { errorCode = -1, errorMessage } = topicErrors.find(({ topic }) => topic === name) ?? {};
      if (errorCode !== ErrorCode.TOPIC_ALREADY_EXISTS)
        throwIfRefused(errorCode, `create the topic ${name}`, errorMessage);
    }
  }
}

/** Services that only speak Kafka's protocol, such as Event Hubs, describe no configs or only some. */
function nullIfUnsupported(error: unknown): null {
  if (error instanceof UnsendableError || UNSUPPORTED.includes(errorCodeOf(error))) return null;
  throw error;
}

function configOf({ resources: [result] }: Requests['DescribeConfigs']['response'], subject: string): Config | null {
  if (!result || MISSING_OR_DENIED.includes(result.errorCode)) return null;
  throwIfRefused(result.errorCode, `describe the config of ${subject}`, result.errorMessage);
  return Object.fromEntries(result.configEntries.map(({ configName, configValue }) => [configName, configValue ?? '']));
}
