import {
  type Config,
  type ConfigProblem,
  type KeyFamily,
  type ReadSettings,
  Settings,
  setting,
  splitList,
  withPrefix,
} from 'penstock/api';
import { pathProblems } from '#src/api/allowed-paths.js';
import { invalidValue } from '#src/api/settings.js';
import { inGroup, invalid, parseIdentityRules, parseStreamParameters, patternList } from './parsers.js';

const RESELECT_CLASS = 'io.debezium.processors.reselect.ReselectColumnsPostProcessor';
const reselect = inGroup('Reselect');

function onlyReselect(className: string): string {
  if (className === RESELECT_CLASS) return className;
  throw invalid(`The built-in connector loads no Java classes. Its one post-processor is ${RESELECT_CLASS}`);
}

const processorSettings = new Settings({
  type: setting.string(reselect('The class of the post-processor.', {})).map(onlyReselect),
  'reselect.columns.include.list': patternList('Regexes of the schema.table:column names to read again.', 'Reselect'),
  'reselect.columns.exclude.list': patternList('Regexes of the schema.table:column names to leave alone.', 'Reselect'),
  'reselect.unavailable.values': setting.boolean(
    reselect('Read large values that an update left alone.', { default: true }),
  ),
  'reselect.null.values': setting.boolean(reselect('Read values that are NULL in the change.', { default: true })),
  'reselect.use.event.key': setting.boolean(
    reselect("Find the row by message.key.columns instead of the table's key.", { default: false }),
  ),
  'reselect.error.handling.mode': setting.choice(
    ['warn', 'fail'],
    reselect('What to do when the row is gone or cannot be read.', { default: 'warn' }),
  ),
});

export type ReselectRule = ReadSettings<typeof processorSettings>;

/** A processor's keys start with `post.processors.<name>.`, or in older configs with `<name>.`. */
function processorPrefixes(config: Config): string[] {
  return splitList(config['post.processors'] ?? '').map((name) => {
    const present = `post.processors.${name}.`;
    return `${present}type` in config || !(`${name}.type` in config) ? present : `${name}.`;
  });
}

export function reselectFamilies(config: Config): KeyFamily[] {
  return processorPrefixes(config).map((prefix) => ({ prefix, settings: processorSettings }));
}

export function reselectProblems(config: Config): ConfigProblem[] {
  return processorPrefixes(config).flatMap((prefix) => processorSettings.check(withPrefix(config, prefix), prefix));
}

export function readReselectRules(config: Config): ReselectRule[] {
  return processorPrefixes(config).map((prefix) => processorSettings.read(withPrefix(config, prefix), prefix));
}

const signals = inGroup('Signals');
const DEFAULT_FILE = 'file-signals.txt';

function channelsAmong(...known: string[]): (names: readonly string[]) => string[] {
  return (names) => {
    const unknownName = names.find((name) => !known.includes(name.toLowerCase()));
    if (unknownName === undefined) return names.map((name) => name.toLowerCase());
    throw invalid(`Penstock has no channel "${unknownName}". List any of ${known.join(', ')}`);
  };
}

function parseTableNames(names: readonly string[]): string[] {
  if (names.some((name) => !name.includes('.'))) throw invalid('Write the table as schema.table');
  return names.map((name) => name.replaceAll('"', ''));
}

const signalSettings = {
  'signal.enabled.channels': setting
    .list(signals('Where signals come from: any of source (a table), kafka and file.', { default: 'source' }))
    .map(channelsAmong('source', 'kafka', 'file')),
  'signal.data.collection': setting
    .list(signals('The schema.table whose inserts are signals. It is always captured.', { default: '' }))
    .map(parseTableNames),
  'signal.file': setting.string(
    signals("A file of signals, one JSON object a line, on the task's worker. It is emptied when read.", {
      default: DEFAULT_FILE,
    }),
  ),
  'signal.poll.interval.ms': setting.long(signals('Time between readings of that file.', { default: 5000, min: 1 })),
  'signal.kafka.topic': setting.string(
    signals('The topic of signals, by default <topic.prefix>-signal. Their key is topic.prefix.', { default: null }),
  ),
  'signal.kafka.bootstrap.servers': setting.string(
    signals("That topic's brokers. Other client keys go under signal.consumer.", { default: null }),
  ),
  'signal.kafka.groupId': setting.string(
    signals('The consumer group whose committed offset is where reading first starts.', { default: 'kafka-signal' }),
  ),
  'incremental.snapshot.chunk.size': setting.int(
    signals('The most rows that an incremental snapshot reads at a time.', { default: 1024, min: 1 }),
  ),
  'notification.enabled.channels': setting
    .list(signals('Where the progress of snapshots is announced: any of log and sink (a topic).', { default: '' }))
    .map(channelsAmong('log', 'sink')),
  'notification.sink.topic.name': setting.string(signals('The topic of the sink channel.', { default: null })),
};

/** Each channel with the keys of which it needs one. */
const NEEDS = [
  ['signal.enabled.channels', 'kafka', ['signal.kafka.bootstrap.servers', 'signal.consumer.bootstrap.servers']],
  ['notification.enabled.channels', 'sink', ['notification.sink.topic.name']],
] as const;

export function signalProblems(config: Config): ConfigProblem[] {
  const readsFile = splitList((config['signal.enabled.channels'] ?? '').toLowerCase()).includes('file');
  const lacks = NEEDS.flatMap(([key, channel, needed]) => {
    const text = config[key] ?? '';
    if (!splitList(text.toLowerCase()).includes(channel) || needed.some((name) => config[name]?.trim())) return [];
    return [invalidValue(key, text, `The ${channel} channel needs ${needed[0]}`)];
  });
  return [...lacks, ...(readsFile ? pathProblems('signal.file', config['signal.file'] ?? DEFAULT_FILE) : [])];
}

const events = inGroup('Events');
const replication = inGroup('Replication');

export const streamSettings = {
  'provide.transaction.metadata': setting.boolean(
    events('Send a record at the start and the end of each transaction, and number its events.', { default: false }),
  ),
  'topic.transaction': setting.string(
    events('Follows topic.prefix in the name of the topic for those records.', { default: 'transaction' }),
  ),
  'xmin.fetch.interval.ms': setting.long(
    events("Time between readings of the slot's catalog_xmin for source.xmin; 0 leaves it null.", {
      default: 0,
      min: 0,
    }),
  ),
  'post.processors': setting.list(
    events('Names of reselect post-processors, each set up under post.processors.<name>.', { default: '' }),
  ),
  'replica.identity.autoset.values': setting
    .string(
      replication('Replica identities to set at each start, as tableRegex:FULL, :DEFAULT, :NOTHING or :INDEX name.', {
        default: '',
      }),
    )
    .map(parseIdentityRules),
  'slot.stream.params': setting
    .string(replication('Options for pgoutput: origin=none or origin=any, from Postgres 16.', { default: '' }))
    .map(parseStreamParameters),
  ...signalSettings,
};
