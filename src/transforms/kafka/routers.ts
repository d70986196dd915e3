import { Settings, setting, type TransformationPlugin } from '../../api/index.js';
import { JavaDateFormat, javaPattern } from '../../java/index.js';
import { cannotRoute } from '../shared/error-codes.js';
import { memoizeByText } from '../shared/memoize.js';
import { replacer } from '../shared/replacement.js';
import { DependentSettings, transformPlugin } from '../shared/settings.js';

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

export const regexRouter: TransformationPlugin = transformPlugin(regexSettings, (route) => {
  return (record) => {
    const topic = route(record.topic);
    return topic === null || topic === record.topic ? record : { ...record, topic };
  };
});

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

export const timestampRouter: TransformationPlugin = transformPlugin(
  timestampSettings,
  ({ 'topic.format': template, 'timestamp.format': format }) => {
    const piecesFor = memoizeByText((topic) => template.split('${topic}').join(topic).split('${timestamp}'));
    return (record) => {
      if (record.timestamp === null) {
        throw cannotRoute(
          'TimestampRouter needs records with a timestamp, and this one has none. Route by another transform',
        );
      }
      return { ...record, topic: piecesFor(record.topic).join(format.format(BigInt(record.timestamp))) };
    };
  },
);
