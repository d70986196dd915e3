import {
  type Schema,
  Struct,
  type StructSchema,
  schemas,
  setting,
  type TransformationPlugin,
} from '../../api/index.js';
import { adjustSchemaName, javaPattern, NAME_ADJUSTMENTS } from '../../java/index.js';
import { envelopeOf, requireStruct } from '../shared/fields.js';
import { memoize, memoizeByText } from '../shared/memoize.js';
import { type ProjectedField, Projection, projectedFields, schemaBasics } from '../shared/projection.js';
import { replacer } from '../shared/replacement.js';
import { DependentSettings, parseSetting, requireSetting, transformPlugin } from '../shared/settings.js';

const low = { importance: 'LOW' } as const;
const regex = (doc: string) =>
  setting.string({ ...low, default: null, doc }).map((source) => (source === '' ? null : javaPattern(source)));

function settingsWith(keyFieldName: string) {
  return new DependentSettings(
    {
      'topic.regex': regex(
        'A Java regular expression. A record is rerouted only if all of its topic matches. Required.',
      ),
      'topic.replacement': setting.string({
        ...low,
        default: null,
        doc: 'The new topic, where `$1` stands for a group. Required.',
      }),
      'key.enforce.uniqueness': setting.boolean({
        ...low,
        default: true,
        doc: 'Adds a field to the key that tells apart the tables which now share a topic.',
      }),
      'key.field.regex': regex("Derives that field's value from the old topic, which is otherwise used whole."),
      'key.field.replacement': setting.string({
        ...low,
        default: null,
        doc: "The field's value where `key.field.regex` matches.",
      }),
      'logical.destination.cache.size': setting.int({
        ...low,
        default: 16,
        doc: 'Has no effect: Penstock keeps a derived schema for as long as the original is in use.',
      }),
      'key.field.name': setting.string({
        ...low,
        default: keyFieldName,
        doc: 'The name of the field that is added to the key.',
      }),
      'schema.name.adjustment.mode': setting.choice(NAME_ADJUSTMENTS, {
        ...low,
        default: 'none',
        doc: 'Makes the new schema names valid in Avro, with underscores (`avro`) or escapes (`avro_unicode`).',
      }),
    },
    'topic.replacement',
    (values) => {
      const keyPattern = values['key.field.regex'];
      return {
        route: replacer(requireSetting(values, 'topic.regex'), requireSetting(values, 'topic.replacement')),
        identify:
          keyPattern &&
          parseSetting('key.field.replacement', () =>
            replacer(keyPattern, requireSetting(values, 'key.field.replacement')),
          ),
        keyColumns: values['key.enforce.uniqueness']
          ? [{ name: values['key.field.name'], schema: schemas.primitive('string') }]
          : [],
        adjustment: values['schema.name.adjustment.mode'],
      };
    },
  );
}

function renamed(schema: StructSchema, name: string, columns: readonly ProjectedField[]): Projection {
  return new Projection(columns, { ...schemaBasics(schema), name, optional: schema.optional });
}

function renamedEnvelope(envelope: StructSchema, nameOf: (suffix: string) => string): Projection {
  const rowFor = memoize((row: StructSchema) => renamed(row, nameOf('Value'), projectedFields(row, false)));
  const isRow = (name: string, schema: Schema): schema is StructSchema =>
    (name === 'before' || name === 'after') && schema.type === 'struct';
  const columns = projectedFields(envelope, false).map((column): ProjectedField => {
    if (!isRow(column.name, column.schema)) return column;
    const row = rowFor(column.schema);
    return { ...column, schema: row.schema, convert: (value) => (value instanceof Struct ? row.apply(value) : null) };
  });
  return renamed(envelope, nameOf('Envelope'), columns);
}

function tableRouter(keyFieldName: string): TransformationPlugin {
  const settings = settingsWith(keyFieldName);
  return transformPlugin(settings, ({ route, identify, keyColumns, adjustment }, log) => {
    const destinationOf = memoizeByText((oldTopic) => {
      const topic = route(oldTopic);
      if (topic === '') log.warn(`topic.replacement gives an empty name for ${oldTopic}, so its records stay there.`);
      if (!topic) return null;
      const nameOf = (suffix: string): string => adjustSchemaName(`${topic}.${suffix}`, adjustment);
      return {
        topic,
        origin: [identify?.(oldTopic) ?? oldTopic],
        keyFor: memoize((key: StructSchema) =>
          renamed(key, nameOf('Key'), [...projectedFields(key, false), ...keyColumns]),
        ),
        envelopeFor: memoize((envelope: StructSchema) => renamedEnvelope(envelope, nameOf)),
      };
    });
    return (record) => {
      const destination = destinationOf(record.topic);
      if (destination === null) return record;
      const oldKey = record.key === null ? null : requireStruct(record.key, 'The key of a rerouted record');
      const key = oldKey && destination.keyFor(oldKey.schema).apply(oldKey, destination.origin);
      const oldEnvelope = envelopeOf(record);
      const envelope = oldEnvelope && destination.envelopeFor(oldEnvelope.schema).apply(oldEnvelope);
      return {
        ...record,
        topic: destination.topic,
        keySchema: key?.schema ?? null,
        key,
        valueSchema: envelope?.schema ?? record.valueSchema,
        value: envelope ?? record.value,
      };
    };
  });
}

export const byLogicalTableRouter = tableRouter('__dbz__physicalTableIdentifier');
export const toLogicalTopicRouter = tableRouter('__dbz__sourceIdentifier');
