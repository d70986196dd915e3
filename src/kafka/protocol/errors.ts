import { ConnectError, type ErrorPolicy } from '../../api/index.js';
import { kafkaError } from './error-codes.js';

/** The protocol's error codes that Penstock acts on. */
export const ErrorCode = {
  UNKNOWN_SERVER_ERROR: -1,
  NONE: 0,
  OFFSET_OUT_OF_RANGE: 1,
  UNKNOWN_TOPIC_OR_PARTITION: 3,
  LEADER_NOT_AVAILABLE: 5,
  MESSAGE_TOO_LARGE: 10,
  COORDINATOR_NOT_AVAILABLE: 15,
  NOT_COORDINATOR: 16,
  INVALID_TOPIC: 17,
  RECORD_LIST_TOO_LARGE: 18,
  ILLEGAL_GENERATION: 22,
  INCONSISTENT_GROUP_PROTOCOL: 23,
  INVALID_GROUP_ID: 24,
  UNKNOWN_MEMBER_ID: 25,
  INVALID_SESSION_TIMEOUT: 26,
  REBALANCE_IN_PROGRESS: 27,
  TOPIC_AUTHORIZATION_FAILED: 29,
  GROUP_AUTHORIZATION_FAILED: 30,
  CLUSTER_AUTHORIZATION_FAILED: 31,
  INVALID_TIMESTAMP: 32,
  UNSUPPORTED_SASL_MECHANISM: 33,
  TOPIC_ALREADY_EXISTS: 36,
  OUT_OF_ORDER_SEQUENCE_NUMBER: 45,
  DUPLICATE_SEQUENCE_NUMBER: 46,
  INVALID_PRODUCER_EPOCH: 47,
  INVALID_TXN_STATE: 48,
  INVALID_PRODUCER_ID_MAPPING: 49,
  INVALID_TRANSACTION_TIMEOUT: 50,
  CONCURRENT_TRANSACTIONS: 51,
  TRANSACTIONAL_ID_AUTHORIZATION_FAILED: 53,
  OPERATION_NOT_ATTEMPTED: 55,
  UNKNOWN_PRODUCER_ID: 59,
  GROUP_ID_NOT_FOUND: 69,
  MEMBER_ID_REQUIRED: 79,
  GROUP_SUBSCRIBED_TO_TOPIC: 86,
  INVALID_RECORD: 87,
  PRODUCER_FENCED: 90,
} as const;

// The codes that Java's client retries. kafkajs's own table differs from them, and ends at 88.
const RETRIABLE = new Set([2, 3, 5, 6, 7, 8, 9, 13, 14, 15, 16, 19, 20, 41, 51, 56, 72, 74, 75, 78, 88, 89, 100]);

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

function kindOfRefusal(code: number, name: string): KafkaErrorKind {
  if (RETRIABLE.has(code)) return 'KAFKA_NOT_READY';
  if (code === ErrorCode.PRODUCER_FENCED || code === ErrorCode.INVALID_PRODUCER_EPOCH) return 'KAFKA_PRODUCER_FENCED';
  return name.endsWith('AUTHORIZATION_FAILED') ? 'KAFKA_ACCESS_DENIED' : 'KAFKA_REFUSED';
}

/** The error for a broker's error code. `action` completes the words "Kafka refused to". */
export function refusal(code: number, action: string, detail?: string | null): KafkaError {
  const name = Object.entries(ErrorCode).find(([, known]) => known === code)?.[0] ?? `error ${code}`;
  const remedy = remedyFor(code, action);
  const sentences = [`Kafka refused to ${action} (${name})`, detail?.replace(/\.$/, ''), remedy];
  return new KafkaError(kindOfRefusal(code, name), `${sentences.filter(Boolean).join('. ')}.`, code);
}

export function throwIfRefused(code: number, action: string, detail?: string | null): void {
  if (code !== ErrorCode.NONE) throw refusal(code, action, detail);
}
