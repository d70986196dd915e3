import {
  ConnectError,
  type ConnectRecord,
  DataError,
  type Field,
  LogicalName,
  type Schema,
  type SinkRecord,
  schemas,
  setting,
  type TransformationPlugin,
  type Value,
} from '../api/index.js';
import { blaming, JointSettings } from './joint-settings.js';
import { copyWith, type Entry } from './maps.js';
import { columnsOf, labelsOf, Projection } from './projection.js';
import { onFields, replaceNullWithDefault, type Side } from './sides.js';

interface Insertion extends Field {
  read(record: ConnectRecord): Value;
}

const STRING = schemas.primitive('string');
const TIMESTAMP = schemas.primitive('int64', { name: LogicalName.timestamp, version: 1 });

const fieldFor = (content: string) =>
  setting.string({
    default: null,
    importance: 'MEDIUM',
    doc: `A new field for ${content}. It is optional unless its name ends in \`!\`.`,
  });

function insertion(spec: string | null, schema: Schema, read: Insertion['read']): Insertion[] {
  if (spec === null) return [];
  return [{ name: spec.replace(/[!?]$/, ''), schema: { ...schema, optional: !spec.endsWith('!') }, read }];
}

function offsetOf({ origin }: Partial<SinkRecord>): bigint {
  if (origin) return origin.offset;
  throw new DataError('offset.field works only in a sink connector, since a record has no offset before it is sent');
}

const settings = new JointSettings(
  {
    'topic.field': fieldFor('the topic'),
    'partition.field': fieldFor('the partition, if the record has one'),
    'offset.field': fieldFor("a sink record's offset"),
    'timestamp.field': fieldFor("the record's timestamp, if it has one"),
    'static.field': fieldFor('`static.value`'),
    'static.value': setting.string({ default: null, importance: 'MEDIUM', doc: 'The text that `static.field` holds.' }),
    'replace.null.with.default': replaceNullWithDefault,
  },
  'static.field',
  (values) => {
    const text = values['static.value'];
    blaming('static.value', () => {
      if (values['static.field'] !== null && text === null) throw new ConnectError('static.field needs a value');
    });
    const insertions = [
      ...insertion(values['topic.field'], STRING, ({ topic }) => topic),
      ...insertion(values['partition.field'], schemas.primitive('int32'), ({ partition }) => partition),
      ...insertion(values['offset.field'], schemas.primitive('int64'), offsetOf),
      ...insertion(values['timestamp.field'], TIMESTAMP, ({ timestamp }) =>
        timestamp === null ? null : BigInt(timestamp),
      ),
      ...insertion(values['static.field'], STRING, () => text),
    ];
    if (insertions.length === 0) {
      throw new ConnectError(
        'No field insertion configured. Set topic.field, partition.field, offset.field, timestamp.field or static.field',
      );
    }
    return { insertions, useDefaults: values['replace.null.with.default'] };
  },
);

export function insertField(side: Side): TransformationPlugin {
  return {
    settings,
    create(config) {
      const { insertions, useDefaults } = settings.read(config);
      return onFields(side, 'InsertField', {
        project: (schema) => new Projection([...columnsOf(schema, useDefaults), ...insertions], labelsOf(schema)),
        added(record) {
          const values: Value[] = [];
          for (const { read } of insertions) values.push(read(record));
          return values;
        },
        map(map, record) {
          const entries = insertions.map(({ name, read }): Entry => [name, read(record)]);
          return copyWith(
            map,
            entries.filter(([, value]) => value !== null),
          );
        },
      });
    },
  };
}
