import {
  type Config,
  type ConfigProblem,
  type ReadSettings,
  type Setting,
  type SettingOptions,
  Settings,
  setting,
} from '../../api/index.js';
import { invalidValue } from '../../api/settings.js';
import { javaRegex } from '../../java/index.js';
import { commonError } from '../../support/error-codes.js';
import { topicName } from '../../support/topic-name.js';
import { nonEmpty } from './worker-settings.js';

const COMMON = { group: 'Common' } as const;
const ERRORS = { group: 'Error Handling' } as const;
const EXACTLY_ONCE = { group: 'Exactly Once Support' } as const;

/** The group protocol, client ids and group ids hold the name in a string of at most 32,767 bytes. */
const MAX_NAME_BYTES = 32_000;

function connectorName(name: string): string {
  if (Buffer.byteLength(name) > MAX_NAME_BYTES)
    throw commonError.INVALID_SETTING(`A name may have at most ${MAX_NAME_BYTES} bytes`);
  if (/[\p{Cc}\p{Surrogate}]/u.test(name))
    throw commonError.INVALID_SETTING('String may not contain control sequences');
  return nonEmpty(name);
}

function aliases(group: string, doc: string, displayName = group): Setting<string[]> {
  return setting.list({ default: '', group, displayName, importance: 'LOW', doc }).map((names) => {
    if (new Set(names).size < names.length) throw commonError.INVALID_SETTING('Duplicate alias provided.');
    return names.filter((name) => name !== '');
  });
}

const converter = (part: string, displayName: string): Setting<string | null> =>
  setting.className({
    default: null,
    ...COMMON,
    displayName,
    importance: 'LOW',
    doc: `Turns record ${part}s into bytes. When set, only this connector's \`${part}.converter.*\` keys apply; otherwise only the worker's.`,
  });

export const pluginVersion = (options: Omit<SettingOptions, 'doc'>): Setting<string | null> =>
  setting.string({
    default: null,
    importance: 'LOW',
    ...options,
    doc: 'The version that the plugin must have, or a Maven range such as `[3,4)`.',
  });

/** The keys that the worker itself reads from every connector's config, in Connect's order. */
export const connectorSettings = new Settings({
  name: setting
    .string({ ...COMMON, importance: 'HIGH', displayName: 'Connector name', doc: 'Unique in the cluster.' })
    .map(connectorName),
  'connector.class': setting.string({
    ...COMMON,
    importance: 'HIGH',
    displayName: 'Connector class',
    doc: 'The Java class name of the connector, in full or without its package.',
  }),
  'connector.plugin.version': pluginVersion({ ...COMMON, importance: 'MEDIUM', displayName: 'Connector version' }),
  'tasks.max': setting.int({
    ...COMMON,
    default: 1,
    min: 1,
    importance: 'HIGH',
    displayName: 'Tasks max',
    doc: 'The most tasks to run.',
  }),
  'tasks.max.enforce': setting.boolean({
    ...COMMON,
    default: true,
    importance: 'LOW',
    displayName: 'Enforce tasks max',
    doc: 'Fails a connector that plans more tasks than `tasks.max`.',
  }),
  'key.converter': converter('key', 'Key converter class'),
  'key.converter.plugin.version': pluginVersion({ ...COMMON, displayName: 'Key converter version' }),
  'value.converter': converter('value', 'Value converter class'),
  'value.converter.plugin.version': pluginVersion({ ...COMMON, displayName: 'Value converter version' }),
  'header.converter': converter('header', 'Header converter class'),
  'header.converter.plugin.version': pluginVersion({ ...COMMON, displayName: 'Header converter version' }),
  transforms: aliases('Transforms', 'Names of transforms to apply in order, each with `transforms.<name>.type`.'),
  predicates: aliases(
    'Predicates',
    'Names of predicates that transforms refer to, each with `predicates.<name>.type`.',
  ),
  'config.action.reload': setting.choice(['none', 'restart'], {
    ...COMMON,
    default: 'restart',
    importance: 'LOW',
    displayName: 'Reload Action',
    doc: "Has no effect: the built-in config providers' values do not expire.",
  }),
  'penstock.java.prefer': setting.list({
    default: '',
    importance: 'LOW',
    doc: "Classes to run from their jars although Penstock has them built in, or `*` for all. It adds to the worker's list.",
  }),
  'errors.retry.timeout': setting.long({
    ...ERRORS,
    default: 0,
    displayName: 'Retry Timeout for Errors',
    doc: "Has no effect: an outage, such as a schema registry's, is retried until it ends, and no record is skipped for it.",
  }),
  'errors.retry.delay.max.ms': setting.long({
    ...ERRORS,
    default: 60_000,
    displayName: 'Maximum Delay Between Retries for Errors',
    doc: 'The longest wait between retries of a converter or a transform.',
  }),
  'errors.tolerance': setting.choice(['none', 'all'], {
    ...ERRORS,
    default: 'none',
    displayName: 'Error Tolerance',
    doc: '`all` skips a record that cannot be transformed or converted, or that exceeds `max.request.size`. It is then lost, unless a sink has a dead-letter topic.',
  }),
  'errors.log.enable': setting.boolean({
    ...ERRORS,
    default: false,
    displayName: 'Log Errors',
    doc: 'Logs each record that fails.',
  }),
  'errors.log.include.messages': setting.boolean({
    ...ERRORS,
    default: false,
    displayName: 'Log Error Details',
    doc: "Adds the record's key and value to that log line.",
  }),
});

export const sourceSettings = new Settings({
  ...connectorSettings.declarations,
  'topic.creation.groups': aliases(
    'Topic Creation',
    'Names of groups of topics that are created with their own `topic.creation.<name>.*` keys.',
    'Topic Creation Groups',
  ),
  'exactly.once.support': setting.choice(['requested', 'required'], {
    ...EXACTLY_ONCE,
    default: 'requested',
    displayName: 'Exactly once support',
    doc: '`required` refuses the config unless the worker and the connector can both deliver exactly once.',
  }),
  'transaction.boundary': setting.choice(['poll', 'interval', 'connector'], {
    ...EXACTLY_ONCE,
    default: 'poll',
    displayName: 'Transaction Boundary',
    doc: 'Under exactly-once, when a transaction is committed: after a poll, at an interval, or where the connector says.',
  }),
  'transaction.boundary.interval.ms': setting.long({
    ...EXACTLY_ONCE,
    default: null,
    min: 0,
    importance: 'LOW',
    displayName: 'Transaction boundary interval',
    doc: "That interval; by default `offset.flush.interval.ms`. It is cut to half the producer's `transaction.timeout.ms`.",
  }),
  'offsets.storage.topic': setting
    .string({
      default: null,
      group: 'offsets.topic',
      importance: 'LOW',
      displayName: 'Offsets topic',
      doc: "A topic of the connector's own for its offsets, on the cluster that it produces to.",
    })
    .map(topicName),
});

export type SourceSettings = ReadSettings<typeof sourceSettings>;
export type ConnectorSettings = ReadSettings<typeof connectorSettings>;

const TOPICS = { default: '', ...COMMON, importance: 'HIGH' } as const;
const DEAD_LETTER_TOPIC = 'errors.deadletterqueue.topic.name';

/** The keys that the worker itself reads from a sink connector's config. */
export const sinkSettings = new Settings({
  ...connectorSettings.declarations,
  topics: setting
    .list({ ...TOPICS, displayName: 'Topics', doc: 'The topics to read. Set this or `topics.regex`.' })
    .map((names) => names.filter(Boolean).map(topicName)),
  'topics.regex': setting
    .string({
      ...TOPICS,
      displayName: 'Topics regex',
      doc: 'A regex that matches the whole name of each topic to read.',
    })
    .map((source) => (source === '' ? null : javaRegex(source))),
  [DEAD_LETTER_TOPIC]: setting
    .string({
      ...ERRORS,
      default: '',
      displayName: 'Dead Letter Queue Topic Name',
      doc: 'Receives, as it was read, each record that fails.',
    })
    .map((name) => (name === '' ? null : topicName(name))),
  'errors.deadletterqueue.topic.replication.factor': setting.short({
    ...ERRORS,
    default: 3,
    displayName: 'Dead Letter Queue Topic Replication Factor',
    doc: 'Replicas of that topic, if the worker creates it.',
  }),
  'errors.deadletterqueue.context.headers.enable': setting.boolean({
    ...ERRORS,
    default: true,
    displayName: 'Enable Error Context Headers',
    doc: 'Adds `__connect.errors.*` headers that say where and why the record failed. `penstock dead-letters` takes the causes from them.',
  }),
});

export type SinkSettings = ReadSettings<typeof sinkSettings>;

/** Finds the conflicts between keys that are each valid by themselves. */
export function sinkProblems(config: Config): ConfigProblem[] {
  const named = { ...config, name: 'unnamed' };
  if (sinkSettings.check(named).length > 0) return [];
  const { topics, 'topics.regex': regex, [DEAD_LETTER_TOPIC]: deadLetters } = sinkSettings.read(named);
  const onBothKeys = (message: string): ConfigProblem[] => ['topics', 'topics.regex'].map((key) => ({ key, message }));
  if (topics.length > 0 && regex)
    return onBothKeys('topics and topics.regex are mutually exclusive options, but both are set.');
  if (topics.length === 0 && !regex) return onBothKeys('Must configure one of topics or topics.regex');
  if (deadLetters !== null && (topics.includes(deadLetters) || regex?.test(deadLetters))) {
    return [
      invalidValue(DEAD_LETTER_TOPIC, deadLetters, 'The connector would read its own dead letters. Name another topic'),
    ];
  }
  return [];
}
