import { setting } from 'penstock/api';
import {
  inGroup,
  matching,
  parseKeyColumns,
  parseOperations,
  parseOrderColumns,
  parsePlaceholder,
  patternList,
} from './parsers.js';

const filters = inGroup('Filters');
const snapshot = inGroup('Snapshot');
const events = inGroup('Events');
const types = inGroup('Types');

const topicPart = matching(/^[\w.-]+$/, 'Use only letters, digits, dots, hyphens and underscores');
const ADJUSTMENTS = ['none', 'avro', 'avro_unicode'] as const;

export const filterSettings = {
  'schema.include.list': patternList('Regexes of the schemas to capture.', 'Filters', ['schema.whitelist']),
  'schema.exclude.list': patternList('Regexes of the schemas to leave out.', 'Filters', ['schema.blacklist']),
  'table.include.list': patternList('Regexes of the schema.table names to capture, in snapshot order.', 'Filters', [
    'table.whitelist',
  ]),
  'table.exclude.list': patternList('Regexes of the schema.table names to leave out.', 'Filters', ['table.blacklist']),
  'column.include.list': patternList('Regexes of the schema.table.column names to put in values.', 'Filters', [
    'column.whitelist',
  ]),
  'column.exclude.list': patternList('Regexes of the schema.table.column names to keep out of values.', 'Filters', [
    'column.blacklist',
  ]),
  'message.prefix.include.list': patternList('Regexes of the prefixes of logical messages to send.', 'Filters'),
  'message.prefix.exclude.list': patternList('Regexes of the prefixes of logical messages to drop.', 'Filters'),
  'table.ignore.builtin': setting.boolean(filters("Leave out PostGIS's spatial_ref_sys table.", { default: true })),
  'skipped.operations': setting
    .list(filters('Changes to drop: any of c (insert), u, d and t (truncate), or none.', { default: 't' }))
    .map(parseOperations),
  'skip.messages.without.change': setting.boolean(
    filters('Drop updates that change no captured column. Needs REPLICA IDENTITY FULL.', { default: false }),
  ),
};

export const snapshotSettings = {
  'snapshot.mode': setting.choice(
    ['initial', 'initial_only', 'no_data', 'always', 'when_needed'],
    snapshot(
      'When existing rows are read: once; once, with no streaming; never; at every start; or once and whenever the slot is lost.',
      { default: 'initial', importance: 'HIGH' },
    ),
  ),
  'snapshot.scan.order.columns': setting
    .list(
      snapshot('Columns that every table is read in ascending order of: NULLs last, ties by primary key.', {
        default: '',
        importance: 'HIGH',
        aliases: ['debezium.snapshot.scan.order.columns'],
      }),
    )
    .map(parseOrderColumns),
  'snapshot.include.collection.list': patternList(
    'Regexes of the captured schema.table names to snapshot. The others are only streamed.',
    'Snapshot',
  ),
  'snapshot.select.statement.overrides': setting.list(
    snapshot('Tables that are read by the SELECT in snapshot.select.statement.overrides.<schema>.<table>.', {
      default: '',
    }),
  ),
  'snapshot.lock.timeout.ms': setting.int(
    snapshot("Longest wait for a table's ACCESS SHARE lock before the snapshot is tried again.", {
      default: 10_000,
      min: 0,
    }),
  ),
  'snapshot.delay.ms': setting.long(snapshot('Wait before a snapshot.', { default: 0, min: 0 })),
  'streaming.delay.ms': setting.long(snapshot('Wait between a snapshot and streaming.', { default: 0, min: 0 })),
};

export const eventSettings = {
  'topic.prefix': setting
    .string(
      events('Starts every topic name, and identifies the stored offset.', {
        importance: 'HIGH',
        aliases: ['database.server.name'],
      }),
    )
    .map(topicPart),
  'topic.delimiter': setting.string(events('Joins the parts of a topic name.', { default: '.' })).map(topicPart),
  'message.key.columns': setting
    .string(events('Keys other than the primary key, as tableRegex:column,column;tableRegex:column.', { default: '' }))
    .map(parseKeyColumns),
  'tombstones.on.delete': setting.boolean(events('Follow each delete with a null value.', { default: true })),
  'extended.headers.enabled': setting.boolean(events('Add the __debezium.context headers.', { default: true })),
  'unavailable.value.placeholder': setting
    .string(
      events('Stands for a large value that an update left alone and Postgres did not send. hex: gives bytes.', {
        default: '__debezium_unavailable_value',
      }),
    )
    .map(parsePlaceholder),
  'schema.name.adjustment.mode': setting.choice(
    ADJUSTMENTS,
    events('Replace what Avro forbids in schema names with _ (avro) or _uXXXX (avro_unicode).', { default: 'none' }),
  ),
  'field.name.adjustment.mode': setting.choice(ADJUSTMENTS, events('The same for field names.', { default: 'none' })),
  'heartbeat.interval.ms': setting.int(
    events('Time between heartbeat records; 0 sends none. An idle slot advances without them.', { default: 0, min: 0 }),
  ),
  'heartbeat.action.query': setting.string(events('SQL to run with each heartbeat.', { default: null })),
  'topic.heartbeat.prefix': setting
    .string(
      events('Starts the name of the heartbeat topic, which ends with topic.prefix.', {
        default: '__debezium-heartbeat',
        aliases: ['heartbeat.topics.prefix'],
      }),
    )
    .map(topicPart),
  'topic.heartbeat.name': setting.string(events('The whole name of the heartbeat topic.', { default: null })),
};

export const typeSettings = {
  'decimal.handling.mode': setting.choice(
    ['precise', 'double', 'string'],
    types('How numeric and money are sent.', { default: 'precise' }),
  ),
  'time.precision.mode': setting.choice(
    ['adaptive', 'adaptive_time_microseconds', 'connect', 'isostring', 'microseconds', 'nanoseconds'],
    types('How date, time and timestamp are sent.', { default: 'adaptive' }),
  ),
  'interval.handling.mode': setting.choice(
    ['numeric', 'string'],
    types('Send intervals as microseconds or as ISO 8601 text.', { default: 'numeric' }),
  ),
  'binary.handling.mode': setting.choice(
    ['bytes', 'base64', 'base64-url-safe', 'hex'],
    types('How bytea and the content of logical messages are sent.', { default: 'bytes' }),
  ),
  'money.fraction.digits': setting.short(types('The scale of money values.', { default: 2, min: 0 })),
  'include.unknown.datatypes': setting.boolean(
    types('Send columns of types with no mapping as the bytes of their text, instead of omitting them.', {
      default: false,
    }),
  ),
};
