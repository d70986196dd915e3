import {
  type ConnectRecord,
  type Field,
  LogicalName,
  type Schema,
  type SinkRecord,
  schemas,
  setting,
  type TransformationPlugin,
  type Value,
} from '../../api/index.js';
import { commonError } from '../../support/error-codes.js';
import { missingField } from '../shared/error-codes.js';
import { type RecordPart, transformFields } from '../shared/fields.js';
import { copyMapWith, type Entry, Projection, projectedFields, schemaBasics } from '../shared/projection.js';
import { DependentSettings, parseSetting, replaceNullWithDefault, transformPlugin } from '../shared/settings.js';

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
  throw missingField('offset.field works only in a sink connector, since a record has no offset before it is sent');
}

const settings = new DependentSettings(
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
    parseSetting('static.value', () => {
      if (values['static.field'] !== null && text === null)
        throw commonError.INVALID_SETTING('static.field needs a value');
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
      throw commonError.INVALID_SETTING(
        'No field insertion configured. Set topic.field, partition.field, offset.field, timestamp.field or static.field',
      );
    }
    return { insertions, useDefaults: values['replace.null.with.default'] };
  },
);

export function insertField(part: RecordPart): TransformationPlugin {
  return transformPlugin(settings, ({ insertions, useDefaults }) => {
    return transformFields(part, 'InsertField', {
      project: (schema) =>
        new Projection([...projectedFields(schema, useDefaults), ...insertions], schemaBasics(schema)),
      added(record) {
        const values: Value[] = [];
        for (const { read } of insertions) values.push(read(record));
        return values;
      },
      map(map, record) {
        const entries = insertions.map(({ name, read }): Entry => [name, read(record)]);
        return copyMapWith(
          map,
          entries.filter(([, value]) => value !== null),
        );
      },
    });
  });
}
