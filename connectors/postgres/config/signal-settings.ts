import { type Config, type ConfigProblem, setting, splitList } from 'penstock/api';
import { pathProblems } from '#src/api/allowed-paths.js';
import { invalidValue } from '#src/api/settings.js';
import { inGroup, invalid } from './parsers.js';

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

export const signalSettings = {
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
