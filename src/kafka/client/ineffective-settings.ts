import { type Declarations, setting } from '../../api/index.js';
import { commonError } from '../../support/error-codes.js';

// The Java client's keys that change no record and that Penstock has no use for. They are validated as Java does it,
// so that a config which runs here can go back to the JVM.

const NO_EFFECT = 'Has no effect: ';

const because = (reason: string): { default: null; doc: string } => ({ default: null, doc: NO_EFFECT + reason });

export const keysWithoutEffect = (declarations: Declarations): [key: string, reason: string][] =>
  Object.entries(declarations).flatMap(([key, { traits }]) =>
    traits.doc.startsWith(NO_EFFECT) ? [[key, traits.doc.slice(NO_EFFECT.length)]] : [],
  );

const METRICS = because("the clients' metrics are at `/metrics`.");
const RECONNECTS = { ...because('`retry.backoff.ms` and `retry.backoff.max.ms` pace reconnections.'), min: 0 };
const SOCKET_BUFFER = { ...because('the operating system sizes socket buffers.'), min: -1 };
const REBOOTSTRAP = because('`bootstrap.servers` is tried whenever no known broker answers.');
const WAITS = { ...because('a task waits out an outage, and shows as stalled.'), min: 0 };

export const ineffectiveClientSettings = {
  'client.dns.lookup': setting.choice(
    ['use_all_dns_ips', 'resolve_canonical_bootstrap_servers_only'],
    because("all of a name's addresses are tried, and the name is used as it is given."),
  ),
  'connections.max.idle.ms': setting.long(because('idle connections stay open, with TCP keep-alives.')),
  'socket.connection.setup.timeout.max.ms': setting.long(because('the time for connecting does not grow.')),
  'reconnect.backoff.ms': setting.long(RECONNECTS),
  'reconnect.backoff.max.ms': setting.long(RECONNECTS),
  'send.buffer.bytes': setting.int(SOCKET_BUFFER),
  'receive.buffer.bytes': setting.int(SOCKET_BUFFER),
  retries: setting.int({
    ...because('a request is retried until it succeeds, or `delivery.timeout.ms` is over.'),
    min: 0,
  }),
  'metadata.recovery.strategy': setting.choice(['rebootstrap', 'none'], REBOOTSTRAP),
  'metadata.recovery.rebootstrap.trigger.ms': setting.long({ ...REBOOTSTRAP, min: 0 }),
  'enable.metrics.push': setting.boolean(METRICS),
  'metric.reporters': setting.list(METRICS),
  'metrics.num.samples': setting.int({ ...METRICS, min: 1 }),
  'metrics.recording.level': setting.choice(['INFO', 'DEBUG', 'TRACE'], METRICS),
  'metrics.sample.window.ms': setting.long({ ...METRICS, min: 0 }),
  'security.providers': setting.string(because("TLS and SASL use Node's own cryptography.")),
};

export const ineffectiveAdminSettings = { 'default.api.timeout.ms': setting.int(WAITS) };

const KEYLESS = because('records without a key avoid the partitions that are failing.');

export const ineffectiveProducerSettings = {
  'max.block.ms': setting.long(WAITS),
  'metadata.max.idle.ms': setting.long({ ...because("a task keeps its topics' metadata."), min: 5000 }),
  'compression.lz4.level': setting.int({ ...because('Penstock has only one level of lz4.'), min: 1, max: 17 }),
  'partitioner.adaptive.partitioning.enable': setting.boolean(KEYLESS),
  'partitioner.availability.timeout.ms': setting.long({ ...KEYLESS, min: 0 }),
  'transactional.id': setting.string(because('the worker names the transactions of exactly-once tasks.')),
};

const ASSIGNORS = ['Range', 'RoundRobin', 'Sticky', 'CooperativeSticky'].map(
  (name) => `org.apache.kafka.clients.consumer.${name}Assignor`,
);
const COMMITS = because('offsets are committed once their records are written.');
const CLASSIC = because('tasks use the classic group protocol, which groups of either kind accept.');

function checkAssignors(names: string[]): string[] {
  if (names.every((name) => ASSIGNORS.includes(name))) return names;
  throw commonError.INVALID_SETTING(`Penstock runs no Java assignor. Remove it, or name only ${ASSIGNORS.join(', ')}`);
}

export const ineffectiveConsumerSettings = {
  ...ineffectiveAdminSettings,
  'partition.assignment.strategy': setting
    .list(because("partitions are shared evenly. Assignors other than Kafka's own four are refused."))
    .map(checkAssignors),
  'group.protocol': setting.choice(['classic', 'consumer'], CLASSIC),
  'group.remote.assignor': setting.string(CLASSIC),
  'enable.auto.commit': setting.boolean(COMMITS),
  'auto.commit.interval.ms': setting.int({ ...COMMITS, min: 0 }),
  'allow.auto.create.topics': setting.boolean(because('a sink waits for its topics, and never creates them.')),
  'check.crcs': setting.boolean(because('every batch is checked.')),
};
