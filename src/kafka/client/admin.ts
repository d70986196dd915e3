import type { Config } from '../../api/index.js';
import { ErrorCode, KafkaError, throwIfRefused } from '../protocol/errors.js';
import type { Requests } from '../transport/requests.js';
import type { KafkaClient } from './client.js';

const TOPIC_RESOURCE = 2;
const BROKER_RESOURCE = 4;
const MISSING_OR_DENIED: readonly number[] = [
  ErrorCode.UNKNOWN_TOPIC_OR_PARTITION,
  ErrorCode.TOPIC_AUTHORIZATION_FAILED,
  ErrorCode.CLUSTER_AUTHORIZATION_FAILED,
];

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
  partitionCount(topic: string, signal: AbortSignal): Promise<number | null> {
    return this.client.retrying(async () => {
      const route = (await this.client.metadata([topic], false, signal)).topics.get(topic);
      if (!route || route.errorCode === ErrorCode.UNKNOWN_TOPIC_OR_PARTITION) return null;
      throwIfRefused(route.errorCode, `describe the topic ${topic}`);
      return route.leaders.length;
    }, signal);
  }

  /** Returns false if the topic already existed. Either way, a broker knows the topic when this resolves. */
  async createTopic({ name, partitions, replicationFactor, configs }: NewTopic, signal: AbortSignal): Promise<boolean> {
    const configEntries = Object.entries(configs).map(([key, value]) => ({ name: key, value }));
    const request = {
      topics: [{ topic: name, numPartitions: partitions, replicationFactor, configEntries }],
      timeout: this.client.settings['request.timeout.ms'],
    };
    const created = await this.client.retrying(async () => {
      const { controller } = await this.client.metadata([], false, signal);
      if (!controller) throw new KafkaError('KAFKA_NOT_READY', 'The Kafka cluster has no controller.');
      const [result] = (await this.client.shared.to(controller).call('CreateTopics', request)).topicErrors;
      if (result?.errorCode === ErrorCode.TOPIC_ALREADY_EXISTS) return false;
      throwIfRefused(result?.errorCode ?? -1, `create the topic ${name}`, result?.errorMessage);
      return true;
    }, signal);
    await this.client.retrying(async () => {
      if ((await this.partitionCount(name, signal)) !== null) return;
      throwIfRefused(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, `describe the new topic ${name}`);
    }, signal);
    return created;
  }

  /** The effective config. Null if there is no such topic, or the client may not see it. */
  topicConfig(topic: string, signal: AbortSignal): Promise<Config | null> {
    const resources = [{ type: TOPIC_RESOURCE, name: topic }];
    return this.client.retrying(
      async () => configOf(await this.client.callAny('DescribeConfigs', { resources }, signal), `the topic ${topic}`),
      signal,
    );
  }

  /** The effective config of one of the brokers. Null if the client may not see it. */
  brokerConfig(signal: AbortSignal): Promise<Config | null> {
    return this.client.retrying(async () => {
      const { anyBroker } = await this.client.metadata([], false, signal);
      if (!anyBroker) throw new KafkaError('KAFKA_NOT_READY', 'The Kafka cluster lists no broker.');
      const resources = [{ type: BROKER_RESOURCE, name: String(anyBroker.nodeId) }];
      return configOf(await this.client.shared.to(anyBroker).call('DescribeConfigs', { resources }), 'a broker');
    }, signal);
  }
}

function configOf({ resources: [result] }: Requests['DescribeConfigs']['response'], subject: string): Config | null {
  if (!result || MISSING_OR_DENIED.includes(result.errorCode)) return null;
  throwIfRefused(result.errorCode, `describe the config of ${subject}`, result.errorMessage);
  return Object.fromEntries(result.configEntries.map(({ configName, configValue }) => [configName, configValue ?? '']));
}
