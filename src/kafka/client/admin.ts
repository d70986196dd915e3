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
