import { ConnectError, DataError, type Logger, type SinkRecord, type Value } from 'penstock/api';
import { valueForNull } from '#src/api/struct.js';
import { jdbcError } from '../common/error-codes.js';
import type { JdbcSinkOptions } from './config/options.js';
import {
  eventOf,
  fieldsOf,
  member,
  type RecordField,
  type RowEvent,
  signatureOf,
  surelyShareSignature,
} from './events.js';
import { formatFor, TableManager, tableNameOf } from './tables.js';
import type { RowCells, SinkColumn, SinkTable, StatementShape, TargetDatabase } from './targets/target.js';
import { CellEncoders, isJson } from './values/encoder.js';
import type { EncodeCell } from './values/types.js';
import { UnavailableValue } from './values/unavailable-value.js';

/** One record, ready for a statement. */
export interface SinkRowChange {
  readonly record: SinkRecord;
  readonly shape: StatementShape;
  readonly cells: RowCells;
}

interface MappingContext {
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
class RowMapping {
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
      throw jdbcError.JDBC_UNSUPPORTED_RECORD(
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
        if (field.isKey) throw jdbcError.JDBC_KEY_MISSING(`The key field ${field.name} is null.`);
        cells.push(null);
      } else if (field.isKey || !this.context.placeholder.matches(value)) {
        cells.push(this.cellOf(binding, value));
      } else {
        unavailable ??= [];
        unavailable.push(column);
        if (this.needsFiller(column)) cells.push(this.filler(binding, value));
      }
    }
    const shape = unavailable ? this.partialShape(unavailable, event) : this.whole;
    return shape.action === 'update' && shape.updated.length === 0 ? null : { record: event.record, shape, cells };
  }

  private cellOf({ field, column, encode }: ColumnBinding, value: Value): string {
    try {
      return encode(value);
    } catch (error) {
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

/** Turns records into row changes. A mapper describes each table once, so it is replaced to notice a changed table. */
export class RecordMapper {
  readonly madeAt = performance.now();
  private readonly mappings = new Map<string, RowMapping | DataError>();
  private last: { readonly event: RowEvent; readonly format: string; readonly mapping: RowMapping } | null = null;
  private prepared = new Map<SinkRecord, SinkRowChange>();
  private readonly tables: TableManager;
  private readonly context: MappingContext;

  constructor(
    target: TargetDatabase,
    private readonly options: JdbcSinkOptions,
    log: Logger,
    warnOnce: MappingContext['warnOnce'],
  ) {
    const encoders = new CellEncoders(options, target);
    this.tables = new TableManager(target, encoders, options, log);
    this.context = { options, encoders, placeholder: new UnavailableValue(options.placeholder), warnOnce };
  }

  /**
   * Null for a record that changes nothing. Throws a `DataError` for one that cannot be written. Only the first record
   * of each signature gives a promise, since its table must be described.
   */
  changeOf(record: SinkRecord): SinkRowChange | null | Promise<SinkRowChange | null> {
    const event = eventOf(record, this.options);
    const format = event && formatFor(event, this.options);
    if (!event || format === null) return null;
    const mapping = this.knownMapping(event, format);
    return mapping ? mapping.changeOf(event) : this.createMapping(event, format);
  }

  /** Maps records ahead of their turn, up to the first that is bad or whose table must first be described. */
  prepare(records: readonly SinkRecord[]): void {
    try {
      for (const record of records) {
        const event = eventOf(record, this.options);
        const format = event && formatFor(event, this.options);
        if (!event || format === null) continue;
        const mapping = this.knownMapping(event, format);
        if (!mapping) return;
        const change = mapping.changeOf(event);
        if (change) this.prepared.set(record, change);
      }
    } catch (error) {
      // The error is thrown again in the record's turn, when all the records before it can be written first.
      if (!(error instanceof ConnectError)) throw error;
    }
  }

  takePrepared(): ReadonlyMap<SinkRecord, SinkRowChange> {
    const { prepared } = this;
    this.prepared = new Map();
    return prepared;
  }

  private knownMapping(event: RowEvent, format: string): RowMapping | undefined {
    const { last } = this;
    const isSameTable = last?.format === format && last.event.record.topic === event.record.topic;
    if (isSameTable && surelyShareSignature(last.event, event, this.options)) return last.mapping;
    const mapping = this.mappings.get(this.idOf(event, format));
    if (mapping instanceof DataError) throw mapping;
    if (mapping) this.last = { event, format, mapping };
    return mapping;
  }

  private idOf(event: RowEvent, format: string): string {
    const id = `${signatureOf(event, this.options)}\0${event.record.topic}`;
    return format === this.options.tableFormat ? id : `${id}\0${format}`;
  }

  private async createMapping(event: RowEvent, format: string): Promise<SinkRowChange | null> {
    const { options, tables } = this;
    const id = this.idOf(event, format);
    let mapping: RowMapping;
    try {
      const fields = fieldsOf(event, options);
      const name = tableNameOf(format, event.record.topic, options);
      const table = await tables.ensureTable(name, fields, event.action === 'write');
      if (!table) return null;
      const pairs = fields.map((field) => [field, tables.columnFor(table, field) as SinkColumn] as const);
      mapping = new RowMapping(table, event.action === 'write' ? options.mode : event.action, pairs, this.context);
    } catch (error) {
      if (error instanceof DataError) this.mappings.set(id, error);
      throw error;
    }
    this.mappings.set(id, mapping);
    return mapping.changeOf(event);
  }
}
