import { type Setting, setting } from 'penstock/api';
import type { NameList } from './name-list.js';
import { inGroup, matching, parseKeyColumns, parseOperations, parsePlaceholder, patternList } from './parsers.js';

const filters = inGroup('Filters');
const events = inGroup('Events');

const nameFilter = (doc: string, ...aliases: string[]): Setting<NameList> => patternList(doc, 'Filters', aliases);
const topicPart = matching(/^[\w.-]+$/, 'Use only letters, digits, dots, hyphens and underscores');
const ADJUSTMENTS = ['none', 'avro', 'avro_unicode'] as const;

export const filterSettings = {
  'schema.include.list': nameFilter('Regexes of the schemas to capture.', 'schema.whitelist'),
  'schema.exclude.list': nameFilter('Regexes of the schemas to leave out.', 'schema.blacklist'),
  'table.include.list': nameFilter(
    'Regexes of the schema.table names to capture, in snapshot order.',
    'table.whitelist',
  ),
  'table.exclude.list': nameFilter('Regexes of the schema.table names to leave out.', 'table.blacklist'),
  'column.include.list': nameFilter('Regexes of the schema.table.column names to put in records.', 'column.whitelist'),
  'column.exclude.list': nameFilter(
    'Regexes of the schema.table.column names to keep out of records.',
    'column.blacklist',
  ),
  'message.prefix.include.list': nameFilter('Regexes of the prefixes of logical messages to send.'),
  'message.prefix.exclude.list': nameFilter('Regexes of the prefixes of logical messages to drop.'),
  'table.ignore.builtin': setting.boolean(
    filters("Leave out PostGIS's spatial_ref_sys and the JDBC sink's penstock_sink_offsets.", { default: true }),
  ),
  'skipped.operations': setting
    .list(
      filters(
        'Changes to drop: any of c (insert), u, d and t (truncate), or none. With t, no table is sent again after DDL.',
        { default: 'none' },
      ),
    )
    .map(parseOperations),
  'skip.messages.without.change': setting.boolean(
    filters('Drop updates that change no captured column. Needs REPLICA IDENTITY FULL.', { default: false }),
  ),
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
      events(
        'If set, this is sent in place of a large value that an update left unchanged. Otherwise the value is read from the table. Begin it with hex: to give bytes.',
        { default: '__debezium_unavailable_value' },
      ),
    )
    .map(parsePlaceholder),
  'schema.name.adjustment.mode': setting.choice(
    ADJUSTMENTS,
    events('Replace what Avro forbids in schema names with _ (avro) or _uXXXX (avro_unicode).', { default: 'none' }),
  ),
  'field.name.adjustment.mode': setting.choice(
    ADJUSTMENTS,
    events('Replace what Avro forbids in field names, as schema.name.adjustment.mode does in schema names.', {
      default: 'none',
    }),
  ),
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
