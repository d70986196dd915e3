import { type Config, type ConfigProblem, type ReadSettings, Settings, setting } from '../../api/index.js';
import { invalidValue } from '../../api/settings.js';
import { javaRegex } from '../../java/index.js';
import { connectorSettings } from './connector-settings.js';
import { topicName } from './worker-settings.js';

const TOPICS = { default: '', group: 'Common', importance: 'HIGH' } as const;
const ERRORS = { group: 'Error Handling' } as const;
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
    default: false,
    displayName: 'Enable Error Context Headers',
    doc: 'Adds `__connect.errors.*` headers that say where and why the record failed.',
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
