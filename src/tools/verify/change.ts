import { type ConnectRecord, PlainStruct, Struct, type Value } from '../../api/index.js';
import { fieldsOf, fingerprint, type RowFields, textOf } from '../../support/value-text.js';

/** The name that a value with no fields is compared under. */
const WHOLE_VALUE = '(value)';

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

/** A field that is absent counts as null, as it does for a consumer of records from before a column was added. */
export function cellOf(row: RowFields, name: string): ComparedCell {
  const value = row.get(name) ?? null;
  return value === null ? null : fingerprint(value);
}

export function readValue(value: Value): Pick<TopicChange, 'kind' | 'row' | 'table'> {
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

/** The record with another value in one field of its row, and of its key if that has the field too. */
export function withField(record: ConnectRecord, name: string, replacement: Value): ConnectRecord {
  const replaced = (struct: Value, field: string, value: (old: Value) => Value): Value =>
    struct instanceof Struct
      ? new PlainStruct(
          struct.schema,
          struct.schema.fields.map((each, at) => (each.name === field ? value(struct.at(at)) : struct.at(at))),
        )
      : struct;
  const inRow = (row: Value): Value => replaced(row, name, () => replacement);
  const value = rowOf(record) === record.value ? inRow(record.value) : replaced(record.value, 'after', inRow);
  return { ...record, key: inRow(record.key), value };
}

/** The row in a record as its source made it, in an envelope or by itself. */
export function rowOf({ value }: ConnectRecord): Struct {
  const struct = value as Struct;
  return struct.schema.name?.endsWith('.Envelope') ? (struct.get('after') as Struct) : struct;
}
