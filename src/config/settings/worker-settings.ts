import { type ReadSettings, type Setting, Settings, setting } from '../../api/index.js';
import { commonError } from '../../support/error-codes.js';
import { topicName } from '../../support/topic-name.js';
import { parseListeners, restDeclarations } from './rest-settings.js';

export function nonEmpty(text: string): string {
  if (text === '') throw commonError.INVALID_SETTING('String may not be empty');
  return text;
}

export function positiveOrBrokerDefault(count: number): number {
  if (count < 1 && count !== -1)
    throw commonError.INVALID_SETTING("Value must be positive, or -1 for the broker's default");
  return count;
}

const milliseconds = (fallback: number, doc: string): Setting<number> =>
  setting.long({ default: fallback, min: 0, doc });

const replicationFactor = (topic: string): Setting<number> =>
  setting
    .short({ default: 3, doc: `Replicas of the ${topic} topic, if the worker creates it; -1 is the broker's default.` })
    .map(positiveOrBrokerDefault);

const partitions = (topic: string, fallback: number): Setting<number> =>
  setting
    .int({
      default: fallback,
      doc: `Partitions of the ${topic} topic, if the worker creates it; -1 is the broker's default.`,
    })
    .map(positiveOrBrokerDefault);

const HMACS = ['HmacSHA1', 'HmacSHA224', 'HmacSHA256', 'HmacSHA384', 'HmacSHA512'] as const;

/** These are read before the others, since a config provider may be in Java. */
export const javaSettings = new Settings({
  'penstock.java.prefer': setting.list({
    default: '',
    doc: 'Classes to run from their jars although Penstock has them built in, or `*` for all.',
  }),
  'penstock.java.heap.mb': setting.int({
    default: 2048,
    min: 16,
    doc: 'The limit of the heap of a JVM that runs Java plugins. The heap starts small and grows as needed.',
  }),
  'penstock.java.options': setting.password({
    default: '',
    doc: 'Further options for that JVM, separated by blanks, such as `-Duser.timezone=UTC`. They stay off its command line.',
  }),
  'penstock.java.stall.timeout.ms': setting.long({
    default: 60_000,
    min: 1000,
    doc: 'The JVM is ended if it does not answer for this long, or if a transform or converter spends this long on one record.',
  }),
});

/** The settings of every worker. Keys under `producer.` and `admin.`, and Kafka's client keys, are declared in kafka/. */
export const workerSettings = new Settings({
  'bootstrap.servers': setting.list({ doc: 'Kafka brokers to start from, as `host:port`.', importance: 'HIGH' }),
  'default.api.timeout.ms': milliseconds(30_000, 'How long a starting worker waits for Kafka before it gives up.'),
  'key.converter': setting.className({ doc: 'Turns record keys into bytes, unless a connector names its own.' }),
  'value.converter': setting.className({ doc: 'Turns record values into bytes, unless a connector names its own.' }),
  'header.converter': setting.className({
    default: 'org.apache.kafka.connect.storage.SimpleHeaderConverter',
    doc: 'Turns header values into bytes, unless a connector names its own.',
  }),
  listeners: setting
    .list({
      default: null,
      doc: 'Where the REST API listens, as `http://` or `https://`. With no host, on every interface. By default `http://127.0.0.1:8083`, or `http://:8083` if `rest.advertised.host.name` or a login is set.',
    })
    .map(parseListeners),
  'rest.advertised.host.name': setting.string({
    default: null,
    doc: "The host at which other workers reach this one. By default, the listener's.",
  }),
  'rest.advertised.port': setting.int({
    default: null,
    min: 1,
    max: 65535,
    doc: "The port at which other workers reach this one. By default, the listener's.",
  }),
  'offset.flush.interval.ms': milliseconds(60_000, 'How often the offsets of acknowledged records are stored.'),
  'offset.flush.timeout.ms': milliseconds(
    5000,
    'How long storing offsets may take, and how long a stopping task waits for acknowledgements.',
  ),
  'task.shutdown.graceful.timeout.ms': milliseconds(5000, 'How long a stopping task has to release its resources.'),
  'topic.creation.enable': setting.boolean({
    default: true,
    doc: 'Lets source connectors create their topics from `topic.creation.*`.',
  }),
  'topic.tracking.enable': setting.boolean({ default: true, doc: 'Records which topics each connector writes to.' }),
  'topic.tracking.allow.reset': setting.boolean({
    default: true,
    doc: "Lets REST clients clear a connector's list of topics.",
  }),
  'plugin.path': setting.list({
    default: '',
    doc: 'Folders with plugins in Java, and folders and npm packages with plugins in JavaScript.',
  }),
  'plugin.discovery': setting.choice(['only_scan', 'hybrid_warn', 'hybrid_fail', 'service_load'], {
    default: 'hybrid_warn',
    doc: '`service_load` finds only the Java plugins that have a service manifest, which is quicker. The others find all.',
  }),
  ...javaSettings.declarations,
  'config.providers': setting.list({
    default: '',
    doc: 'Names of config providers, each with `config.providers.<name>.class` and `.param.<key>`.',
  }),
  'connector.client.config.override.policy': setting
    .className({
      default: 'All',
      doc: 'Which `producer.override.*` and `admin.override.*` keys connectors may set: `All`, `None`, `Principal` or `Allowlist`.',
    })
    .map((name) => {
      const [, policy] =
        /^(?:[\w.]+\.)?(All|None|Principal|Allowlist)(?:ConnectorClientConfigOverridePolicy)?$/.exec(name) ?? [];
      if (!policy) throw commonError.INVALID_SETTING('The policy must be All, None, Principal or Allowlist');
      return policy as 'All' | 'None' | 'Principal' | 'Allowlist';
    }),
  'connector.client.config.override.allowlist': setting.list({
    default: '',
    doc: 'The client keys that the `Allowlist` policy permits.',
  }),
  'exactly.once.source.support': setting.choice(['disabled', 'preparing', 'enabled'], {
    default: 'disabled',
    doc: '`enabled` puts the records and offsets of every source in Kafka transactions. A running cluster gets there by way of `preparing`.',
  }),
  'penstock.state.topic': setting
    .string({
      default: null,
      doc: "The compacted topic for connectors' state that is too big for an offset, made when first needed. By default `<offset.storage.topic>-state`.",
    })
    .map(topicName),
  'penstock.buffer.memory': setting.long({
    default: 128 * 1024 * 1024,
    min: 1024 * 1024,
    doc: "Bytes of unacknowledged records in the whole worker, shared evenly among its tasks. A task's `buffer.memory` also holds.",
  }),
  'penstock.task.threads': setting.int({
    default: null,
    min: 1,
    doc: 'The most threads that tasks are spread over. By default the number of cores, up to 4.',
  }),
  'penstock.thread.heap.mb': setting.int({
    default: 2048,
    min: 32,
    doc: "The limit of each thread's JavaScript heap. Below 2048 Node collects garbage far more often, which slows a sink.",
  }),
  'penstock.thread.stall.timeout.ms': setting.long({
    default: 30_000,
    min: 1000,
    doc: 'A thread that does not answer for this long is ended, and the task at fault fails.',
  }),
  'penstock.restart.enable': setting.boolean({
    default: true,
    doc: 'Whether failed tasks and connectors are restarted by themselves.',
  }),
  'penstock.restart.delay.ms': setting.long({
    default: 30_000,
    min: 1,
    doc: 'The wait before the first automatic restart. It doubles with each failure in a row.',
  }),
  'penstock.restart.delay.max.ms': setting.long({
    default: 600_000,
    min: 1,
    doc: 'The longest wait before an automatic restart.',
  }),
  'penstock.task.stalled.after.ms': setting.long({
    default: 10_000,
    min: 1,
    doc: 'A task that waits this long for one thing is reported as stalled, and one with no records for this long as idle.',
  }),
  'penstock.health.retained.wal.bytes': setting.long({
    default: 1024 ** 3,
    min: 0,
    doc: 'A replication slot that keeps more WAL than this is listed as a problem of its connector.',
  }),
  ...restDeclarations,
});

export const storageSettings = new Settings({
  'config.storage.replication.factor': replicationFactor('config'),
  'offset.storage.replication.factor': replicationFactor('offset'),
  'status.storage.replication.factor': replicationFactor('status'),
  'offset.storage.partitions': partitions('offset', 25),
  'status.storage.partitions': partitions('status', 5),
  'internal.topics.automatic.creation.enable': setting.boolean({
    default: true,
    doc: 'Creates those three topics when they are missing.',
  }),
});

export const distributedSettings = new Settings({
  'group.id': setting.string({ doc: 'Workers with the same id form one cluster.', importance: 'HIGH' }).map(nonEmpty),
  'config.storage.topic': setting.string({ doc: 'The compacted topic of connector and task configs.' }).map(topicName),
  'offset.storage.topic': setting.string({ doc: 'The compacted topic of source offsets.' }).map(topicName),
  'status.storage.topic': setting.string({ doc: 'The compacted topic of statuses.' }).map(topicName),
  ...storageSettings.declarations,
  'connect.protocol': setting.choice(['eager', 'compatible', 'sessioned'], {
    default: 'sessioned',
    doc: 'The newest group protocol that the worker offers.',
  }),
  'session.timeout.ms': milliseconds(10_000, 'A worker that is silent for this long loses its work, and stops it.'),
  'heartbeat.interval.ms': setting.int({ default: 3000, min: 1, doc: 'How often the worker reports to its group.' }),
  'rebalance.timeout.ms': milliseconds(60_000, 'How long the group waits for a worker to join a rebalance.'),
  'scheduled.rebalance.max.delay.ms': milliseconds(
    300_000,
    'How long the work of a departed worker waits for it to come back.',
  ),
  'inter.worker.key.ttl.ms': milliseconds(
    3_600_000,
    'How often the key that signs internal calls is replaced; 0 is never.',
  ),
  'inter.worker.key.generation.algorithm': setting.choice(HMACS, {
    default: 'HmacSHA256',
    doc: 'The algorithm of the key that signs internal calls.',
  }),
  'inter.worker.key.size': setting.int({
    default: null,
    min: 40,
    doc: "Its size in bits. By default, the algorithm's.",
  }),
  'inter.worker.signature.algorithm': setting.choice(HMACS, { default: 'HmacSHA256', doc: 'Signs internal calls.' }),
  'inter.worker.verification.algorithms': setting.list({
    default: 'HmacSHA256',
    doc: 'The signature algorithms accepted from other workers.',
  }),
});

export const standaloneSettings = new Settings({
  'offset.storage.file.filename': setting.string({ doc: 'The file that holds source offsets.' }).map(nonEmpty),
});

export type WorkerSettings = ReadSettings<typeof workerSettings>;
export type DistributedSettings = ReadSettings<typeof distributedSettings>;
