import { DataError, type Value } from 'penstock/api';
import { valueForNull } from '#src/api/struct.js';
import { jdbcError } from '../common/error-codes.js';
import type { JdbcSinkOptions } from './config/options.js';
import { isDebeziumRow, isKeyless, member, type RowEvent } from './records/events.js';
import type { RecordField } from './records/fields.js';
import type { KnownTable } from './tables/tables.js';
import type { RowCells, SinkColumn, SinkTable, StatementShape } from './targets/target.js';
import { type CellEncoders, isJson } from './values/encoder.js';
import { NarrowColumnError } from './values/limits.js';
import { type EncodeCell, fieldTypeOf } from './values/types.js';
import type { UnavailableValue } from './values/unavailable-value.js';

/** A row for a statement. */
export interface ShapedRow {
  readonly shape: StatementShape;
  readonly cells: RowCells;
}

/** One record, ready for its statements. */
export interface SinkRowChange extends ShapedRow {
  readonly event: RowEvent;
  readonly table: KnownTable;
  /** The old row of an update of a table with no key. */
  readonly removed: ShapedRow | null;
}

/** A value that its column could hold if it were wider, or were not NOT NULL. */
export class MisfitError extends DataError {
  constructor(
    readonly field: RecordField,
    readonly column: SinkColumn,
    readonly value: Value,
  ) {
    super(`The field ${field.name} does not fit its column.`, jdbcError.codes.JDBC_VALUE_DOES_NOT_FIT);
  }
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
  /** Whether a null is refused here, where MySQL might make up a value for it. */
  readonly refusesNull: boolean;
}

/** Postgres turns bytes into their hex form when a column becomes text, and a record from before then gets the same. */
function encodedAs({ isRetyped, schema }: RecordField, column: SinkColumn, { endpoint }: JdbcSinkOptions): SinkColumn {
  const wasBytea = isRetyped && schema && fieldTypeOf(schema, true).name === 'bytes' && column.type === 'text';
  return wasBytea && endpoint.url.driver === 'postgresql' ? { ...column, family: 'bytes' } : column;
}

function actionOf(event: RowEvent): StatementShape['action'] {
  if (isKeyless(event)) return event.action === 'write' ? 'insert' : 'remove';
  return event.action === 'write' ? event.rules.mode : event.action;
}

/** Maps the events that share a signature to the columns of their table. */
export class RowMapping {
  private readonly bindings: readonly ColumnBinding[];
  private readonly whole: StatementShape;
  /** Set for a table with no key, whose updates also remove the old row. */
  private readonly removal: StatementShape | null;
  /** The shapes for rows with unavailable values, by the names of those columns. */
  private readonly partial = new Map<string, StatementShape>();

  constructor(
    readonly table: KnownTable,
    sample: RowEvent,
    pairs: readonly (readonly [RecordField, SinkColumn])[],
    private readonly context: MappingContext,
  ) {
    const { options, encoders } = context;
    const action = actionOf(sample);
    // A tombstone is written as the table's other records are.
    const isChangeEvent = sample.envelope !== null || (action === 'delete' && table.state.hasChangeEvents === true);
    const { firesTriggers } = isChangeEvent ? options.forChangeEvents : options.forRows;
    const checksNulls = action !== 'remove' && (!firesTriggers || (options.evolves && isDebeziumRow(sample)));
    this.bindings = pairs
      .filter(([field, column]) => field.isKey || !column.generated)
      .map(([field, column]) => ({
        field,
        column:
          field.schema && column.family === 'text'
            ? { ...column, fieldType: fieldTypeOf(field.schema, true).name }
            : column,
        encode: encoders.of(field.name, field.schema, encodedAs(field, column, options), sample.envelope !== null),
        fallback: field.schema ? valueForNull(field.schema, options.usesDefaults) : null,
        refusesNull: checksNulls && !column.isNullable,
      }));
    const description = table.description as SinkTable;
    const columns = this.bindings.map(({ column }) => column);
    const keys = this.bindings.filter(({ field }) => field.isKey).map(({ column }) => column);
    const updated = columns.slice(keys.length);
    this.whole = { action, table: description, columns, keys, updated, isPartial: false, isChangeEvent, firesTriggers };
    this.removal = isKeyless(sample) && action === 'insert' ? { ...this.whole, action: 'remove' } : null;
  }

  /** Null if there is nothing to change. With `only`, a row that exists keeps its other fields. */
  changeOf(event: RowEvent, only?: readonly string[]): SinkRowChange | null {
    const cells: (string | null)[] = [];
    let unavailable: SinkColumn[] | undefined;
    for (const binding of this.bindings) {
      const { field, column } = binding;
      const value = field.read(event) ?? binding.fallback;
      if (value === null) {
        if (field.isKey) throw jdbcError.JDBC_KEY_MISSING(`The key field ${field.name} is null.`);
        if (binding.refusesNull) throw new MisfitError(field, column, null);
        cells.push(null);
      } else if (field.isKey || !this.context.placeholder.matches(value)) {
        cells.push(this.cellOf(binding, value));
      } else {
        unavailable ??= [];
        unavailable.push(column);
        if (this.needsFiller(column)) cells.push(this.filler(binding, value));
      }
    }
    const available = unavailable ? this.partialShape(unavailable, event) : this.whole;
    const shape = only ? this.updatingOnly(available, only) : available;
    if (shape.action === 'update' && shape.updated.length === 0) return null;
    return { event, table: this.table, shape, cells, removed: this.removal && this.oldRow(event, this.removal) };
  }

  private oldRow(event: RowEvent, shape: StatementShape): ShapedRow | null {
    if (member(event.envelope, 'op') !== 'u') return null;
    const row = member(event.envelope, 'before');
    if (row === null) {
      throw jdbcError.JDBC_KEY_MISSING(
        'The update has neither a key nor the old row. Give the source table a key, or REPLICA IDENTITY FULL.',
      );
    }
    const old = { ...event, row };
    const cells = this.bindings.map((binding) => {
      const value = binding.field.read(old) ?? binding.fallback;
      return value === null ? null : this.cellOf(binding, value);
    });
    return { shape, cells };
  }

  private cellOf({ field, column, encode }: ColumnBinding, value: Value): string {
    try {
      return encode(value);
    } catch (error) {
      if (error instanceof NarrowColumnError) throw new MisfitError(field, column, value);
      if (!(error instanceof DataError)) throw error;
      const place = `${column.type} column of ${this.whole.table.sql}`;
      throw jdbcError.JDBC_VALUE_DOES_NOT_FIT(`The field ${field.name} does not fit its ${place}: ${error.message}.`);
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

  private updatingOnly(shape: StatementShape, fields: readonly string[]): StatementShape {
    const wanted = this.bindings.filter(({ field }) => fields.includes(field.name)).map(({ column }) => column);
    return { ...shape, updated: shape.updated.filter((column) => wanted.includes(column)) };
  }

  private partialShape(unavailable: readonly SinkColumn[], event: RowEvent): StatementShape {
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
