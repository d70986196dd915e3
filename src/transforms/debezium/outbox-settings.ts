import { setting } from '../../api/index.js';
import { javaPattern } from '../../java/index.js';
import { commonError } from '../../support/error-codes.js';
import { replacer } from '../shared/replacement.js';
import { DependentSettings, replaceNullWithDefault } from '../shared/settings.js';

export interface Placement {
  readonly column: string;
  readonly place: 'header' | 'envelope' | 'partition';
  readonly label: string;
}

function parsePlacement(item: string): Placement {
  const [column = '', where = '', label = column, extra] = item.split(':').map((part) => part.trim());
  const place = (['header', 'envelope', 'partition'] as const).find((known) => known === where.toLowerCase());
  if (column && place && extra === undefined) return { column, place, label: label || column };
  throw commonError.INVALID_SETTING(
    `"${item}" is not column:header, column:envelope or column:partition, with an optional :name`,
  );
}

const table = (importance: 'HIGH' | 'MEDIUM' | 'LOW') => ({ group: 'Table', importance });
const router = { group: 'Router', importance: 'HIGH' } as const;
const tracing = { group: 'Tracing', importance: 'HIGH', doc: 'Has no effect: Penstock records no traces.' } as const;

export const outboxSettings = new DependentSettings(
  {
    'table.field.event.id': setting.string({
      ...table('LOW'),
      default: 'id',
      doc: 'The column that goes in the header `id`.',
    }),
    'table.field.event.key': setting.string({
      ...table('LOW'),
      default: 'aggregateid',
      doc: 'The column that becomes the key.',
    }),
    'table.field.event.type': setting.string({
      ...table('LOW'),
      default: 'type',
      doc: 'Has no effect: Debezium ignores it too. To send the column, name it in `table.fields.additional.placement`.',
    }),
    'table.field.event.payload': setting.string({
      ...table('LOW'),
      default: 'payload',
      doc: 'The column that becomes the value.',
    }),
    'table.field.event.timestamp': setting.string({
      ...table('MEDIUM'),
      default: null,
      doc: "A `timestamp` column that gives the record's time. Otherwise that is the envelope's `ts_ms`.",
    }),
    'table.fields.additional.placement': setting
      .list({
        ...table('HIGH'),
        default: null,
        doc:
          'More columns to send, each as `column:header`, `column:envelope` or `column:partition`, with an optional ' +
          '`:name`. Any `envelope` makes the value a struct that begins with `payload`.',
      })
      .map((items) => items.map(parsePlacement)),
    'table.field.additional.missing': setting.choice(['error', 'ignore'], {
      ...table('MEDIUM'),
      default: 'error',
      doc: 'What to do if the table lacks one of those columns.',
    }),
    'table.field.event.schema.version': setting.string({
      ...table('LOW'),
      default: null,
      doc: "An `integer` column that gives the version of that struct's schema.",
    }),
    'table.op.invalid.behavior': setting.choice(['warn', 'error', 'fatal'], {
      ...table('MEDIUM'),
      default: 'warn',
      doc: 'An update of the outbox is dropped and logged at this level, or fails the task (`fatal`).',
    }),
    'table.expand.json.payload': setting.boolean({
      ...table('MEDIUM'),
      default: false,
      doc: 'Turns a payload of JSON text into a struct, with a schema inferred from each event.',
    }),
    'table.json.payload.null.behavior': setting.choice(['ignore', 'optional_bytes'], {
      ...table('MEDIUM'),
      default: 'ignore',
      doc: 'Leaves null members out of an expanded payload, or keeps them as optional bytes.',
    }),
    'table.json.payload.empty.array.behavior': setting.choice(['ignore', 'optional_string'], {
      ...table('MEDIUM'),
      default: 'ignore',
      doc: 'Leaves empty arrays out of an expanded payload, or keeps them as arrays of strings.',
    }),
    'route.by.field': setting.string({
      ...router,
      default: 'aggregatetype',
      doc: 'The string column that decides the topic.',
    }),
    'route.topic.regex': setting
      .string({
        ...router,
        importance: 'LOW',
        default: '(?<routedByValue>.*)',
        doc: "A Java regular expression for that column's value. A value that does not match is the topic as it is.",
      })
      .map((source) => javaPattern(source)),
    'route.topic.replacement': setting.string({
      ...router,
      default: 'outbox.event.${routedByValue}',
      doc: 'The topic, where `$1` or `${name}` stands for a group.',
    }),
    'route.tombstone.on.empty.payload': setting.boolean({
      ...router,
      default: false,
      doc: 'Sends a tombstone for a null or blank payload.',
    }),
    'tracing.span.context.field': setting.string({ ...tracing, default: 'tracingspancontext' }),
    'tracing.operation.name': setting.string({ ...tracing, default: 'debezium-read' }),
    'tracing.with.context.field.only': setting.boolean({ ...tracing, default: false }),
    'field.name.adjustment.mode': setting.unsupported({
      ...table('LOW'),
      harmless: ['none'],
      doc: 'Renames the members of an expanded payload.',
    }),
    'replace.null.with.default': replaceNullWithDefault,
  },
  'route.topic.replacement',
  (values) => ({ ...values, route: replacer(values['route.topic.regex'], values['route.topic.replacement']) }),
);

export type OutboxSettings = ReturnType<typeof outboxSettings.read>;
