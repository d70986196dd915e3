import { ConnectError, type ErrorPolicy } from '../../api/index.js';
import { kafkaError } from './error-codes.js';

/**
 * The codes that pass by themselves. Java's client retries most of them, and gives up on some faults of a broker, such
 * as UNKNOWN_SERVER_ERROR. Penstock retries those too, since each of its requests is safe to repeat.
 */
const TRANSIENT = {
  UNKNOWN_SERVER_ERROR: -1,
  CORRUPT_MESSAGE: 2,
  UNKNOWN_TOPIC_OR_PARTITION: 3,
  LEADER_NOT_AVAILABLE: 5,
  NOT_LEADER_OR_FOLLOWER: 6,
  REQUEST_TIMED_OUT: 7,
  BROKER_NOT_AVAILABLE: 8,
  REPLICA_NOT_AVAILABLE: 9,
  NETWORK_EXCEPTION: 13,
  COORDINATOR_LOAD_IN_PROGRESS: 14,
  COORDINATOR_NOT_AVAILABLE: 15,
  NOT_COORDINATOR: 16,
  NOT_ENOUGH_REPLICAS: 19,
  NOT_ENOUGH_REPLICAS_AFTER_APPEND: 20,
  NOT_CONTROLLER: 41,
  CONCURRENT_TRANSACTIONS: 51,
  TRANSACTION_COORDINATOR_FENCED: 52,
  KAFKA_STORAGE_ERROR: 56,
  FETCH_SESSION_ID_NOT_FOUND: 70,
  INVALID_FETCH_SESSION_EPOCH: 71,
  LISTENER_NOT_FOUND: 72,
  FENCED_LEADER_EPOCH: 74,
  UNKNOWN_LEADER_EPOCH: 75,
  OFFSET_NOT_AVAILABLE: 78,
  UNSTABLE_OFFSET_COMMIT: 88,
  THROTTLING_QUOTA_EXCEEDED: 89,
  UNKNOWN_TOPIC_ID: 100,
  INCONSISTENT_TOPIC_ID: 103,
  FETCH_SESSION_TOPIC_ID_ERROR: 106,
} as const;

/** The error codes of the requests that Penstock sends. Any other is taken for UNKNOWN_SERVER_ERROR. */
export const ErrorCode = {
  ...TRANSIENT,
  NONE: 0,
  OFFSET_OUT_OF_RANGE: 1,
  MESSAGE_TOO_LARGE: 10,
  OFFSET_METADATA_TOO_LARGE: 12,
  INVALID_TOPIC: 17,
  RECORD_LIST_TOO_LARGE: 18,
  INVALID_REQUIRED_ACKS: 21,
  ILLEGAL_GENERATION: 22,
  INCONSISTENT_GROUP_PROTOCOL: 23,
  INVALID_GROUP_ID: 24,
  UNKNOWN_MEMBER_ID: 25,
  INVALID_SESSION_TIMEOUT: 26,
  REBALANCE_IN_PROGRESS: 27,
  INVALID_COMMIT_OFFSET_SIZE: 28,
  TOPIC_AUTHORIZATION_FAILED: 29,
  GROUP_AUTHORIZATION_FAILED: 30,
  CLUSTER_AUTHORIZATION_FAILED: 31,
  INVALID_TIMESTAMP: 32,
  UNSUPPORTED_SASL_MECHANISM: 33,
  ILLEGAL_SASL_STATE: 34,
  UNSUPPORTED_VERSION: 35,
  TOPIC_ALREADY_EXISTS: 36,
  INVALID_PARTITIONS: 37,
  INVALID_REPLICATION_FACTOR: 38,
  INVALID_CONFIG: 40,
  INVALID_REQUEST: 42,
  UNSUPPORTED_FOR_MESSAGE_FORMAT: 43,
  POLICY_VIOLATION: 44,
  OUT_OF_ORDER_SEQUENCE_NUMBER: 45,
  DUPLICATE_SEQUENCE_NUMBER: 46,
  INVALID_PRODUCER_EPOCH: 47,
  INVALID_TXN_STATE: 48,
  INVALID_PRODUCER_ID_MAPPING: 49,
  INVALID_TRANSACTION_TIMEOUT: 50,
  TRANSACTIONAL_ID_AUTHORIZATION_FAILED: 53,
  OPERATION_NOT_ATTEMPTED: 55,
  SASL_AUTHENTICATION_FAILED: 58,
  UNKNOWN_PRODUCER_ID: 59,
  NON_EMPTY_GROUP: 68,
  GROUP_ID_NOT_FOUND: 69,
  UNSUPPORTED_COMPRESSION_TYPE: 76,
  MEMBER_ID_REQUIRED: 79,
  GROUP_MAX_SIZE_REACHED: 81,
  FENCED_INSTANCE_ID: 82,
  GROUP_SUBSCRIBED_TO_TOPIC: 86,
  INVALID_RECORD: 87,
  PRODUCER_FENCED: 90,
  TRANSACTION_ABORTABLE: 120,
} as const;

const NAMES: ReadonlyMap<number, string> = new Map(Object.entries(ErrorCode).map(([name, code]) => [code, name]));

const FENCED = 'Either a newer run of the task has taken over, or a transaction outlived transaction.timeout.ms';
const NO_KEY =
  'A compacted topic refuses records that have no key. Give them one, as with a primary key on their table, ' +
  "or set the topic's cleanup.policy to delete";

const REMEDIES: ReadonlyMap<number, string> = new Map([
  [ErrorCode.MESSAGE_TOO_LARGE, "Raise the topic's max.message.bytes, or set a compression.type"],
  [ErrorCode.RECORD_LIST_TOO_LARGE, "Raise the topic's segment.bytes"],
  [ErrorCode.INVALID_TOPIC, 'A topic name has 1 to 249 letters, digits, dots, underscores or hyphens'],
  [ErrorCode.TRANSACTIONAL_ID_AUTHORIZATION_FAILED, 'Grant Write and Describe on the transactional id'],
  [ErrorCode.INVALID_TIMESTAMP, "Widen the topic's message.timestamp.before.max.ms or message.timestamp.after.max.ms"],
  [ErrorCode.INVALID_RECORD, NO_KEY],
  [ErrorCode.INVALID_TRANSACTION_TIMEOUT, "Keep transaction.timeout.ms under the broker's transaction.max.timeout.ms"],
  [ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER, 'The broker has lost records that it had acknowledged: check its log'],
  [ErrorCode.GROUP_AUTHORIZATION_FAILED, "Grant the client's principal Read on the group"],
  [ErrorCode.GROUP_SUBSCRIBED_TO_TOPIC, 'The group still has members: stop them first'],
  [ErrorCode.NOT_ENOUGH_REPLICAS, "Fewer replicas are in sync than the topic's min.insync.replicas"],
  [ErrorCode.OFFSET_METADATA_TOO_LARGE, "Raise the broker's offset.metadata.max.bytes to its default, 4096"],
  [ErrorCode.UNSUPPORTED_COMPRESSION_TYPE, 'Use a compression.type that this broker supports'],
  [ErrorCode.UNSUPPORTED_FOR_MESSAGE_FORMAT, 'The broker or the topic does not support compression or idempotence'],
  [ErrorCode.GROUP_MAX_SIZE_REACHED, "Lower tasks.max, or raise the broker's group.max.size"],
  [ErrorCode.FENCED_INSTANCE_ID, 'Another consumer of the group has the same group.instance.id'],
  [ErrorCode.INCONSISTENT_GROUP_PROTOCOL, 'The group has members of another kind: choose another group.id'],
  [ErrorCode.INVALID_PRODUCER_EPOCH, FENCED],
  [ErrorCode.PRODUCER_FENCED, FENCED],
]);

/** What a topic's ACL must allow, by the first word of the action. Any other action needs Read. */
const TOPIC_OPERATIONS: Readonly<Record<string, string>> = {
  append: 'Write on the topic',
  add: 'Write on the topic',
  create: 'Create on the topic, or create the topic beforehand',
  describe: 'Describe on the topic, which Read and Write include. A topic that is missing also needs Create',
};

function remedyFor(code: number, action: string): string | undefined {
  if (code !== ErrorCode.TOPIC_AUTHORIZATION_FAILED) return REMEDIES.get(code);
  const [verb = ''] = action.split(' ');
  return `Grant the client's principal ${TOPIC_OPERATIONS[verb] ?? 'Read on the topic'}`;
}

type KafkaErrorKind = keyof typeof kafkaError.codes;

/**
 * A failure of the client or of a request. The client retries one whose policy is `retry` by itself. When it gives up, it
 * throws one whose policy is `manual`, so that the task fails rather than being retried by the runtime too.
 */
export class KafkaError extends ConnectError {
  constructor(
    code: KafkaErrorKind,
    message: string,
    /** The protocol's code. Null where no broker answered. */
    readonly errorCode: number | null = null,
  ) {
    super(message, kafkaError.codes[code]);
  }

  override get policy(): ErrorPolicy {
    return kafkaError.codes[this.code as KafkaErrorKind].policy;
  }

  get fenced(): boolean {
    return this.code === 'KAFKA_PRODUCER_FENCED';
  }
}

export const errorCodeOf = (error: unknown): number | null => (error instanceof KafkaError ? error.errorCode : null);

function kindOfRefusal(code: number): KafkaErrorKind {
  const name = NAMES.get(code);
  if (name === undefined || name in TRANSIENT) return 'KAFKA_NOT_READY';
  if (code === ErrorCode.PRODUCER_FENCED || code === ErrorCode.INVALID_PRODUCER_EPOCH) return 'KAFKA_PRODUCER_FENCED';
  return name.endsWith('AUTHORIZATION_FAILED') ? 'KAFKA_ACCESS_DENIED' : 'KAFKA_REFUSED';
}

/** The error for a broker's error code. `action` completes the words "Kafka refused to". */
export function refusal(code: number, action: string, detail?: string | null): KafkaError {
  const name = NAMES.get(code) ?? `error ${code}`;
  const remedy = remedyFor(code, action);
  const sentences = [`Kafka refused to ${action} (${name})`, detail?.replace(/\.$/, ''), remedy];
  return new KafkaError(kindOfRefusal(code), `${sentences.filter(Boolean).join('. ')}.`, code);
}

export function throwIfRefused(code: number, action: string, detail?: string | null): void {
  if (code !== ErrorCode.NONE) throw refusal(code, action, detail);
}

/** The client's own failure, or a broker's refusal, that may pass by itself. A plugin's retriable error is none. */
export const isOutage = (error: unknown): error is KafkaError =>
  error instanceof KafkaError && error.policy === 'retry';
