import { type ReadSettings, Settings, setting, splitList } from 'penstock/api';
import { javaRegex, splitRegexList } from '#src/java/index.js';
import { commonError } from '#src/support/error-codes.js';
import { ORDER_COLUMNS, parseOrderColumns } from '#src/support/order-columns.js';
import { TimeZone } from '../../common/time-zone.js';
import { connectionSettings, inGroup } from '../../db/endpoint.js';

const tables = inGroup('Tables');
const mode = inGroup('Mode');
const pace = inGroup('Pace');
const values = inGroup('Records');
const safety = inGroup('Late commits');
const inert = inGroup('Without effect');

const patterns = (text: string): RegExp[] => splitRegexList(text).map((source) => javaRegex(source));

interface ColumnMapping {
  readonly tables: RegExp;
  readonly columns: readonly string[];
}

function parseMappings(text: string): ColumnMapping[] {
  return splitList(text).map((entry) => {
    const [, source, columns] = /^(.+):\[?([^:[\]]+)\]?$/.exec(entry) ?? [];
    if (!source || !columns)
      throw commonError.INVALID_SETTING('Write each entry as regex:column or regex:[column|column]');
    return { tables: javaRegex(source.trim()), columns: columns.split('|').map((name) => name.trim()) };
  });
}

const withoutSemicolon = (sql: string): string => sql.replace(/;[\s;]*(--[^\n']*)?$/, '');

export const settings = new Settings({
  ...connectionSettings,

  'table.whitelist': setting.list(tables('Exact names of the tables to read.', { default: '', importance: 'HIGH' })),
  'table.blacklist': setting.list(tables('Exact names of the tables to leave out.', { default: '' })),
  'table.include.list': setting.string(tables('Regexes of qualified names to read.', { default: '' })).map(patterns),
  'table.exclude.list': setting.string(tables('Regexes of names to leave out.', { default: '' })).map(patterns),
  'catalog.pattern': setting.string(tables('The MySQL database to look in.', { default: null })),
  'schema.pattern': setting.string(tables('A LIKE pattern of Postgres schemas to look in.', { default: null })),
  'table.types': setting.list(tables('TABLE, PARTITIONED TABLE, VIEW and the like.', { default: 'TABLE' })),
  'table.poll.interval.ms': setting.long(tables('How often to look for new tables.', { default: 60_000, min: 1 })),
  'table.columns': setting.list(
    tables('The columns to send. If empty, all of them. Tracked and key columns need not be listed.', { default: '' }),
  ),
  'table.where': setting.string(
    tables('An SQL condition that rows must meet. The session is in UTC.', { default: '' }),
  ),
  query: setting.string(tables('A SELECT to read in place of tables.', { default: '' })).map(withoutSemicolon),
  'query.masked': setting.password(tables('A query that is kept secret.', { default: '' })).map(withoutSemicolon),
  'query.suffix': setting
    .string(
      tables('SQL to append in bulk mode. In other modes it can only be `LIMIT n`, which sets the page size.', {
        default: '',
      }),
    )
    .map(withoutSemicolon),
  'key.columns': setting.list(
    tables('Columns that are unique together, in place of the primary key. Set this for a view or a query.', {
      default: '',
    }),
  ),

  mode: setting.choice(
    ['bulk', 'incrementing', 'timestamp', 'timestamp+incrementing', 'xmin'],
    mode('How new and changed rows are found.', { importance: 'HIGH' }),
  ),
  'incrementing.column.name': setting.string(
    mode('The id column to track. If empty, the auto-increment column.', { default: '' }),
  ),
  'incrementing.column.mapping': setting
    .string(mode('The id column of each table, as `tableRegex:column`.', { default: '' }))
    .map(parseMappings),
  'timestamp.column.name': setting.list(mode('The columns that hold the time of a change.', { default: '' })),
  'timestamp.columns.mapping': setting
    .string(mode('The timestamp columns of each table, as `tableRegex:[a|b]`.', { default: '' }))
    .map(parseMappings),
  'timestamp.columns.combine': setting.choice(
    ['coalesce', 'greatest'],
    mode('Of several timestamp columns, use the first that is not NULL, or the latest.', { default: 'coalesce' }),
  ),
  'validate.non.null': setting.boolean(mode('Refuse tracked columns that allow NULL.', { default: true })),
  'timestamp.initial': setting.long(
    mode('With no offset, start after these epoch milliseconds. -1 is now.', {
      default: null,
      min: -1,
      max: 253_402_214_400_000,
      aliases: ['timestamp.initial.ms'],
    }),
  ),
  'incrementing.initial': setting
    .string(mode('With no offset, start after this id.', { default: '-1' }))
    .map((text) => (text === '-1' ? null : text)),
  'timestamp.delay.interval.ms': setting.long(
    mode('Rows wait until their timestamp is this old.', { default: 0, min: -1e13, max: 1e13 }),
  ),
  [ORDER_COLUMNS]: setting
    .list(mode('Columns that sort the first pass, or every bulk pass: NULLs last, ties by key.', { default: '' }))
    .map(parseOrderColumns),
  'snapshot.split.enabled': setting.boolean(mode("Share each table's first pass among all tasks.", { default: false })),

  'overlap.window.ms': setting.long(
    safety('How far back each poll reads again. Later commits wait for the look-back.', {
      default: 30_000,
      min: 0,
      max: 1e12,
    }),
  ),
  'overlap.max.rows': setting.int(
    safety('The most rows of a table that each poll reads again.', { default: 250_000, min: 1, max: 10_000_000 }),
  ),
  'gap.max.age.ms': setting.long(
    safety('How long each poll asks for a missing id. Later commits wait for the look-back.', {
      default: 3_600_000,
      min: 0,
    }),
  ),
  'reconcile.interval.ms': setting.long(
    safety('Turns on reconciliation, which finds deletes, and sets the pause between its rounds. 0 is off.', {
      default: 0,
      min: 0,
    }),
  ),

  'poll.interval.ms': setting.long(pace('The pause after a table is read to its end.', { default: 5000, min: 0 })),
  'batch.max.rows': setting.int(pace('Records handed to the worker at a time.', { default: 1000, min: 1 })),
  'page.size': setting.int(
    pace(
      'The most rows that one statement reads; 0 is no limit. If unset, 10000, and more if pages are slow to start.',
      { default: null, min: 0 },
    ),
  ),
  'page.range.column': setting.string(
    pace('An integer column by whose ranges the first pass, or every bulk pass, is paged.', { default: '' }),
  ),
  'poll.max.rows.per.second': setting.int(
    pace('The most rows that all tasks together read in a second, including rows that are read again. 0 is no limit.', {
      default: 0,
      min: 0,
    }),
  ),
  'query.retry.attempts': setting.int(pace('Retries in a row before failing. -1 is for ever.', { default: -1 })),

  'topic.prefix': setting.string(
    values("Goes before a table's name to make its topic. With a query, it is the whole topic.", {
      default: '',
      importance: 'HIGH',
    }),
  ),
  'key.enabled': setting.boolean(
    values('Gives each record a key, which is a struct of its key columns.', { default: false }),
  ),
  'db.timezone': setting
    .string(values('The time zone of columns that have no zone of their own.', { default: 'UTC' }))
    .map((name) => new TimeZone(name)),
  'date.calendar.system': setting.choice(
    ['LEGACY', 'PROLEPTIC_GREGORIAN'],
    values('The calendar of dates before October 1582.', { default: 'PROLEPTIC_GREGORIAN' }),
  ),
  'numeric.mapping': setting.choice(
    ['none', 'precision_only', 'best_fit', 'best_fit_eager_double'],
    values('Which decimals become integers or doubles.', { default: null }),
  ),
  'numeric.precision.mapping': setting.boolean(values('The old form of precision_only.', { default: false })),
  'bigint.unsigned.handling.mode': setting.choice(
    ['long', 'precise'],
    values('BIGINT UNSIGNED as int64, or as a Decimal that holds every value.', { default: 'long' }),
  ),
  'timestamp.granularity': setting.choice(
    [
      'connect_logical',
      'micros_long',
      'micros_string',
      'micros_iso_datetime_string',
      'nanos_long',
      'nanos_string',
      'nanos_iso_datetime_string',
    ],
    values('How timestamps are sent. Unset is connect_logical, or microseconds for a column that can hold them.', {
      default: null,
    }),
  ),
  'sql.complex.types.enable': setting.unsupported(values('Arrays are sent as text.', { harmless: ['false'] })),
  'jdbc.credentials.provider.class': setting.unsupported(
    tables('A Java class that logs in.', {
      harmless: ['io.confluent.connect.jdbc.util.DefaultJdbcCredentialsProvider'],
    }),
  ),

  'quote.sql.identifiers': setting.choice(
    ['always', 'never'],
    inert('Names are always quoted.', { default: 'always' }),
  ),
  'sql.quote.identifiers': setting.boolean(inert('Names are always quoted.', { default: true })),
  'table.names.qualify': setting.boolean(inert('Names are always qualified.', { default: true })),
  'max.buffer.size': setting.int(inert('The queue is bounded in bytes.', { default: 0 })),
  'poll.linger.ms': setting.long(inert('Rows are handed on at once.', { default: 5000 })),
});

export type PollingSettings = ReadSettings<typeof settings>;
