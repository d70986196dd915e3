import { type Config, ConfigError, type ConfigProblem, type ReadSettings, Settings, setting } from '../../api/index.js';
import { commonError } from '../../support/error-codes.js';
import { tlsSettings } from '../../support/tls/settings.js';
import type { BrokerAddress } from '../protocol/addresses.js';
import { loginProblems, saslSettings } from '../sasl/settings.js';
import {
  ineffectiveAdminSettings,
  ineffectiveClientSettings,
  ineffectiveConsumerSettings,
  ineffectiveProducerSettings,
} from './ineffective-settings.js';

function parseAddresses(texts: string[]): BrokerAddress[] {
  const addresses = texts.filter(Boolean).map((text) => {
    const [, host, port] = /^(?:[\w.%-]+:\/\/)?\[?([\w.%:-]+?)\]?:(\d{1,5})$/.exec(text) ?? [];
    if (!host || Number(port) > 65535)
      throw commonError.INVALID_SETTING('A broker has the form host:port, such as kafka:9092');
    return { host, port: Number(port) };
  });
  if (addresses.length === 0) throw commonError.INVALID_SETTING('Name at least one broker, as host:port');
  return addresses;
}

const connectionSettings = new Settings({
  'bootstrap.servers': setting
    .list({ doc: 'Kafka brokers to start from, as `host:port`.', importance: 'HIGH' })
    .map(parseAddresses),
  'client.id': setting.string({ default: 'penstock', doc: "Names the client in the brokers' logs and quotas." }),
  'request.timeout.ms': setting.int({
    default: 30_000,
    min: 0,
    doc: 'A connection that leaves a request unanswered for this long is replaced.',
  }),
  'socket.connection.setup.timeout.ms': setting.long({ default: 10_000, min: 0, doc: 'How long connecting may take.' }),
  'retry.backoff.ms': setting.long({ default: 100, min: 0, doc: 'The wait before the first retry of a request.' }),
  'retry.backoff.max.ms': setting.long({
    default: 1000,
    min: 0,
    doc: 'The longest wait before a retry. The wait doubles up to this.',
  }),
  'metadata.max.age.ms': setting.long({ default: 300_000, min: 0, doc: 'How often new partitions are looked for.' }),
  'security.protocol': setting.choice(['PLAINTEXT', 'SSL', 'SASL_PLAINTEXT', 'SASL_SSL', ''], {
    default: 'PLAINTEXT',
    doc: 'Whether connections use TLS, a SASL login, or both.',
  }),
  ...tlsSettings.declarations,
  ...saslSettings.declarations,
  ...ineffectiveClientSettings,
});

export type ClientSettings = ReadSettings<typeof connectionSettings>;

const MIN_CHECK_INTERVAL_MS = 100;

/** How often to look for changes to topics: `metadata.max.age.ms` may shorten the usual interval. */
export function checkIntervalMs(settings: ClientSettings, usualMs: number): number {
  return Math.min(usualMs, Math.max(settings['metadata.max.age.ms'], MIN_CHECK_INTERVAL_MS));
}

/** The `ssl.` and `sasl.` keys count only under a protocol that uses them. */
function keysInUse(config: Config): Config {
  const layers = config['security.protocol']?.trim().toLowerCase().split('_') ?? [];
  const isUnused = (key: string): boolean =>
    ['ssl', 'sasl'].some((layer) => key.startsWith(`${layer}.`) && !layers.includes(layer));
  return Object.fromEntries(Object.entries(config).filter(([key]) => !isUnused(key)));
}

/** The Java client's keys that every connection uses. */
export const clientSettings = {
  declarations: connectionSettings.declarations,

  check(config: Config, prefix = ''): ConfigProblem[] {
    const used = keysInUse(config);
    const logsIn = /^\s*SASL_/i.test(used['security.protocol'] ?? '') && saslSettings.check(used).length === 0;
    return [
      ...connectionSettings.check(used, prefix),
      ...(logsIn ? loginProblems(saslSettings.read(used), prefix) : []),
    ];
  },

  read(config: Config): ClientSettings {
    const problems = this.check(config);
    if (problems.length > 0) throw new ConfigError(problems);
    return connectionSettings.read(keysInUse(config));
  },
};

/** Confluent's monitoring interceptors only report to Control Center, and leave records alone. */
const MONITORING_INTERCEPTORS = 'io.confluent.monitoring.clients.interceptor';

const BYTE_SERIALIZER = 'org.apache.kafka.common.serialization.ByteArraySerializer';
const ROUND_ROBIN = 'org.apache.kafka.clients.producer.RoundRobinPartitioner';
const DEFAULT_PARTITIONER = 'org.apache.kafka.clients.producer.internals.DefaultPartitioner';

export const producerSettings = new Settings({
  acks: setting
    .choice(['all', '-1', '1', '0'], {
      default: 'all',
      doc: 'Which replicas must have a record before it counts as sent. With `1`, a broker that fails can lose rows. `0` counts as `1`.',
    })
    // `0` counts as `1`: without replies, a producer would not learn that a leader has moved or a broker has stopped
    // reading.
    .map((acks) => (acks === 'all' || acks === '-1' ? -1 : 1)),
  'enable.idempotence': setting.boolean({
    default: true,
    doc: 'Lets brokers drop the repeats of a retry. Without it, or without `acks=all`, a partition has one request in flight.',
  }),
  'max.in.flight.requests.per.connection': setting.int({
    default: 5,
    min: 1,
    doc: 'Requests that a broker may have unanswered. Order holds at any value; more than 5 counts as 5.',
  }),
  'compression.type': setting.choice(['none', 'gzip', 'snappy', 'lz4', 'zstd'], {
    default: 'none',
    doc: 'Compresses each batch.',
  }),
  'compression.gzip.level': setting.int({ default: -1, min: -1, max: 9, doc: "-1 is zlib's default." }),
  'compression.zstd.level': setting.int({ default: 3, min: -131_072, max: 22, doc: 'Higher is smaller and slower.' }),
  'batch.size': setting.int({
    default: 128 * 1024,
    min: 0,
    doc: 'The most bytes in a batch, before compression. Unless it is set, a partition that takes over about 10 MB a second gets batches of 512 KB. A batch that its topic finds too large is split. A consumer can read only batches that fit into ten seconds of its quota.',
  }),
  'linger.ms': setting.long({ default: 0, min: 0, doc: 'How long a batch that is not full waits for more records.' }),
  'max.request.size': setting.int({ default: 1024 * 1024, min: 1, doc: 'The largest record, and request.' }),
  'buffer.memory': setting.long({
    default: 8 * 1024 * 1024,
    min: 0,
    doc: 'With this many bytes unacknowledged, the task waits.',
  }),
  'delivery.timeout.ms': setting.int({
    default: 2 ** 31 - 1,
    min: 0,
    doc: 'A task whose records cannot be sent for this long fails.',
  }),
  'transaction.timeout.ms': setting.int({
    default: 60_000,
    min: 1,
    doc: 'Under exactly-once, Kafka aborts a transaction that stays open for this long. It grows by itself if a quota needs that.',
  }),
  'partitioner.class': setting.choice(['', DEFAULT_PARTITIONER, ROUND_ROBIN], {
    default: '',
    doc: "Unset, a key is hashed as Java's client does it, and records without one fill a batch in each partition in turn.",
  }),
  'partitioner.ignore.keys': setting.boolean({ default: false, doc: 'Places every record as if it had no key.' }),
  'interceptor.classes': setting.unsupported({
    harmless: [`${MONITORING_INTERCEPTORS}.MonitoringProducerInterceptor`],
    doc: 'Java classes that see or change records.',
  }),
  'key.serializer': setting.unsupported({ harmless: [BYTE_SERIALIZER], doc: 'Converters make the bytes.' }),
  'value.serializer': setting.unsupported({ harmless: [BYTE_SERIALIZER], doc: 'Converters make the bytes.' }),
  ...ineffectiveProducerSettings,
});

export type ProducerSettings = ReadSettings<typeof producerSettings>;

export function usesRoundRobin(settings: ProducerSettings): boolean {
  return settings['partitioner.class'] === ROUND_ROBIN;
}

const BYTE_DESERIALIZER = 'org.apache.kafka.common.serialization.ByteArrayDeserializer';

export const fetchSettings = new Settings({
  'client.rack': setting.string({
    default: '',
    doc: 'Where the worker runs. Brokers with a `replica.selector.class` then have it read from a replica in that rack.',
  }),
  'fetch.min.bytes': setting.int({ default: 1, min: 0, doc: 'A broker holds a fetch until it has this much to give.' }),
  'fetch.max.wait.ms': setting.int({
    default: null,
    min: 0,
    doc: 'How long it holds it at most. Unset, this is 500 if `fetch.min.bytes` is above 1, and otherwise 5000.',
  }),
  'fetch.max.bytes': setting.int({
    default: 4 * 1024 * 1024,
    min: 0,
    doc: 'The most that one fetch asks of a broker. A larger first batch still comes whole.',
  }),
  'max.partition.fetch.bytes': setting.int({
    default: 1024 * 1024,
    min: 0,
    doc: 'The most bytes that one fetch asks for from each partition.',
  }),
  'penstock.max.batch.bytes': setting.int({
    default: 64 * 1024 * 1024,
    min: 1,
    doc: 'A batch that is larger than this after decompression fails the task.',
  }),
});

export type FetchSettings = ReadSettings<typeof fetchSettings>;

export const consumerSettings = new Settings({
  'group.id': setting.string({ doc: "A sink's consumer group: `connect-<name>` unless it is overridden." }),
  'group.instance.id': setting.string({
    default: null,
    doc: 'Lets a task keep its partitions while it restarts within `session.timeout.ms`. Tasks after the first add `-<task>` to it.',
  }),
  'auto.offset.reset': setting.choice(['earliest', 'latest', 'none'], {
    default: 'earliest',
    doc: 'Where to start in a partition for which the group has no usable offset. `none` fails the task.',
  }),
  'isolation.level': setting.choice(['read_uncommitted', 'read_committed'], {
    default: 'read_committed',
    doc: "`read_uncommitted`, the JVM's default, also delivers the records of aborted and open transactions.",
  }),
  'max.poll.records': setting.int({ default: 5000, min: 1, doc: 'The most records that a sink gets at once.' }),
  'max.poll.interval.ms': setting.int({
    default: 300_000,
    min: 1,
    doc: 'How long the group waits for a task to finish a write and join a rebalance.',
  }),
  'session.timeout.ms': setting.int({
    default: 45_000,
    min: 1,
    doc: 'A task that is silent for this long loses its partitions.',
  }),
  'heartbeat.interval.ms': setting.int({ default: 1000, min: 1, doc: 'How often a task reports to its group.' }),
  ...fetchSettings.declarations,
  'exclude.internal.topics': setting.unsupported({
    harmless: ['true'],
    doc: "`topics.regex` never matches Kafka's own topics.",
  }),
  'interceptor.classes': setting.unsupported({
    harmless: [`${MONITORING_INTERCEPTORS}.MonitoringConsumerInterceptor`],
    doc: 'Java classes that see or change records.',
  }),
  'key.deserializer': setting.unsupported({ harmless: [BYTE_DESERIALIZER], doc: 'Converters read the bytes.' }),
  'value.deserializer': setting.unsupported({ harmless: [BYTE_DESERIALIZER], doc: 'Converters read the bytes.' }),
  ...ineffectiveConsumerSettings,
});

export type ConsumerSettings = ReadSettings<typeof consumerSettings>;

export const adminSettings = new Settings(ineffectiveAdminSettings);

/** A member that reports less often than its session lasts would lose its partitions again and again. */
export function heartbeatProblems(config: Config, prefix: string): ConfigProblem[] {
  if (consumerSettings.check(config).length > 0) return [];
  const { 'heartbeat.interval.ms': intervalMs, 'session.timeout.ms': sessionMs } = consumerSettings.read(config);
  if (intervalMs < sessionMs) return [];
  const key = `${prefix}heartbeat.interval.ms`;
  return [
    { key, message: `${key} is ${intervalMs}, and must be less than session.timeout.ms, which is ${sessionMs}.` },
  ];
}
