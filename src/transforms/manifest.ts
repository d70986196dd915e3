import { KAFKA_VERSION, type PluginEntry, type PredicatePlugin, type TransformationPlugin } from '../api/plugins.js';
import type { Side } from './sides.js';

const PACKAGE = 'org.apache.kafka.connect.transforms';

function transformation(name: string, load: () => Promise<TransformationPlugin>): PluginEntry {
  return { kind: 'transformation', className: `${PACKAGE}.${name}`, version: KAFKA_VERSION, load };
}

function keyAndValue(name: string, load: () => Promise<(side: Side) => TransformationPlugin>): PluginEntry[] {
  return [
    transformation(`${name}$Key`, async () => (await load())((await import('./sides.js')).keySide)),
    transformation(`${name}$Value`, async () => (await load())((await import('./sides.js')).valueSide)),
  ];
}

function predicate(name: string, load: () => Promise<PredicatePlugin>): PluginEntry {
  return { kind: 'predicate', className: `${PACKAGE}.predicates.${name}`, version: KAFKA_VERSION, load };
}

export const plugins: readonly PluginEntry[] = [
  ...keyAndValue('Cast', async () => (await import('./cast.js')).cast),
  ...keyAndValue('ExtractField', async () => (await import('./extract-field.js')).extractField),
  transformation('Filter', async () => (await import('./filter.js')).filter),
  transformation('RegexRouter', async () => (await import('./regex-router.js')).regexRouter),
  predicate('HasHeaderKey', async () => (await import('./predicates.js')).hasHeaderKey),
  predicate('RecordIsTombstone', async () => (await import('./predicates.js')).recordIsTombstone),
  predicate('TopicNameMatches', async () => (await import('./predicates.js')).topicNameMatches),
];
