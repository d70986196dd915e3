import { Settings, setting, type TransformationPlugin } from '../../api/index.js';
import { JavaDateFormat, javaPattern } from '../../java/index.js';
import { transformError } from '../shared/error-codes.js';
import { memoizeByText } from '../shared/memoize.js';
import { replacer } from '../shared/replacement.js';
import { DependentSettings } from '../shared/settings.js';

const regexSettings = new DependentSettings(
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
  ({ regex, replacement }) => replacer(regex, replacement),
);

export const regexRouter: TransformationPlugin = {
  settings: regexSettings,
  create(config) {
    const route = regexSettings.read(config);
    return (record) => {
      const topic = route(record.topic);
      return topic === null || topic === record.topic ? record : { ...record, topic };
    };
  },
};

const timestampSettings = new Settings({
  'topic.format': setting.string({
    default: '${topic}-${timestamp}',
    importance: 'HIGH',
    doc: 'The new topic, in which `${topic}` and `${timestamp}` are filled in.',
  }),
  'timestamp.format': setting
    .string({
      default: 'yyyyMMdd',
      importance: 'HIGH',
      doc: "A SimpleDateFormat pattern for the record's timestamp, in UTC.",
    })
    .map((pattern) => new JavaDateFormat(pattern)),
});

export const timestampRouter: TransformationPlugin = {
  settings: timestampSettings,
  create(config) {
    const { 'topic.format': template, 'timestamp.format': format } = timestampSettings.read(config);
    const piecesFor = memoizeByText((topic) => template.split('${topic}').join(topic).split('${timestamp}'));
    return (record) => {
      if (record.timestamp === null) {
        throw transformError(
          'TRANSFORM_CANNOT_ROUTE',
          'TimestampRouter needs records with a timestamp, and this one has none. Route by another transform',
        );
      }
      return { ...record, topic: piecesFor(record.topic).join(format.format(BigInt(record.timestamp))) };
    };
  },
};
