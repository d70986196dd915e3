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
import { inGroup, invalid, patternList } from './parsers.js';

const RESELECT_CLASS = 'io.debezium.processors.reselect.ReselectColumnsPostProcessor';
const reselect = inGroup('Reselect');

function onlyReselect(className: string): string {
  if (className === RESELECT_CLASS) return className;
  throw invalid(`Penstock loads no Java classes. Its one post-processor is ${RESELECT_CLASS}`);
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
