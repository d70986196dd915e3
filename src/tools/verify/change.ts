import { hash } from 'node:crypto';
import { Decimal, Float, Struct, type Value } from '../../api/index.js';

/** A longer value is compared by its digest. */
const MAX_CELL_LENGTH = 28;
/** The name that a value with no fields is compared under. */
const WHOLE_VALUE = '(value)';

export type RowFields = ReadonlyMap<Value, Value>;

/** A field's value, in a short form that is only good for comparing. */
export type ComparedCell = string | null;

/** What a record does to a consumer's copy of a table. */
export interface TopicChange {
  readonly topic: string;
  readonly key: string | null;
  readonly kind: 'snapshot' | 'write' | 'delete' | 'truncate';
  /** Empty for a delete and a truncate. */
  readonly row: RowFields;
  /** Tells apart the tables that share a topic. Only an envelope has it. */
  readonly table?: string;
}

const NO_FIELDS: RowFields = new Map();

export function fieldsOf(value: Value): RowFields | null {
  if (value instanceof Struct) return new Map(value.schema.fields.map(({ name }, index) => [name, value.at(index)]));
  return value instanceof Map ? value : null;
}

/** Like JSON, and the same for equal values whatever their schemas and the order of their fields. */
export function textOf(value: Value): string {
  if (typeof value === 'string') return JSON.stringify(value);
  if (value === null || typeof value !== 'object') return String(value);
  if (value instanceof Float) return String(value.value);
  if (value instanceof Decimal) return value.scale === 0 ? `${value.unscaled}` : `${value.unscaled}e${-value.scale}`;
  if (value instanceof Uint8Array) return `"${Buffer.from(value).toString('base64')}"`;
  const fields = fieldsOf(value);
  if (!fields) return `[${(value as readonly Value[]).map(textOf)}]`;
  return `{${[...fields].map(([name, field]) => `${textOf(name)}:${textOf(field)}`).sort()}}`;
}

/** A field that is absent counts as null, as it does for a consumer of records from before a column was added. */
export function cellOf(row: RowFields, name: string): ComparedCell {
  const value = row.get(name) ?? null;
  if (value === null) return null;
  const text = textOf(value);
  return text.length > MAX_CELL_LENGTH ? `#${hash('sha1', text, 'base64url')}` : text;
}

function readValue(value: Value): Pick<TopicChange, 'kind' | 'row' | 'table'> {
  if (value === null) return { kind: 'delete', row: NO_FIELDS };
  const fields = fieldsOf(value);
  if (!fields) return { kind: 'write', row: new Map([[WHOLE_VALUE, value]]) };
  const source = fields.has('op') && fields.has('after') ? fieldsOf(fields.get('source') ?? null) : null;
  if (!source) {
    if (fields.get('__deleted') === 'true') return { kind: 'delete', row: NO_FIELDS };
    const isSnapshot = fields.get('__op') === 'r' && fields.get('__source_snapshot') !== 'incremental';
    return { kind: isSnapshot ? 'snapshot' : 'write', row: fields };
  }
  const [op, row] = [fields.get('op'), fieldsOf(fields.get('after') ?? null)];
  const table = textOf([source.get('schema') ?? null, source.get('table') ?? null]);
  if (!row) return { kind: op === 't' ? 'truncate' : 'delete', row: NO_FIELDS, table };
  return { kind: op === 'r' && source.get('snapshot') !== 'incremental' ? 'snapshot' : 'write', row, table };
}

/** Understands Debezium's envelope, what `ExtractNewRecordState` makes of it, and plain rows with tombstones. */
export function changeOf(topic: string, key: Value, value: Value): TopicChange {
  return { topic, key: key === null ? null : textOf(key), ...readValue(value) };
}
