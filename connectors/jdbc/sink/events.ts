import { fieldIndex, type SinkRecord, Struct, type Value } from 'penstock/api';
import { jdbcError } from '../common/error-codes.js';
import type { JdbcSinkOptions } from './config/options.js';

/** What a record asks of its table. */
export interface RowEvent {
  readonly record: SinkRecord;
  readonly action: 'write' | 'delete' | 'truncate';
  /** The new row, or what is known of the deleted one. */
  readonly row: Value;
  /** The change event around the row, if there is one. */
  readonly envelope: Value;
}

/** A field of a struct or of a JSON object. Null if there is none. */
export function member(parent: Value, name: string): Value {
  if (parent instanceof Struct) return parent.at(fieldIndex(parent.schema, name));
  return parent instanceof Map ? (parent.get(name) ?? null) : null;
}

function isEnvelope(value: Value): boolean {
  if (value instanceof Map) return typeof value.get('op') === 'string' && value.get('source') instanceof Map;
  if (!(value instanceof Struct)) return false;
  // ExtractNewRecordState gives its rows the name of the inner schema.
  return (value.schema.name?.endsWith('.Envelope') ?? false) && fieldIndex(value.schema, 'op') >= 0;
}

export const isTruncate = ({ value }: SinkRecord): boolean => isEnvelope(value) && member(value, 'op') === 't';

function deletion(record: SinkRecord, envelope: Value, options: JdbcSinkOptions): RowEvent | null {
  if (!options.deletes) {
    if (options.vendor === 'debezium') return null;
    throw jdbcError(
      'JDBC_UNSUPPORTED_RECORD',
      'The record is a tombstone or a delete event. Set delete.enabled=true with pk.mode=record_key, or drop such records with a transform.',
    );
  }
  // The delete event before a tombstone has the key's fields, and the tombstone has none.
  if (envelope === null && options.keyMode === 'record_value') return null;
  return { record, action: 'delete', row: member(envelope, 'before'), envelope };
}

/** Null for a record that changes no row. */
export function eventOf(record: SinkRecord, options: JdbcSinkOptions): RowEvent | null {
  const { value, valueSchema } = record;
  if (value === null) return deletion(record, null, options);
  if (!isEnvelope(value)) {
    const name = valueSchema?.name ?? '';
    if (name.endsWith('.CloudEvents.Envelope'))
      throw jdbcError('JDBC_UNSUPPORTED_RECORD', 'CloudEvents are not unwrapped. Send change events.');
    if (name.startsWith('io.debezium.connector.') && /\.(SchemaChangeValue|MessageValue)$/.test(name)) return null;
    return { record, action: 'write', row: value, envelope: null };
  }
  switch (member(value, 'op')) {
    case 'd':
      return deletion(record, value, options);
    case 't':
      return options.truncates ? { record, action: 'truncate', row: null, envelope: value } : null;
    case 'm':
      return null;
    default:
      return { record, action: 'write', row: member(value, 'after'), envelope: value };
  }
}
