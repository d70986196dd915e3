import { fieldIndex, type SinkRecord, Struct, type StructSchema, type Value } from 'penstock/api';
import { jdbcError } from '../../common/error-codes.js';
import type { JdbcSinkOptions, WriteRules } from '../config/options.js';

/** What a record asks of its table. */
export interface RowEvent {
  readonly record: SinkRecord;
  readonly action: 'write' | 'delete' | 'truncate';
  /** The new row, or what is known of the deleted one. */
  readonly row: Value;
  /** The change event around the row, if there is one. */
  readonly envelope: Value;
  readonly rules: WriteRules;
}

/** A field of a struct or of a JSON object. Null if there is none. */
export function member(parent: Value, name: string): Value {
  if (parent instanceof Struct) return parent.at(fieldIndex(parent.schema, name));
  return parent instanceof Map ? (parent.get(name) ?? null) : null;
}

/** `member` for a field that is read from every record. It looks the field up only when the schema changes. */
export function memberReader(name: string): (parent: Value) => Value {
  let schema: StructSchema | null = null;
  let index = -1;
  return (parent) => {
    if (!(parent instanceof Struct)) return member(parent, name);
    if (parent.schema !== schema) [schema, index] = [parent.schema, fieldIndex(parent.schema, name)];
    return parent.at(index);
  };
}

const [opOf, afterOf] = [memberReader('op'), memberReader('after')];

function isEnvelope(value: Value): boolean {
  if (value instanceof Map) return typeof value.get('op') === 'string' && value.get('source') instanceof Map;
  if (!(value instanceof Struct)) return false;
  // ExtractNewRecordState gives its rows the name of the inner schema.
  return (value.schema.name?.endsWith('.Envelope') ?? false) && opOf(value) !== null;
}

/** Whether the row is one of Debezium's, in its change event or flattened. */
export const isDebeziumRow = ({ envelope, row }: RowEvent): boolean =>
  envelope !== null || (row instanceof Struct && (row.schema.name?.endsWith('.Value') ?? false));

/** Whether the event is of a source table with no key, whose rows are found by all their values. */
export const isKeyless = ({ envelope, record, rules }: RowEvent): boolean =>
  envelope !== null && record.key === null && rules.keyMode === 'record_key' && rules.mode !== 'update';

/** Debezium's class skips a delete that it is not to apply. The others take it for a bad record. */
export function skipDelete({ vendor }: JdbcSinkOptions): null {
  if (vendor === 'debezium') return null;
  throw jdbcError.JDBC_UNSUPPORTED_RECORD(
    'The record is a tombstone or a delete event. Set delete.enabled=true with pk.mode=record_key, or drop such records with a transform.',
  );
}

/** A tombstone does not say what kind of record its topic has, so it is taken for a change event's. */
function deletion(record: SinkRecord, envelope: Value, options: JdbcSinkOptions): RowEvent | null {
  const rules = options.forChangeEvents;
  if (!rules.deletes) return skipDelete(options);
  // The delete event before a tombstone has what finds the row, and such a tombstone has nothing.
  const isBare = rules.keyMode === 'record_value' || (rules.keyMode === 'record_key' && record.key === null);
  if (envelope === null && isBare) return null;
  return { record, action: 'delete', row: member(envelope, 'before'), envelope, rules };
}

/** Null for a record that changes no row. */
export function eventOf(record: SinkRecord, options: JdbcSinkOptions): RowEvent | null {
  const { value, valueSchema } = record;
  if (value === null) return deletion(record, null, options);
  if (!isEnvelope(value)) {
    const name = valueSchema?.name ?? '';
    if (name.endsWith('.CloudEvents.Envelope'))
      throw jdbcError.JDBC_UNSUPPORTED_RECORD('CloudEvents are not unwrapped. Send change events.');
    if (name.startsWith('io.debezium.connector.') && /\.(SchemaChangeValue|MessageValue)$/.test(name)) return null;
    return { record, action: 'write', row: value, envelope: null, rules: options.forRows };
  }
  const rules = options.forChangeEvents;
  switch (opOf(value)) {
    case 'd':
      return deletion(record, value, options);
    case 't':
      return rules.truncates ? { record, action: 'truncate', row: null, envelope: value, rules } : null;
    case 'm':
      return null;
    default:
      return { record, action: 'write', row: afterOf(value), envelope: value, rules };
  }
}
