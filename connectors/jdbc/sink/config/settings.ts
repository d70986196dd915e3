import { Settings, setting } from 'penstock/api';
import { commonError } from '#src/support/error-codes.js';
import { TimeZone } from '../../common/time-zone.js';
import { DEFAULT_OFFSETS_TABLE } from '../../db/dialect.js';
import { connectionSettings, inGroup } from '../../db/endpoint.js';

export const database = inGroup('Database');
export const writes = inGroup('Writes');
export const tables = inGroup('Tables');
export const values = inGroup('Values');
export const inert = inGroup('Without effect');

const zoneSetting = (aliases: readonly string[]) =>
  setting
    .string(values('The zone of timestamp columns that have none.', { default: 'UTC', aliases }))
    .map((name) => new TimeZone(name));

const retriesSetting = setting.int(
  database('Retries in a row during an outage before the task fails. Unset is for ever.', { default: null, min: 0 }),
);

const placeholderSetting = setting
  .string(
    values("The source's placeholder for an unchanged large value. A column that gets it is left as it is.", {
      default: '__debezium_unavailable_value',
    }),
  )
  .map((text) => {
    if (/^hex:([\da-fA-F]{2})+$/.test(text)) return Buffer.from(text.slice(4), 'hex');
    if (text === '' || text.startsWith('hex:'))
      throw commonError.INVALID_SETTING('Give text, or hex: and pairs of hex digits');
    return Buffer.from(text);
  });

/** Penstock's own keys, which every class reads. */
const ownSettings = {
  'offsets.table.name': setting
    .string(
      tables(
        'The table, or `schema.table`, in which offsets are stored with the rows. With `none`, a record may take effect twice.',
        { default: DEFAULT_OFFSETS_TABLE },
      ),
    )
    .map((text) => {
      if (text === '' || text.toLowerCase() === 'none') return null;
      const [name = '', schema = '', ...rest] = text.split('.').toReversed();
      if (name === '' || rest.length > 0) throw commonError.INVALID_SETTING('Write it as table or schema.table');
      return { schema, name };
    }),
  'triggers.enabled': setting.boolean(
    writes(
      "Whether the destination's triggers and foreign keys act. If unset, they are bypassed for change events only.",
      {
        default: null,
      },
    ),
  ),
};

const MODE_DOC = 'How a row is written. Unset is `upsert` for change events, and `insert` for other records.';
const KEY_MODE_DOC = "Where a row's key comes from. Unset is `none` for inserts, and otherwise `record_key`.";
const deletesSetting = setting.boolean(
  writes(
    'Whether a tombstone or a delete event deletes its row. If unset, it does whenever the key identifies the row.',
    {
      default: null,
    },
  ),
);
const truncatesSetting = setting.boolean(
  writes('Whether a truncate event empties the table. If unset, it does whenever deletes are applied.', {
    default: null,
  }),
);

function parseMapping(pairs: readonly string[]): Map<string, string> {
  return new Map(
    pairs.map((pair) => {
      const [topic, table, ...rest] = pair.split(':').map((part) => part.trim());
      if (!topic || !table || rest.length > 0) throw commonError.INVALID_SETTING('Write it as topic:table,topic:table');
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
    writes(`${MODE_DOC} \`multi\` is the same as \`insert\`.`, { default: null, importance: 'HIGH' }),
  ),
  'pk.mode': setting.choice(
    ['none', 'kafka', 'record_key', 'record_value'],
    writes(KEY_MODE_DOC, { default: null, importance: 'HIGH' }),
  ),
  'pk.fields': setting.list(writes('The key columns. Empty is every field of the key or value.', { default: '' })),
  'delete.enabled': deletesSetting,
  'truncate.enabled': truncatesSetting,
  ...ownSettings,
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
    tables('Add and widen columns. Follow the renamed, retyped and dropped columns of change events.', {
      default: false,
    }),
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
    values('The unit of the numbers in timestamp.fields.list, counted from 1970.', { default: 'microseconds' }),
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
    writes(MODE_DOC, { default: null, importance: 'HIGH' }),
  ),
  'primary.key.mode': setting.choice(
    ['none', 'kafka', 'record_key', 'record_value', 'record_header'],
    writes(KEY_MODE_DOC, { default: null, importance: 'HIGH' }),
  ),
  'primary.key.fields': setting.list(
    writes('The key columns. Empty is every field of the key or value, or every header.', { default: '' }),
  ),
  'delete.enabled': deletesSetting,
  'truncate.enabled': truncatesSetting,
  ...ownSettings,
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
    tables("`basic` creates tables, and follows the changes to the source's columns.", { default: 'none' }),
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
    tables('The old name of collection.naming.strategy.', {
      harmless: ['io.debezium.connector.jdbc.naming.DefaultTableNamingStrategy'],
    }),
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
