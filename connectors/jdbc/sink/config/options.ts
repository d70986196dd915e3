import type { Config } from 'penstock/api';
import type { TimeZone } from '../../common/time-zone.js';
import type { JdbcTableName } from '../../db/dialect.js';
import { configError, JdbcEndpoint } from '../../db/endpoint.js';
import { confluentSettings, debeziumSettings } from './settings.js';

/** Whose keys a config has. Aiven's are Confluent's. */
export type SinkVendor = 'confluent' | 'debezium';

const KAFKA_KEY_COLUMNS = ['__connect_topic', '__connect_partition', '__connect_offset'];
const HARMLESS_HIBERNATE_KEY = /^hibernate\.(c3p0\.|hikari\.|agroal\.|dialect$|(show|format)_sql$|jdbc\.batch_size$)/;

/** How one kind of record is written. */
export interface WriteRules {
  readonly mode: 'insert' | 'upsert' | 'update';
  readonly keyMode: 'none' | 'kafka' | 'record_key' | 'record_value' | 'record_header';
  readonly deletes: boolean;
  readonly truncates: boolean;
  /** Whether the destination's triggers and foreign keys act. */
  readonly firesTriggers: boolean;
}

/** The rules as a config sets them. Null leaves one to the kind of record. */
type GivenRules = { readonly [Rule in keyof WriteRules]: WriteRules[Rule] | null };

/** What a config asks for, whichever vendor's keys say it. */
export interface JdbcSinkOptions {
  readonly vendor: SinkVendor;
  /** How this vendor spells the keys that messages name. */
  readonly keys: Readonly<
    Record<'keyMode' | 'keyFields' | 'tableFormat' | 'create' | 'evolve' | 'filter' | 'retries', string>
  >;
  readonly endpoint: JdbcEndpoint;
  readonly retries: number | null;
  readonly retryDelayMs: number;
  readonly hidesValues: boolean;

  readonly forChangeEvents: WriteRules;
  readonly forRows: WriteRules;
  readonly keyFields: readonly string[];
  /** Whether `truncate.enabled=true` is set, so that a truncate also empties a table that other tables share. */
  readonly truncatesShared: boolean;
  readonly offsetsTable: JdbcTableName | null;
  readonly reduces: boolean;
  readonly statementRows: number;

  readonly tableFormat: string;
  readonly normalizesNames: boolean;
  readonly tablesByTopic: ReadonlyMap<string, string>;
  readonly keepsCase: boolean;
  readonly creates: boolean;
  readonly evolves: boolean;

  includes(topic: string, field: string): boolean;
  readonly usesDefaults: boolean;
  readonly zone: TimeZone;
  readonly julian: boolean;
  readonly timestampFields: readonly string[];
  readonly timestampUnit: 'microseconds' | 'nanoseconds';
  readonly stringColumn: string | null;
  readonly placeholder: Buffer;
}

const findsDeletedRows = (keyMode: WriteRules['keyMode'], vendor: SinkVendor): boolean =>
  vendor === 'debezium' ? keyMode.startsWith('record_') : keyMode === 'record_key';

/** Change events keep a copy unless the config asks for something else. Other records are appended, as on the JVM. */
function rulesOf(
  given: GivenRules,
  vendor: SinkVendor,
): Pick<JdbcSinkOptions, 'forChangeEvents' | 'forRows' | 'truncatesShared'> {
  const resolve = (areChangeEvents: boolean): WriteRules => {
    const appends = (given.mode ?? (areChangeEvents ? 'upsert' : 'insert')) === 'insert';
    const keyMode = given.keyMode ?? (appends && !given.deletes ? 'none' : 'record_key');
    const deletes = given.deletes ?? findsDeletedRows(keyMode, vendor);
    return {
      mode: given.mode ?? (areChangeEvents && keyMode.startsWith('record_') ? 'upsert' : 'insert'),
      keyMode,
      deletes,
      truncates: given.truncates ?? deletes,
      firesTriggers: given.firesTriggers ?? !(areChangeEvents && keyMode.startsWith('record_')),
    };
  };
  return { forChangeEvents: resolve(true), forRows: resolve(false), truncatesShared: given.truncates === true };
}

function readConfluent(config: Config): JdbcSinkOptions {
  const settings = confluentSettings.read(config);
  const whitelist = settings['fields.whitelist'];
  const rules: GivenRules = {
    mode: settings['insert.mode'] === 'multi' ? 'insert' : settings['insert.mode'],
    keyMode: settings['pk.mode'],
    deletes: settings['delete.enabled'],
    truncates: settings['truncate.enabled'],
    firesTriggers: settings['triggers.enabled'],
  };
  return {
    vendor: 'confluent',
    keys: {
      keyMode: 'pk.mode',
      keyFields: 'pk.fields',
      tableFormat: 'table.name.format',
      create: 'auto.create=true',
      evolve: 'auto.evolve=true',
      filter: 'fields.whitelist',
      retries: 'max.retries',
    },
    endpoint: new JdbcEndpoint(config, { userKey: 'connection.user', writes: true }),
    retries: settings['max.retries'],
    retryDelayMs: settings['retry.backoff.ms'],
    hidesValues: settings['trim.sensitive.log'],
    ...rulesOf(rules, 'confluent'),
    keyFields: settings['pk.fields'],
    offsetsTable: settings['offsets.table.name'],
    reduces: false,
    statementRows: settings['batch.size'],
    tableFormat: settings['table.name.format'],
    normalizesNames: settings['table.name.normalize'],
    tablesByTopic: settings['topics.to.tables.mapping'],
    keepsCase: settings['quote.sql.identifiers'] === 'always' && settings['sql.quote.identifiers'],
    creates: settings['auto.create'],
    evolves: settings['auto.evolve'],
    includes: (_topic, field) => whitelist.length === 0 || whitelist.includes(field),
    usesDefaults: settings['replace.null.with.default'],
    zone: settings['db.timezone'],
    julian: settings['date.calendar.system'] === 'LEGACY',
    timestampFields: settings['timestamp.fields.list'],
    timestampUnit: settings['timestamp.precision.mode'],
    stringColumn: settings['string.output.value.column.name'],
    placeholder: settings['unavailable.value.placeholder'],
  };
}

/** A list restricts only the topics that it has an entry for. */
function fieldFilter(included: readonly string[], excluded: readonly string[]): JdbcSinkOptions['includes'] {
  if (included.length > 0 && excluded.length > 0) {
    throw configError(
      'field.exclude.list',
      'field.include.list and field.exclude.list are both set. Keep one of them.',
    );
  }
  const fieldsOf = (list: readonly string[], topic: string): string[] =>
    list.map((entry) => (entry.startsWith(`${topic}:`) ? entry.slice(topic.length + 1) : entry));
  return (topic, field) => {
    const wanted = fieldsOf(included, topic).filter((entry) => !entry.includes(':'));
    return (wanted.length === 0 || wanted.includes(field)) && !fieldsOf(excluded, topic).includes(field);
  };
}

function readDebezium(config: Config): JdbcSinkOptions {
  const settings = debeziumSettings.read(config);
  const hibernate = Object.keys(config).find(
    (key) => key.startsWith('hibernate.') && !HARMLESS_HIBERNATE_KEY.test(key),
  );
  if (hibernate)
    throw configError(hibernate, `Penstock has no Hibernate, and will not ignore ${hibernate}. Remove it.`);
  const user = settings['connection.username'];
  const evolves = settings['schema.evolution'] === 'basic';
  const rules: GivenRules = {
    mode: settings['insert.mode'],
    keyMode: settings['primary.key.mode'],
    deletes: settings['delete.enabled'],
    truncates: settings['truncate.enabled'],
    firesTriggers: settings['triggers.enabled'],
  };
  return {
    vendor: 'debezium',
    keys: {
      keyMode: 'primary.key.mode',
      keyFields: 'primary.key.fields',
      tableFormat: 'collection.name.format',
      create: 'schema.evolution=basic',
      evolve: 'schema.evolution=basic',
      filter: 'field.exclude.list',
      retries: 'flush.max.retries',
    },
    endpoint: new JdbcEndpoint(user === null ? config : { ...config, 'connection.user': user }, {
      userKey: 'connection.username',
      writes: true,
    }),
    retries: settings['flush.max.retries'],
    retryDelayMs: settings['flush.retry.delay.ms'],
    hidesValues: false,
    ...rulesOf(rules, 'debezium'),
    keyFields: settings['primary.key.fields'],
    offsetsTable: settings['offsets.table.name'],
    reduces: settings['use.reduction.buffer'],
    statementRows: settings['batch.size'],
    tableFormat: settings['collection.name.format'],
    normalizesNames: false,
    tablesByTopic: new Map(),
    keepsCase: settings['quote.identifiers'],
    creates: evolves,
    evolves,
    includes: fieldFilter(settings['field.include.list'], settings['field.exclude.list']),
    usesDefaults: false,
    zone: settings['use.time.zone'],
    julian: false,
    timestampFields: [],
    timestampUnit: 'microseconds',
    stringColumn: null,
    placeholder: settings['unavailable.value.placeholder'],
  };
}

/** Throws a `ConfigError` if keys that are each valid do not go together. */
export function readSinkOptions(config: Config, vendor: SinkVendor): JdbcSinkOptions {
  const options = vendor === 'debezium' ? readDebezium(config) : readConfluent(config);
  const { keys, keyFields } = options;
  const { keyMode, mode, deletes } = options.forChangeEvents;
  if (options.tableFormat === '') throw configError(keys.tableFormat, `${keys.tableFormat} is empty. Name a table.`);
  if (mode !== 'insert' && keyMode === 'none') {
    throw configError(keys.keyMode, `insert.mode=${mode} needs a key. Set ${keys.keyMode}.`);
  }
  if (deletes && !findsDeletedRows(keyMode, vendor)) {
    throw configError(keys.keyMode, `delete.enabled=true needs the deleted row's key. Set ${keys.keyMode}=record_key.`);
  }
  if (keyMode !== 'kafka' || keyFields.length === KAFKA_KEY_COLUMNS.length) return options;
  if (keyFields.length === 0) return { ...options, keyFields: KAFKA_KEY_COLUMNS };
  throw configError(
    keys.keyFields,
    `With ${keys.keyMode}=kafka, ${keys.keyFields} names the columns for topic, partition and offset. Give three or none.`,
  );
}
