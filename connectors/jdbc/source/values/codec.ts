import type { DataError, Schema, ValueSink } from 'penstock/api';
import { jdbcError } from '../../common/error-codes.js';
import type { JdbcColumn } from '../../db/dialect.js';
import type { PollingOptions } from '../config/options.js';

export type EmitCell = (bytes: Buffer, start: number, end: number, sink: ValueSink) => void;

/** Reads one column's text. `schema` is not optional, even if the column is. */
export interface JdbcCodec {
  readonly schema: Schema;
  readonly emit: EmitCell;
  /** Set if some values that are not NULL are sent as null. */
  readonly readsAsNull?: (bytes: Buffer, start: number) => boolean;
}

export interface ColumnContext {
  readonly table: string;
  readonly column: JdbcColumn;
  readonly options: PollingOptions;
}

const DEFAULT_REMEDY = 'Cast it to text in a query, or leave it out of table.columns';

export function unrepresentable({ table, column }: ColumnContext, what: string, remedy = DEFAULT_REMEDY): DataError {
  return jdbcError('JDBC_UNREADABLE_VALUE', `Column ${column.name} of ${table} holds ${what}. ${remedy}.`);
}
