export { Admin } from './client/admin.js';
export { KafkaClient } from './client/client.js';
export { GroupClient, type JoinResult, type Membership } from './client/group-client.js';
export { keysWithoutEffect } from './client/ineffective-settings.js';
export {
  adminSettings,
  clientSettings,
  consumerSettings,
  heartbeatProblems,
  producerSettings,
} from './client/settings.js';
export { type ConsumerAssignment, GroupConsumer } from './consumer/group-consumer.js';
export { GroupOffsets } from './consumer/group-offsets.js';
export { describeTopics, type TopicSelection } from './consumer/subscription.js';
export { fetchRecord } from './fetch/fetch-record.js';
export { type FetchedBatch, Fetcher } from './fetch/fetcher.js';
export { listOffsets } from './fetch/partition-offsets.js';
export { TopicReader } from './fetch/topic-reader.js';
export type { FetchedRecord } from './fetch/visible-records.js';
export type { EnsureTopics } from './producer/metadata-updater.js';
export { Producer } from './producer/producer.js';
export { TransactionSession } from './producer/session.js';
export { partitionOfKey } from './producer/topic-queue.js';
export { type Position, partitionName, partitionsOf, type TopicPartition } from './protocol/addresses.js';
export { ErrorCode, errorCodeOf, KafkaError } from './protocol/errors.js';
export { type EncodedHeaders, encodeHeaders, NO_HEADERS } from './records/batch-format.js';
export { JAAS_FILE_PROPERTY, moduleOfJaasFile } from './sasl/jaas.js';
export { adoptKeytab } from './sasl/settings.js';
export { type Traffic, threadTraffic } from './transport/traffic.js';
