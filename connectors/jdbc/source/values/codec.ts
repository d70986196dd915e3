import { DataError, type Schema, type ValueSink } from 'penstock/api';
import type { Column } from '../../db/dialect.js';
import type { Options } from '../options.js';

export type Emit = (bytes: Buffer, start: number, end: number, sink: ValueSink) => void;

/** Reads one column's text. Its schema is the required one. */
export interface Codec {
  readonly schema: Schema;
  readonly emit: Emit;
  /** Set if some values that are not NULL are sent as null. */
  readonly readsAsNull?: (bytes: Buffer, start: number) => boolean;
}

export interface Site {
  readonly table: string;
  readonly column: Column;
  readonly options: Options;
}

export const CAST_IT = 'Cast it to text in a query, or leave it out of table.columns';

export function unrepresentable({ table, column }: Site, what: string, remedy = CAST_IT): DataError {
  return new DataError(`Column ${column.name} of ${table} holds ${what}. ${remedy}.`);
}
