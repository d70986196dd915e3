import type {
  ConnectorContext,
  CopyColumn,
  CopyTable,
  LiveCopy,
  Placement,
  RowCells,
  RowKey,
  SinkRecord,
  ValueKind,
} from 'penstock/api';
import { jdbcError } from '../common/error-codes.js';
import { isBadValue, keyConditions } from '../db/key-conditions.js';
import type { RowMaker } from '../db/result.js';
import { connect } from '../drivers/connect.js';
import type { JdbcSinkOptions } from './config/options.js';
import { OffsetsTable } from './offsets/offsets-table.js';
import { eventOf, isKeyless, type RowEvent } from './records/events.js';
import { fieldsOf } from './records/fields.js';
import { formatFor, tableNameOf } from './records/table-names.js';
import { Alterations } from './tables/alterations.js';
import { NO_CHANGES } from './tables/source-columns.js';
import { isShared, type KnownTable, Tables } from './tables/tables.js';
import type { SinkColumn, TargetDatabase } from './targets/target.js';
import { targetOf } from './task.js';
import { CellEncoders } from './values/encoder.js';
import type { TypeFamily } from './values/types.js';

const BATCH_ROWS = 4096;

type CopyContext = ConnectorContext & { readonly consumerGroup: string };

const KINDS: Readonly<Record<TypeFamily, ValueKind>> = {
  number: 'decimal',
  float: 'float64',
  boolean: 'boolean',
  bytes: 'hexBytes',
  bits: 'other',
  json: 'json',
  hstore: 'other',
  geometry: 'other',
  text: 'text',
  date: 'date',
  time: 'time',
  zonedTime: 'time',
  timestamp: 'timestamp',
  instant: 'instant',
  interval: 'interval',
};

function kindOf({ family, limits, type }: SinkColumn): ValueKind {
  if (family === 'number' && limits.range && !type.includes('zerofill')) return 'integer';
  if (family === 'float' && limits.floatBits === 32) return 'float32';
  return family === 'text' && (limits.isPadded || type.startsWith('bpchar')) ? 'paddedText' : KINDS[family];
}

class StoredRow implements RowCells {
  constructor(
    readonly bytes: Buffer,
    private readonly bounds: Int32Array,
    private readonly base: number,
  ) {}

  start(cell: number): number {
    return this.bounds[this.base + 2 * cell] as number;
  }

  end(cell: number): number {
    return this.bounds[this.base + 2 * cell + 1] as number;
  }
}

const storedRow: RowMaker<RowCells> = (bytes, bounds, base) => new StoredRow(bytes, bounds, base);

/** Finds tables and columns with the sink's own code, and only ever selects. */
class JdbcCopy implements LiveCopy {
  private target: TargetDatabase | null = null;
  private tables: Tables | null = null;
  private readonly stored = new WeakMap<CopyColumn, SinkColumn>();

  constructor(
    private readonly options: JdbcSinkOptions,
    private readonly context: CopyContext,
  ) {}

  async locate(record: SinkRecord): Promise<Placement | null> {
    const { options } = this;
    const event = eventOf(record, options);
    const format = event && formatFor(event, options);
    if (!event || format === null || event.action === 'truncate') return null;
    const target = await this.currentTarget();
    const known = await (await this.currentTables(target)).find(tableNameOf(format, record.topic, options), event);
    const isStrayTombstone =
      record.value === null && !known.state.hasChangeEvents && options.forRows.keyMode === 'none';
    if (isStrayTombstone) return null;
    const encoders = new CellEncoders(options, target);
    const alterations = new Alterations(target, encoders, options);
    const given = fieldsOf(event, options);
    const { fields } = alterations.withOwnColumns(known.description, {
      event,
      fields: given,
      changes: NO_CHANGES,
      formerKeys: null,
    });
    return {
      table: this.tableOf(known, event),
      action: event.action === 'delete' ? 'delete' : isKeyless(event) ? 'insert' : event.rules.mode,
      fields: fields.map((field) => {
        const { name, schema, isKey } = field;
        const column = known.description && alterations.columnFor(known.description, field);
        const encoder: CopyColumn['encoder'] = (of) =>
          encoders.of(name, of, column as SinkColumn, event.envelope !== null);
        return {
          name,
          schema,
          isKey,
          value: field.read(event),
          column: column ? this.columnOf(column, encoder) : null,
        };
      }),
    };
  }

  refresh(): void {
    this.tables = null;
  }

  async close(): Promise<void> {
    await this.target?.session.close();
  }

  private get isPostgres(): boolean {
    return this.options.endpoint.url.driver === 'postgresql';
  }

  private columnOf(column: SinkColumn, encoder: CopyColumn['encoder']): CopyColumn {
    const { zone } = this.options;
    const type = `${this.isPostgres ? 'postgres' : 'mysql'} ${column.type.replace(/^money/, 'numeric')}`;
    const shown = {
      name: column.name,
      kind: kindOf(column),
      isArray: column.isArray,
      type,
      encoder,
      ...(!zone.isUtc && { zone }),
    };
    this.stored.set(shown, column);
    return shown;
  }

  private tableOf({ id, description, state }: KnownTable, { envelope, rules }: RowEvent): CopyTable {
    const from = `${description?.hasChildTables && envelope !== null ? 'ONLY ' : ''}${description?.sql}`;
    return {
      name: id,
      exists: description !== null,
      isShared: isShared(state),
      takesTruncates: rules.truncates,
      uniqueColumns: (description?.uniqueKeys ?? []).filter(({ findsRows }) => findsRows).map(({ columns }) => columns),
      read: (columns) => this.select(from, columns, null),
      find: async (columns, keys) => {
        const found: RowCells[][] = [];
        try {
          for await (const rows of this.select(from, columns, keys)) found.push(rows);
        } catch (cause) {
          if (!isBadValue(cause)) throw cause;
          throw jdbcError.JDBC_VALUE_DOES_NOT_FIT(`A key is not of the type that ${id} has.`, { cause });
        }
        return found.flat();
      },
    };
  }

  private async *select(
    from: string,
    shown: readonly CopyColumn[],
    keys: readonly RowKey[] | null,
  ): AsyncGenerator<RowCells[]> {
    const target = await this.currentTarget();
    const { session } = target;
    const columns = shown.map((column) => this.stored.get(column) as SinkColumn);
    const keyColumns = columns.slice(0, keys?.[0]?.length ?? 0).map((column) => ({
      sql: session.dialect.quote(column.name),
      literal: (text: string) => this.literalOf(target, column, text),
    }));
    const list = columns.map((column) => this.textSql(session.dialect.quote(column.name), column));
    const where = keys ? ` WHERE ${keyConditions(keyColumns, keys)}` : '';
    const statement = session.stream(`SELECT ${list.join(', ') || '1'} FROM ${from}${where}`, storedRow, BATCH_ROWS);
    for (let rows = await statement.next(); rows; rows = await statement.next()) yield rows;
  }

  /** Selects a column as the text that the sink writes to it, with every digit. */
  private textSql(name: string, { family, type, limits }: SinkColumn): string {
    if (this.isPostgres) return type.startsWith('money') ? `${name}::${type.replace('money', 'numeric')}` : name;
    if (family === 'bytes') return `LOWER(HEX(${name}))`;
    if (family === 'bits') return `LPAD(BIN(${name}), ${limits.length ?? 1}, '0')`;
    return limits.floatBits === 32 ? `(${name} * 1e0)` : name;
  }

  /** MySQL would compare a number with a string as two doubles. */
  private literalOf(target: TargetDatabase, { family }: SinkColumn, text: string): string {
    if (this.isPostgres) return target.literal(text);
    if (family === 'number' && /^-?\d+(\.\d+)?$/.test(text)) return text;
    if (family === 'bits' && /^[01]+$/.test(text)) return `b'${text}'`;
    return family === 'bytes' && /^([\da-f]{2})*$/.test(text) ? `X'${text}'` : target.literal(text);
  }

  private async currentTables(target: TargetDatabase): Promise<Tables> {
    if (this.tables) return this.tables;
    const { options, context } = this;
    const store =
      options.offsetsTable && (await OffsetsTable.find(target, options.offsetsTable, context.consumerGroup));
    this.tables = new Tables({ target, store }, options, { tableStates: new Map(), warnOnce() {} }, context.log);
    return this.tables;
  }

  private async currentTarget(): Promise<TargetDatabase> {
    if (this.target?.session.isReady) return this.target;
    await this.close();
    this.tables = null;
    const session = await connect(this.options.endpoint, this.context.signal);
    this.target = await targetOf(session, this.options).catch(async (error: unknown) => {
      await session.close();
      throw error;
    });
    return this.target;
  }
}

export function openCopy(options: JdbcSinkOptions, context: CopyContext): LiveCopy {
  return new JdbcCopy(options, context);
}
