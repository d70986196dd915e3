import { Settings, setting } from 'penstock/api';
import { connectionSettings } from '../../db/endpoint.js';
import { database, inert, placeholderSetting, retriesSetting, tables, values, writes, zoneSetting } from './common.js';

const pool = (fallback: number) => setting.long(inert('A task has one connection.', { default: fallback }));

export const debeziumSettings = new Settings({
  'connection.url': connectionSettings['connection.url'],
  'connection.username': connectionSettings['connection.user'],
  'connection.password': connectionSettings['connection.password'],
  'query.timeout.ms': connectionSettings['query.timeout.ms'],
  'flush.max.retries': retriesSetting,
  'flush.retry.delay.ms': setting.long(database('The pause before a retry.', { default: 1000, min: 0 })),

  'insert.mode': setting.choice(
    ['insert', 'upsert', 'update'],
    writes('How a row is written.', { default: 'insert', importance: 'HIGH' }),
  ),
  'primary.key.mode': setting.choice(
    ['none', 'kafka', 'record_key', 'record_value', 'record_header'],
    writes("Where a row's key comes from.", { default: 'none', importance: 'HIGH' }),
  ),
  'primary.key.fields': setting.list(
    writes('The key columns. Empty is every field of the key or value, or every header.', { default: '' }),
  ),
  'delete.enabled': setting.boolean(writes('A tombstone or a delete event deletes its row.', { default: false })),
  'truncate.enabled': setting.boolean(writes('A truncate event empties the table.', { default: false })),
  'batch.size': setting.int(writes('The most rows in a statement.', { default: 500, min: 0 })),
  'use.reduction.buffer': setting.boolean(
    writes("Let a key's later row in a batch replace its earlier one, which is then not written.", { default: false }),
  ),

  'collection.name.format': setting.string(
    tables('The table, or `schema.table`. It may hold `${topic}`, and `${source.table}` and the like.', {
      default: '${topic}',
      aliases: ['table.name.format'],
    }),
  ),
  'schema.evolution': setting.choice(
    ['none', 'basic'],
    tables('`basic` creates tables and adds columns.', { default: 'none' }),
  ),
  'quote.identifiers': setting.boolean(
    tables('Keep the case of names. Otherwise they are folded to lower case on Postgres.', { default: false }),
  ),
  'collection.naming.strategy': setting.unsupported(
    tables('A Java class that names tables.', {
      harmless: ['io.debezium.sink.naming.DefaultCollectionNamingStrategy'],
    }),
  ),
  'table.naming.strategy': setting.unsupported(
    tables('Its old name.', { harmless: ['io.debezium.connector.jdbc.naming.DefaultTableNamingStrategy'] }),
  ),
  'column.naming.strategy': setting.unsupported(
    tables('A Java class that names columns.', {
      harmless: ['io.debezium.connector.jdbc.naming.DefaultColumnNamingStrategy'],
    }),
  ),
  'collection.table.format': setting.unsupported(tables('Use collection.name.format.', { harmless: ['${table}'] })),

  'field.include.list': setting.list(values('The only fields to write, as `field` or `topic:field`.', { default: '' })),
  'field.exclude.list': setting.list(values('Fields to leave out, in the same form.', { default: '' })),
  'use.time.zone': zoneSetting(['database.time_zone']),
  'unavailable.value.placeholder': placeholderSetting,
  'cloud.events.schema.name.pattern': setting.unsupported(
    values('CloudEvents are not unwrapped.', { harmless: ['.*CloudEvents\\.Envelope$'] }),
  ),

  'connection.provider': setting.string(inert('A task has one connection.', { default: null })),
  'connection.pool.min_size': pool(5),
  'connection.pool.max_size': pool(32),
  'connection.pool.acquire_increment': pool(32),
  'connection.pool.timeout': pool(1800),
  'connection.restart.on.errors': setting.boolean(inert('A lost connection is always retried.', { default: false })),
  'dialect.postgres.postgis.schema': setting.string(inert("A column's own type is used.", { default: 'public' })),
  'dialect.postgres.unnest.insert.enabled': setting.boolean(inert('Writes are always in bulk.', { default: false })),
  'dialect.sqlserver.identity.insert': setting.boolean(inert('For SQL Server.', { default: false })),
});
