// The events of the Postgres source at its defaults, as a sink's JsonConverter reads them. A test holds them to a real
// server's, for this table:
//
//   CREATE TABLE items (id bigint PRIMARY KEY, name text NOT NULL, note text, price numeric(10,2), weight numeric,
//     rating real, in_stock boolean, tags text[], details jsonb, picture bytea, released date, updated_at timestamptz,
//     views bigint)
import type { ConnectRecord, Converter } from '../api/index.js';
import { jsonConverter } from '../converters/json/converter.js';

export const CHANGE_KINDS = ['snapshot', 'insert', 'update', 'delete', 'tombstone', 'truncate'] as const;

export type ChangeKind = (typeof CHANGE_KINDS)[number];

export interface ChangeEventOptions {
  readonly topic?: string;
  /** False gives the event as it is read under `schemas.enable=false`: maps with no schemas. */
  readonly schemas?: boolean;
}

const TOPIC = 'shop.public.items';
const OPERATIONS = { snapshot: 'r', insert: 'c', update: 'u', delete: 'd', truncate: 't' };
const COMMITTED_MS = 1_709_208_000_000;
const FIRST_LSN = 24_000_000;

const required = (field: string, type: string, traits?: object): object => ({
  type,
  optional: false,
  ...traits,
  field,
});
const optional = (field: string, type: string, traits?: object): object => ({ type, optional: true, ...traits, field });
const named = (name: string, traits?: object): object => ({ name, version: 1, ...traits });

const COLUMNS = [
  required('id', 'int64'),
  required('name', 'string'),
  optional('note', 'string'),
  optional(
    'price',
    'bytes',
    named('org.apache.kafka.connect.data.Decimal', { parameters: { scale: '2', 'connect.decimal.precision': '10' } }),
  ),
  optional(
    'weight',
    'struct',
    named('io.debezium.data.VariableScaleDecimal', {
      doc: 'Variable scaled decimal',
      fields: [required('scale', 'int32'), required('value', 'bytes')],
    }),
  ),
  optional('rating', 'float'),
  optional('in_stock', 'boolean'),
  optional('tags', 'array', { items: { type: 'string', optional: true } }),
  optional('details', 'string', named('io.debezium.data.Json')),
  optional('picture', 'bytes'),
  optional('released', 'int32', named('io.debezium.time.Date')),
  optional('updated_at', 'string', named('io.debezium.time.ZonedTimestamp')),
  optional('views', 'int64'),
];

const SOURCE_FIELDS = [
  ...['version', 'connector', 'name'].map((field) => required(field, 'string')),
  required('ts_ms', 'int64'),
  optional(
    'snapshot',
    'string',
    named('io.debezium.data.Enum', {
      parameters: { allowed: 'true,first,first_in_data_collection,last_in_data_collection,last,false,incremental' },
      default: 'false',
    }),
  ),
  required('db', 'string'),
  optional('sequence', 'string'),
  ...['ts_us', 'ts_ns'].map((field) => optional(field, 'int64')),
  ...['schema', 'table'].map((field) => required(field, 'string')),
  ...['txId', 'lsn', 'xmin'].map((field) => optional(field, 'int64')),
  optional('origin', 'string'),
  optional('origin_lsn', 'int64'),
];

const TRANSACTION_FIELDS = [
  required('id', 'string'),
  ...['total_order', 'data_collection_order'].map((field) => required(field, 'int64')),
];

const KEY_SCHEMA = { type: 'struct', fields: [required('id', 'int64')], optional: false, name: `${TOPIC}.Key` };

const VALUE_SCHEMA = {
  type: 'struct',
  fields: [
    ...['before', 'after'].map((field) => optional(field, 'struct', { fields: COLUMNS, name: `${TOPIC}.Value` })),
    required('source', 'struct', named('io.debezium.connector.postgresql.Source', { fields: SOURCE_FIELDS })),
    optional('transaction', 'struct', named('event.block', { fields: TRANSACTION_FIELDS })),
    required('op', 'string'),
    ...['ts_ms', 'ts_us', 'ts_ns'].map((field) => optional(field, 'int64')),
  ],
  optional: false,
  name: `${TOPIC}.Envelope`,
  version: 2,
};

const rowOf = (id: number, note: string | null) => ({
  id,
  name: `item ${id}`,
  note,
  price: 'BrE=',
  weight: { scale: 3, value: 'fQ==' },
  rating: 4.1,
  in_stock: true,
  tags: ['new', 'größe'],
  details: '{"a": 1}',
  picture: 'AP8=',
  released: 19_782,
  updated_at: '2024-02-29T12:00:00.123456Z',
  views: 2n ** 53n + 1n,
});

/** A delete has only the key of its row. A column that is NOT NULL then has a blank value. */
function deletedRowOf(id: number): object {
  return { ...Object.fromEntries(Object.keys(rowOf(id, null)).map((column) => [column, null])), id, name: '' };
}

function envelopeOf(kind: keyof typeof OPERATIONS, id: number): object {
  const lsn = FIRST_LSN + 1_000_000 * CHANGE_KINDS.indexOf(kind) + id;
  const [millis, micros, nanos] = [1n, 1000n, 1_000_000n].map((unit) => unit * BigInt(COMMITTED_MS));
  return {
    before: kind === 'delete' ? deletedRowOf(id) : null,
    after: kind === 'delete' || kind === 'truncate' ? null : rowOf(id, kind === 'update' ? 'changed' : null),
    source: {
      version: '3.7.1.Final',
      connector: 'postgresql',
      name: 'shop',
      ts_ms: millis,
      snapshot: String(kind === 'snapshot'),
      db: 'shop',
      sequence: `[null,"${lsn}"]`,
      ts_us: micros,
      ts_ns: nanos,
      schema: 'public',
      table: 'items',
      txId: 750,
      lsn,
      xmin: null,
      origin: null,
      origin_lsn: null,
    },
    transaction: null,
    op: OPERATIONS[kind],
    ts_ms: millis,
    ts_us: micros,
    ts_ns: nanos,
  };
}

const converterOf = (schemas: boolean): Converter =>
  jsonConverter.create({ 'schemas.enable': String(schemas) }, 'value');

/** These are kept, so that all events share their schemas, as in a worker. */
const [WITH_SCHEMAS, SCHEMALESS] = [converterOf(true), converterOf(false)];

/** `JSON.stringify` cannot write an int64, so each goes through a text that no other value has. */
function bytesOf(json: object): Buffer {
  const text = JSON.stringify(json, (_key, value) => (typeof value === 'bigint' ? `int64 ${value}` : value));
  return Buffer.from(text.replace(/"int64 (\d+)"/g, '$1'));
}

/** A change to the row of the table `items` with this id. A tombstone has no value, and a truncate no key. */
export function changeEvent(kind: ChangeKind, id: number, options: ChangeEventOptions = {}): ConnectRecord {
  const { topic = TOPIC, schemas = true } = options;
  const decode = (schema: object, payload: object | null) =>
    ((schemas ? WITH_SCHEMAS : SCHEMALESS) as Required<Converter>).decode(
      topic,
      payload && bytesOf(schemas ? { schema, payload } : payload),
    );
  const key = decode(KEY_SCHEMA, kind === 'truncate' ? null : { id });
  const value = decode(VALUE_SCHEMA, kind === 'tombstone' ? null : envelopeOf(kind, id));
  return {
    topic,
    partition: 0,
    timestamp: COMMITTED_MS,
    keySchema: key.schema,
    key: key.value,
    valueSchema: value.schema,
    value: value.value,
    headers: [],
  };
}
