import { DataError, Settings, setting, type TransformationPlugin } from '../api/index.js';
import { JavaDateFormat } from '../java/index.js';
import { perText } from './per-text.js';

const settings = new Settings({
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
  settings,
  create(config) {
    const { 'topic.format': template, 'timestamp.format': format } = settings.read(config);
    const piecesFor = perText((topic) => template.split('${topic}').join(topic).split('${timestamp}'));
    return (record) => {
      if (record.timestamp === null) {
        throw new DataError(
          'TimestampRouter needs records with a timestamp, and this one has none. Route by another transform',
        );
      }
      return { ...record, topic: piecesFor(record.topic).join(format.format(BigInt(record.timestamp))) };
    };
  },
};
