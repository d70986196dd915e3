import { Settings, setting } from 'penstock/api';
import { commonError } from '#src/support/error-codes.js';
import { connectionSettings } from '../../db/endpoint.js';
import { database, inert, placeholderSetting, retriesSetting, tables, values, writes, zoneSetting } from './common.js';

function parseMapping(pairs: readonly string[]): Map<string, string> {
  return new Map(
    pairs.map((pair) => {
      const [topic, table, ...rest] = pair.split(':').map((part) => part.trim());
      if (!topic || !table || rest.length > 0)
        throw commonError('INVALID_SETTING', 'Write it as topic:table,topic:table');
      return [topic, table];
    }),
  );
}

/** Aiven's connector is a fork of Confluent's, and no key means different things in the two. */
export const confluentSettings = new Settings({
  ...connectionSettings,
  'connection.attempts': setting.int(inert('See max.retries.', { default: 3 })),
  'connection.backoff.ms': setting.long(inert('See retry.backoff.ms.', { default: 10_000, min: 0 })),
  'max.retries': retriesSetting,
  'retry.backoff.ms': setting.int(database('The pause before a retry.', { default: 3000, min: 0 })),
  'trim.sensitive.log': setting.boolean(
    database("Leave the database's message, which may quote values, out of a refused row's error.", { default: false }),
  ),
  'jdbc.credentials.provider.class': setting.unsupported(
    database('A Java class that logs in.', {
      harmless: ['io.confluent.connect.jdbc.util.DefaultJdbcCredentialsProvider'],
    }),
  ),

  'insert.mode': setting.choice(
    ['insert', 'multi', 'upsert', 'update'],
    writes('How a row is written. `multi` is the same as `insert`.', { default: 'insert', importance: 'HIGH' }),
  ),
  'pk.mode': setting.choice(
    ['none', 'kafka', 'record_key', 'record_value'],
    writes("Where a row's key comes from.", { default: 'none', importance: 'HIGH' }),
  ),
  'pk.fields': setting.list(writes('The key columns. Empty is every field of the key or value.', { default: '' })),
  'delete.enabled': setting.boolean(writes('A tombstone or a delete event deletes its row.', { default: false })),
  'batch.size': setting.int(writes('The most rows in a statement.', { default: 3000, min: 0 })),

  'table.name.format': setting.string(
    tables('The table, or `schema.table`. `${topic}` stands for the topic.', { default: '${topic}' }),
  ),
  'table.name.normalize': setting.boolean(
    tables('Turn all but letters, digits and `_` in that name into `_`.', { default: false }),
  ),
  'topics.to.tables.mapping': setting
    .list(tables('`topic:table` pairs. Once it is set, every topic needs one.', { default: '' }))
    .map(parseMapping),
  'auto.create': setting.boolean(tables('Create a missing table.', { default: false })),
  'auto.evolve': setting.boolean(
    tables('Add missing columns that are optional or have a default.', { default: false }),
  ),
  'quote.sql.identifiers': setting.choice(
    ['always', 'never'],
    tables('With `never`, names are folded to lower case on Postgres.', { default: 'always' }),
  ),
  'sql.quote.identifiers': setting.boolean(tables("Aiven's form of quote.sql.identifiers.", { default: true })),

  'fields.whitelist': setting.list(values('The fields to write besides the key. Empty is all.', { default: '' })),
  'replace.null.with.default': setting.boolean(
    values("Write a null in an optional field as the field's default. Confluent's default is true.", {
      default: false,
    }),
  ),
  'db.timezone': zoneSetting([]),
  'date.calendar.system': setting.choice(
    ['LEGACY', 'PROLEPTIC_GREGORIAN'],
    values("The calendar of Connect's dates before October 1582.", { default: 'LEGACY' }),
  ),
  'timestamp.fields.list': setting.list(values('Integer or string fields to write as timestamps.', { default: '' })),
  'timestamp.precision.mode': setting.choice(
    ['microseconds', 'nanoseconds'],
    values('What the numbers in those fields count since 1970.', { default: 'microseconds' }),
  ),
  'string.output.value.column.name': setting.string(
    values('The column for a value that is a plain string.', { default: 'record_value' }),
  ),
  'unavailable.value.placeholder': placeholderSetting,

  'table.types': setting.list(inert('Tables, partitioned tables and views are all written to.', { default: 'TABLE' })),
  'date.timezone': setting.choice(
    ['DB_TIMEZONE', 'UTC'],
    inert('A date is never moved by a zone.', { default: 'DB_TIMEZONE' }),
  ),
  'mssql.use.merge.holdlock': setting.boolean(inert('For SQL Server.', { default: true })),
});
