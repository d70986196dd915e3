import { DataError, type SinkRecord, type Value } from 'penstock/api';
import { valueForNull } from '#src/api/struct.js';
import type { Options } from './config/options.js';
import { type Event, member } from './events.js';
import type { Field } from './fields.js';
import type { Cells, Column, Shape, Table } from './targets/target.js';
import type { Encode, Encoders } from './values/encoder.js';
import { isJson } from './values/literals.js';
import type { Placeholder } from './values/placeholder.js';

/** One record, ready for a statement. */
export interface Change {
  readonly record: SinkRecord;
  readonly shape: Shape;
  readonly cells: Cells;
}

export interface LayoutTools {
  readonly options: Options;
  readonly encoders: Encoders;
  readonly placeholder: Placeholder;
  warnOnce(message: string): void;
}

interface Slot {
  readonly field: Field;
  readonly column: Column;
  readonly encode: Encode;
  readonly fallback: Value;
}

/** The way from events of one form to the columns of their table. */
export class Layout {
  private readonly slots: readonly Slot[];
  private readonly whole: Shape;
  /** By the columns whose values are unavailable. */
  private readonly partial = new Map<string, Shape>();

  constructor(
    table: Table,
    action: Shape['action'],
    pairs: readonly (readonly [Field, Column])[],
    private readonly tools: LayoutTools,
  ) {
    this.slots = pairs
      .filter(([field, column]) => field.isKey || !column.generated)
      .map(([field, column]) => ({
        field,
        column,
        encode: tools.encoders.of(field.name, field.schema, column),
        fallback: field.schema ? valueForNull(field.schema, tools.options.usesDefaults) : null,
      }));
    const columns = this.slots.map(({ column }) => column);
    const shared = columns.find((column, index) => columns.indexOf(column) !== index);
    if (shared)
      throw new DataError(`Two fields lead to the column ${shared.name} of ${table.sql}. Rename or drop one.`);
    const keys = this.slots.filter(({ field }) => field.isKey).map(({ column }) => column);
    this.whole = { action, table, columns, keys, updated: columns.slice(keys.length), isPartial: false };
  }

  /** Null if there is nothing to change. */
  changeOf(event: Event): Change | null {
    const cells: (string | null)[] = [];
    let unavailable: Column[] | undefined;
    for (const slot of this.slots) {
      const { field, column } = slot;
      const value = field.read(event) ?? slot.fallback;
      if (value === null) {
        if (field.isKey) throw new DataError(`The key field ${field.name} is null.`);
        cells.push(null);
      } else if (field.isKey || !this.tools.placeholder.matches(value)) {
        cells.push(this.cellOf(slot, value));
      } else {
        unavailable ??= [];
        unavailable.push(column);
        if (this.needsStandIn(column)) cells.push(this.standIn(slot, value));
      }
    }
    const shape = unavailable ? this.without(unavailable, event) : this.whole;
    return shape.action === 'update' && shape.updated.length === 0 ? null : { record: event.record, shape, cells };
  }

  private cellOf({ field, column, encode }: Slot, value: Value): string {
    try {
      return encode(value);
    } catch (error) {
      if (!(error instanceof DataError)) throw error;
      const place = `${column.type} column of ${this.whole.table.sql}`;
      throw new DataError(`The field ${field.name} does not fit its ${place}: ${error.message}.`);
    }
  }

  /** A row that may turn out to be new needs something in a NOT NULL column, though one that exists ignores it. */
  private needsStandIn(column: Column): boolean {
    return column.required && this.whole.action !== 'update';
  }

  private standIn(slot: Slot, value: Value): string {
    const { column, field } = slot;
    const { text } = this.tools.placeholder;
    const isJsonText = column.family === 'json' || field.schema?.name === 'io.debezium.data.Json';
    if (isJsonText && !isJson(text)) return this.cellOf(slot, column.isArray ? [] : JSON.stringify(text));
    return this.cellOf(slot, column.family === 'number' && !column.isArray ? 0 : value);
  }

  private without(unavailable: readonly Column[], event: Event): Shape {
    const { whole } = this;
    const names = unavailable.map(({ name }) => name);
    if (whole.action === 'insert' || member(event.envelope, 'op') === 'c') {
      this.tools.warnOnce(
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
        columns: whole.columns.filter((column) => !unavailable.includes(column) || this.needsStandIn(column)),
        updated: whole.updated.filter((column) => !unavailable.includes(column)),
      };
      this.partial.set(id, shape);
    }
    return shape;
  }
}
