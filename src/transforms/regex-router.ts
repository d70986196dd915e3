import { javaPattern, setting, type TransformationPlugin } from '../api/index.js';
import { JointSettings } from './joint-settings.js';
import { perTopic } from './per-topic.js';
import { parseReplacement } from './replacement.js';

const settings = new JointSettings(
  {
    regex: setting
      .string({ importance: 'HIGH', doc: 'A Java regular expression. A topic is renamed only if all of it matches.' })
      .map((source) => javaPattern(source)),
    replacement: setting.string({
      importance: 'HIGH',
      doc: 'The new topic. `$1` or `${name}` stands for a group, and a backslash quotes the next character.',
    }),
  },
  'replacement',
  ({ regex, replacement }) => ({ pattern: regex, parts: parseReplacement(replacement, regex) }),
);

export const regexRouter: TransformationPlugin = {
  settings,
  create(config) {
    const { pattern, parts } = settings.read(config);
    const route = perTopic((topic) => {
      // Java tests the whole name, but then replaces the first match, which a lazy pattern may end early.
      const match = pattern.whole.test(topic) ? pattern.start.exec(topic) : null;
      if (!match) return topic;
      return (
        parts.map((part) => (typeof part === 'number' ? (match[part] ?? '') : part)).join('') +
        topic.slice(match[0].length)
      );
    });
    return (record) => {
      const topic = route(record.topic);
      if (topic === record.topic) return record;
      const { partition, timestamp, keySchema, key, valueSchema, value, headers } = record;
      return { topic, partition, timestamp, keySchema, key, valueSchema, value, headers };
    };
  },
};
