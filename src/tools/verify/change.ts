import { type ConnectRecord, fieldIndex, PlainStruct, Struct, type StructSchema, type Value } from '../../api/index.js';
import { fieldsOf, type RowFields, textOf } from '../../support/value-text.js';
import { Digest } from './digest.js';

/** The name that a value with no fields is compared under. */
const WHOLE_VALUE = '(value)';

/** The digest of a field's value in the text that `textOf` gives. */
export type ComparedCell = number;
export const NULL_CELL: ComparedCell = 0;
/** Equals any cell. A table's row has it for a column that is ignored in that table but not in others of its topic. */
export const IGNORED_CELL: ComparedCell = -1;

export const cellsMatch = (inTable: ComparedCell | undefined, inTopic: ComparedCell | undefined): boolean =>
  inTable === inTopic || inTable === IGNORED_CELL;

/** What a record says besides its key and its row. */
export interface ChangeMetadata {
  readonly kind: 'snapshot' | 'write' | 'delete' | 'truncate';
  /** Tells apart the tables that share a topic. Only an envelope has it. */
  readonly table?: string;
}

/** What a record does to a consumer's copy of a table. */
export interface TopicChange extends ChangeMetadata {
  readonly topic: string;
  readonly key: string | null;
  /** Empty for a delete and a truncate. */
  readonly row: RowFields;
}

const NO_FIELDS: RowFields = new Map();
const digest = new Digest();

/** A field that is absent counts as null, as it does for a consumer of records from before a column was added. */
export function cellOf(row: RowFields, name: string): ComparedCell {
  const value = row.get(name) ?? null;
  return value === null ? NULL_CELL : digest.addText(textOf(value)).finish();
}

const hasFields = (value: Value | undefined): value is Struct | RowFields =>
  value instanceof Struct || value instanceof Map;

/** Undefined if there is no such field. The others are not decoded. */
function fieldIn(value: Struct | RowFields, name: string): Value | undefined {
  if (!(value instanceof Struct)) return value.get(name);
  const index = fieldIndex(value.schema, name);
  return index < 0 ? undefined : value.at(index);
}

/** The field by which `ExtractNewRecordState` may mark a deleted row. A table may have a column of that name too. */
export const DELETED_FIELD = '__deleted';

/** The paths of the values that decide a record's kind and table. */
const ENVELOPE_METADATA = ['op', 'source.schema', 'source.table', 'source.snapshot'];
const FLATTENED_METADATA = [DELETED_FIELD, '__op', '__source_snapshot'];

type ValueChange = Pick<TopicChange, 'kind' | 'row' | 'table'>;

export const hasDeleteMark = ({ row, table }: ValueChange): boolean =>
  table === undefined && row.get(DELETED_FIELD) === 'true';

/** For a topic in which `DELETED_FIELD` is not a column. */
export const applyDeleteMark = <Change extends ValueChange>(change: Change): Change =>
  hasDeleteMark(change) ? { ...change, kind: 'delete', row: NO_FIELDS } : change;

/** Takes `DELETED_FIELD` for a column. */
export function readValue(value: Value): ValueChange {
  if (value === null) return { kind: 'delete', row: NO_FIELDS };
  if (!hasFields(value)) return { kind: 'write', row: new Map([[WHOLE_VALUE, value]]) };
  const [op, after, source] = [fieldIn(value, 'op'), fieldIn(value, 'after'), fieldIn(value, 'source')];
  if (op === undefined || after === undefined || !hasFields(source)) {
    const fields = fieldsOf(value) as RowFields;
    const isSnapshot = fields.get('__op') === 'r' && fields.get('__source_snapshot') !== 'incremental';
    return { kind: isSnapshot ? 'snapshot' : 'write', row: fields };
  }
  const row = fieldsOf(after);
  const table = textOf([fieldIn(source, 'schema') ?? null, fieldIn(source, 'table') ?? null]);
  if (!row) return { kind: op === 't' ? 'truncate' : 'delete', row: NO_FIELDS, table };
  return { kind: op === 'r' && fieldIn(source, 'snapshot') !== 'incremental' ? 'snapshot' : 'write', row, table };
}

/**
 * Picks out a template's slots for the row, by field name, and those for the metadata. Null if the values decide whether
 * a message is an envelope, as where a table has columns named `after` and `op`.
 */
export function groupSlots<Slot extends { readonly path: readonly string[] }>(
  slots: readonly Slot[],
  isEnvelope: boolean,
): { readonly row: ReadonlyMap<string, Slot>; readonly metadata: readonly Slot[] } | null {
  const has = (name: string): boolean => slots.some(({ path }) => path.length === 1 && path[0] === name);
  const isAmbiguous = isEnvelope ? has('after') || has('source') : has('after') && has('op');
  if (isAmbiguous || slots[0]?.path.length === 0) return null;
  const inRow = slots.filter(({ path }) => !isEnvelope || path[0] === 'after');
  const metadataPaths = isEnvelope ? ENVELOPE_METADATA : FLATTENED_METADATA;
  return {
    row: new Map(inRow.map((slot) => [slot.path.at(-1) as string, slot])),
    metadata: slots.filter(({ path }) => metadataPaths.includes(path.join('.'))),
  };
}

/** For each schema, the indexes of `after` and `source` if it has an envelope's fields. */
const envelopeFields = new WeakMap<StructSchema, readonly [after: number, source: number] | null>();

/** The row that `readValue` would give, without decoding its fields. Null if a schema is not the declared one. */
export function rowStructOf({ value, valueSchema }: ConnectRecord): Struct | null {
  if (!(value instanceof Struct) || value.schema !== valueSchema) return null;
  const { schema } = value;
  let indexes = envelopeFields.get(schema);
  if (indexes === undefined) {
    const [after, source] = [fieldIndex(schema, 'after'), fieldIndex(schema, 'source')];
    indexes = Math.min(after, source, fieldIndex(schema, 'op')) < 0 ? null : [after, source];
    envelopeFields.set(schema, indexes);
  }
  if (!indexes) return value;
  const row = value.at(indexes[0]);
  const hasDeclaredSchema = row instanceof Struct && row.schema === schema.fields[indexes[0]]?.schema;
  return hasDeclaredSchema && hasFields(value.at(indexes[1])) ? row : null;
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
