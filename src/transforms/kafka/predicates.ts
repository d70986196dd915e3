import { type PredicatePlugin, Settings, setting, type TransformationPlugin } from '../../api/index.js';
import { javaRegex } from '../../java/index.js';
import { memoizeByText } from '../shared/memoize.js';
import { nonEmpty } from '../shared/settings.js';

export const recordIsTombstone: PredicatePlugin = {
  settings: new Settings({}),
  create: () => (record) => record.value === null,
};

const topicSettings = new Settings({
  pattern: setting
    .string({ importance: 'MEDIUM', doc: "A Java regular expression that all of the record's topic must match." })
    .map((source) => javaRegex(nonEmpty(source))),
});

export const topicNameMatches: PredicatePlugin = {
  settings: topicSettings,
  create(config) {
    const { pattern } = topicSettings.read(config);
    const matches = memoizeByText((topic) => pattern.test(topic));
    return (record) => matches(record.topic);
  },
};

const headerSettings = new Settings({
  name: setting.string({ importance: 'MEDIUM', doc: 'The key of a header that the record must have.' }).map(nonEmpty),
});

export const hasHeaderKey: PredicatePlugin = {
  settings: headerSettings,
  create(config) {
    const { name } = headerSettings.read(config);
    return (record) => record.headers.some((header) => header.key === name);
  },
};

/** Drops every record that it is given. A predicate decides which those are. */
export const filter: TransformationPlugin = { settings: new Settings({}), create: () => () => null };
