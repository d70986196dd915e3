import { DataError, type SinkRecord, type Value } from 'penstock/api';
import { valueForNull } from '#src/api/struct.js';
import { jdbcError } from '../common/error-codes.js';
import type { JdbcSinkOptions } from './config/options.js';
import { member, type RowEvent } from './events.js';
import type { RecordField } from './fields.js';
import type { RowCells, SinkColumn, SinkTable, StatementShape } from './targets/target.js';
import type { CellEncoders, EncodeCell } from './values/encoder.js';
import { isJson } from './values/literals.js';
import type { UnavailableValue } from './values/unavailable-value.js';

/** One record, ready for a statement. */
export interface SinkRowChange {
  readonly record: SinkRecord;
  readonly shape: StatementShape;
  readonly cells: RowCells;
}

export interface MappingContext {
  readonly options: JdbcSinkOptions;
  readonly encoders: CellEncoders;
  readonly placeholder: UnavailableValue;
  warnOnce(message: string): void;
}

interface ColumnBinding {
  readonly field: RecordField;
  readonly column: SinkColumn;
  readonly encode: EncodeCell;
  readonly fallback: Value;
}

/** Maps the events that share a signature to the columns of their table. */
export class RowMapping {
  private readonly bindings: readonly ColumnBinding[];
  private readonly whole: StatementShape;
  /** The shapes for rows with unavailable values, by the names of those columns. */
  private readonly partial = new Map<string, StatementShape>();

  constructor(
    table: SinkTable,
    action: StatementShape['action'],
    pairs: readonly (readonly [RecordField, SinkColumn])[],
    private readonly context: MappingContext,
  ) {
    this.bindings = pairs
      .filter(([field, column]) => field.isKey || !column.generated)
      .map(([field, column]) => ({
        field,
        column,
        encode: context.encoders.of(field.name, field.schema, column),
        fallback: field.schema ? valueForNull(field.schema, context.options.usesDefaults) : null,
      }));
    const columns = this.bindings.map(({ column }) => column);
    const shared = columns.find((column, index) => columns.indexOf(column) !== index);
    if (shared)
      throw jdbcError(
        'JDBC_UNSUPPORTED_RECORD',
        `Two fields lead to the column ${shared.name} of ${table.sql}. Rename or drop one.`,
      );
    const keys = this.bindings.filter(({ field }) => field.isKey).map(({ column }) => column);
    this.whole = { action, table, columns, keys, updated: columns.slice(keys.length), isPartial: false };
  }

  /** Null if there is nothing to change. */
  changeOf(event: RowEvent): SinkRowChange | null {
    const cells: (string | null)[] = [];
    let unavailable: SinkColumn[] | undefined;
    for (const binding of this.bindings) {
      const { field, column } = binding;
      const value = field.read(event) ?? binding.fallback;
      if (value === null) {
        if (field.isKey) throw jdbcError('JDBC_KEY_MISSING', `The key field ${field.name} is null.`);
        cells.push(null);
      } else if (field.isKey || !this.context.placeholder.matches(value)) {
        cells.push(this.cellOf(binding, value));
      } else {
        unavailable ??= [];
        unavailable.push(column);
        if (this.needsFiller(column)) cells.push(this.filler(binding, value));
      }
    }
    const shape = unavailable ? this.without(unavailable, event) : this.whole;
    return shape.action === 'update' && shape.updated.length === 0 ? null : { record: event.record, shape, cells };
  }

  private cellOf({ field, column, encode }: ColumnBinding, value: Value): string {
    try {
      return encode(value);
    } catch (error) {
      if (!(error instanceof DataError)) throw error;
      const place = `${column.type} column of ${this.whole.table.sql}`;
      throw jdbcError(
        'JDBC_VALUE_DOES_NOT_FIT',
        `The field ${field.name} does not fit its ${place}: ${error.message}.`,
      );
    }
  }

  /**
   * A row that may turn out to be new needs a filler in a NOT NULL column. A row that already exists ignores the
   * filler.
   */
  private needsFiller(column: SinkColumn): boolean {
    return column.required && this.whole.action !== 'update';
  }

  private filler(binding: ColumnBinding, value: Value): string {
    const { column, field } = binding;
    const { text } = this.context.placeholder;
    const isJsonText = column.family === 'json' || field.schema?.name === 'io.debezium.data.Json';
    if (isJsonText && !isJson(text)) return this.cellOf(binding, column.isArray ? [] : JSON.stringify(text));
    return this.cellOf(binding, column.family === 'number' && !column.isArray ? 0 : value);
  }

  private without(unavailable: readonly SinkColumn[], event: RowEvent): StatementShape {
    const { whole } = this;
    const names = unavailable.map(({ name }) => name);
    if (whole.action === 'insert' || member(event.envelope, 'op') === 'c') {
      this.context.warnOnce(
        `A new row of ${whole.table.sql} came without its value for ${names.join(', ')}, which Postgres did not send. ` +
          'Give the source table REPLICA IDENTITY FULL, or have the source read such values again.',
      );
    }
    const id = names.join('\0');
    let shape = this.partial.get(id);
    if (!shape) {
      shape = {
        ...whole,
        isPartial: true,
        columns: whole.columns.filter((column) => !unavailable.includes(column) || this.needsFiller(column)),
        updated: whole.updated.filter((column) => !unavailable.includes(column)),
      };
      this.partial.set(id, shape);
    }
    return shape;
  }
}
