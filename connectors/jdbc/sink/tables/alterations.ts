import type { ConnectError, Schema, Value } from 'penstock/api';
import { jdbcError } from '../../common/error-codes.js';
import type { JdbcSinkOptions } from '../config/options.js';
import { isDebeziumRow, type RowEvent } from '../records/events.js';
import type { RecordField } from '../records/fields.js';
import type { SinkColumn, SinkTable, TargetDatabase, UniqueKey } from '../targets/target.js';
import type { CellEncoders } from '../values/encoder.js';
import { NarrowColumnError } from '../values/limits.js';
import { type FieldType, fieldTypeOf, type SinkColumnType } from '../values/types.js';
import type { ColumnChanges } from './source-columns.js';

/** What `column.propagate.source.type` adds, for a field whose name had to be changed. */
const SOURCE_COLUMN = '__debezium.source.column.name';
/** The text of the zero values that Debezium gives as the default of a column whose default is a function call. */
const STAND_IN = /^(\\x|[0:.\s-]*|\{\}|1970-01-01([ T]00:00:00(\.0*)?Z?)?)$/;

/** One step towards a table that can take a record. */
export interface Alteration {
  /** Null if there is no SQL that would help. */
  readonly sql: string | null;
  /** A sentence on what is wrong without it. */
  readonly problem: string;
  /** Makes the error for that problem. */
  readonly error: (message: string) => ConnectError;
  /** Whether only a person may run it, since it guesses, or changes what kind of column this is. */
  readonly needsPerson?: boolean;
  /** Whether the record can be written without it, where schema evolution is off. */
  readonly isOptional?: boolean;
  /** What a person can run if the stored rows make `sql` fail. The source must then send the table again. */
  readonly fallback?: string;
  readonly warning?: string;
}

/** What one kind of record needs of its table. */
export interface TableNeeds {
  readonly event: RowEvent;
  readonly fields: readonly RecordField[];
  /** What has changed at the source since the table last followed it. */
  readonly changes: ColumnChanges;
  /** The source's key before those changes, if it is another now. */
  readonly formerKeys: readonly string[] | null;
}

export const hasKeyOn = (table: SinkTable, columns: readonly (SinkColumn | undefined)[]): boolean =>
  table.uniqueKeys?.some((key) => key.findsRows && isWithin(key, columns)) ?? true;

const isWithin = (key: UniqueKey, columns: readonly (SinkColumn | undefined)[]): boolean =>
  key.columns.every((name) => columns.some((column) => column?.name === name));

/** Works out the DDL that a record or a value calls for. It runs none. */
export class Alterations {
  constructor(
    private readonly target: TargetDatabase,
    private readonly encoders: CellEncoders,
    private readonly options: JdbcSinkOptions,
  ) {}

  /** The name of the field's column at the source. */
  sourceName({ name, schema }: Pick<RecordField, 'name' | 'schema'>): string {
    return (this.options.vendor === 'debezium' ? schema?.parameters?.get(SOURCE_COLUMN) : undefined) ?? name;
  }

  /** A column whose name is spelt exactly so comes before one whose name is folded. */
  columnNamed(table: SinkTable, name: string): SinkColumn | undefined {
    const { target, options } = this;
    const [exact, stored] = [target.storedName(name, true), target.storedName(name, options.keepsCase)];
    const find = (matches: (name: string) => boolean): SinkColumn | undefined =>
      table.columns.find((column) => matches(column.name));
    const found = find((each) => each === exact) ?? find((each) => each === stored);
    if (found || (options.keepsCase && !target.ignoresColumnCase)) return found;
    return find((each) => each.toLowerCase() === stored.toLowerCase());
  }

  columnFor(table: SinkTable, field: RecordField): SinkColumn | undefined {
    const name = field.column ?? this.sourceName(field);
    if (!field.keepsCase) return this.columnNamed(table, name);
    return table.columns.find((column) => column.name === this.target.storedName(name, true));
  }

  fieldType({ name, schema }: Pick<RecordField, 'name' | 'schema'>, { envelope }: RowEvent): FieldType {
    if (this.encoders.isListedTimestamp(name, schema)) return { name: 'timestamp' };
    return fieldTypeOf(schema as Schema, this.options.vendor === 'debezium' || envelope !== null);
  }

  /** Fields whose names differ only in case keep their case. Throws if two would still be written to one column. */
  withOwnColumns(table: SinkTable | null, needs: TableNeeds): TableNeeds {
    const { target, options } = this;
    const counts = new Map<string, number>();
    for (const field of needs.fields) counts.set(this.foldedName(field), (counts.get(this.foldedName(field)) ?? 0) + 1);
    const fields = needs.fields.map((field) =>
      counts.get(this.foldedName(field)) === 1 || target.ignoresColumnCase ? field : { ...field, keepsCase: true },
    );
    const fieldByColumn = new Map<string, RecordField>();
    for (const field of fields) {
      const name = (table && this.columnFor(table, field)?.name) ?? this.storedName(field);
      const id = target.ignoresColumnCase ? name.toLowerCase() : name;
      const other = fieldByColumn.get(id);
      fieldByColumn.set(id, field);
      if (!other) continue;
      const leaveOut =
        options.vendor === 'debezium'
          ? `Add ${needs.event.record.topic}:${field.name} to field.exclude.list`
          : 'Leave one out of fields.whitelist';
      throw jdbcError.JDBC_UNSUPPORTED_RECORD(
        `The fields ${other.name} and ${field.name} both lead to the column ${name}. ${leaveOut}, or rename it with ReplaceField.`,
      );
    }
    return { ...needs, fields };
  }

  createSql(sql: string, needs: TableNeeds): string {
    const parts = needs.fields.map((field) => {
      const isRequired = field.isKey || !field.schema?.optional;
      const fallback = isDebeziumRow(needs.event) || field.isKey ? '' : this.defaultOf(field, needs);
      return `${this.definition(field, needs)}${isRequired ? ' NOT NULL' : ''}${fallback}`;
    });
    const primary = needs.fields.filter(({ isKey }) => isKey).map((field) => this.quotedName(field));
    if (primary.length > 0) parts.push(`PRIMARY KEY (${primary.join(', ')})`);
    return `CREATE TABLE ${sql} (${parts.join(', ')})`;
  }

  /** The steps of the first stage that has any. The table must be described again after them. */
  next(table: SinkTable, needs: TableNeeds): Alteration[] {
    const stages = [
      this.renames,
      this.unfoldings,
      this.keyDrops,
      this.drops,
      this.additions,
      this.retypes,
      this.relaxations,
      this.keyAdditions,
    ];
    for (const stage of stages) {
      const steps = stage.call(this, table, needs).filter(({ isOptional }) => this.options.evolves || !isOptional);
      if (steps.length > 0) return steps;
    }
    return [];
  }

  /** What would let the column hold a value that it cannot. */
  toHold(table: SinkTable, column: SinkColumn, field: RecordField, value: Value, event: RowEvent): Alteration | null {
    const { ddl } = this.target;
    const error = jdbcError.JDBC_VALUE_DOES_NOT_FIT;
    const problem = (reason: string): string =>
      `The field ${field.name} does not fit its ${column.type} column of ${table.sql}: ${reason}.`;
    if (value === null) {
      return column.isNullable ? null : { sql: ddl.dropNotNullSql(column), problem: problem('it is null'), error };
    }
    const misfit = (type: SinkColumnType): NarrowColumnError | null => {
      try {
        this.encoders.of(field.name, field.schema, type, event.envelope !== null)(value);
        return null;
      } catch (thrown) {
        if (thrown instanceof NarrowColumnError) return thrown;
        throw thrown;
      }
    };
    const narrow = misfit(column);
    if (!narrow) return null;
    if (column.limits.labels) {
      const items = field.schema?.type === 'array' ? field.schema.items : field.schema;
      const sql = ddl.addLabelSql(column, narrow.cell);
      return { sql, problem: problem(narrow.message), error, needsPerson: items?.name !== 'io.debezium.data.Enum' };
    }
    const isIndexed = table.uniqueKeys?.some(({ columns }) => columns.includes(column.name)) ?? false;
    const wider = ddl.widerTypes(column, narrow.cell, isIndexed).find((type) => !misfit(type));
    const text: FieldType = column.isArray ? { name: 'array', items: { name: 'string' } } : { name: 'string' };
    const type = wider ?? ddl.typeFor(text, isIndexed ? 1 : 0);
    const sql = misfit(type) ? null : ddl.retypeSql(column, type);
    return { sql, problem: problem(narrow.message), error, needsPerson: !wider || !field.schema };
  }

  private renames(table: SinkTable, { changes, fields, event }: TableNeeds): Alteration[] {
    return changes.renamed.flatMap(({ from, to, isGuess }) => {
      const column = this.unusedColumn(table, from, fields, event);
      const field = fields.find((each) => this.sourceName(each) === to);
      if (!column || !field || this.columnFor(table, field)) return [];
      const problem = isGuess
        ? `The source of ${table.sql} has a new column ${to} in place of several, and its events do not say which one it was. If it was not ${from}, correct the SQL.`
        : `The source of ${table.sql} has renamed its column ${from} to ${to}.`;
      const sql = this.renameSql(column, field);
      return { sql, problem, error: jdbcError.JDBC_COLUMN_MISSING, needsPerson: isGuess };
    });
  }

  /** A column with a folded name takes its field's capitals when another field that folds to the same name is added. */
  private unfoldings(table: SinkTable, { changes, fields }: TableNeeds): Alteration[] {
    return fields.flatMap((field) => {
      const isLacking =
        field.keepsCase && !this.columnFor(table, field) && !changes.added.includes(this.sourceName(field));
      const column = isLacking ? table.columns.find(({ name }) => name === this.foldedName(field)) : undefined;
      if (!column) return [];
      const problem = `Two fields lead to the column ${column.name} of ${table.sql}. If it does not hold ${field.name}, add a column for that field instead.`;
      return {
        sql: this.renameSql(column, field),
        problem,
        error: jdbcError.JDBC_COLUMN_MISSING,
        needsPerson: changes.added.length === 0,
      };
    });
  }

  private keyDrops(table: SinkTable, { formerKeys, changes, fields }: TableNeeds): Alteration[] {
    const former = formerKeys?.map((key) =>
      this.columnNamed(table, changes.renamed.find(({ from }) => from === key)?.to ?? key),
    );
    const present = this.keyColumns(table, fields);
    const isOn = (key: UniqueKey, columns: typeof present): boolean =>
      key.columns.length === columns.length && isWithin(key, columns);
    return (table.uniqueKeys ?? [])
      .filter((key) => former && isOn(key, former) && !isOn(key, present))
      .map(({ dropSql }) => ({
        sql: dropSql,
        problem: `The source of ${table.sql} has another key.`,
        error: jdbcError.JDBC_TABLE_NOT_WRITABLE,
        isOptional: true,
      }));
  }

  private drops(table: SinkTable, { changes, fields, event }: TableNeeds): Alteration[] {
    return [...changes.dropped, ...changes.renamed.map(({ from }) => from)].flatMap((name) => {
      const column = this.unusedColumn(table, name, fields, event);
      if (!column) return [];
      const problem = `The source of ${table.sql} has dropped its column ${name}.`;
      return { sql: this.dropSql(column), problem, error: jdbcError.JDBC_TABLE_NOT_WRITABLE, isOptional: true };
    });
  }

  private additions(table: SinkTable, needs: TableNeeds): Alteration[] {
    const { keys } = this.options;
    const missing = needs.fields.filter((field) => !this.columnFor(table, field));
    return missing.map((field): Alteration => {
      const lacks = `The table ${table.sql} has no column for the field ${field.name}`;
      const error = jdbcError.JDBC_COLUMN_MISSING;
      if (field.isKey && needs.event.envelope === null) {
        return { sql: null, problem: `${lacks}, which is a key. Add the column, or check ${keys.keyFields}.`, error };
      }
      const problem = field.isKey ? `${lacks}.` : `${lacks}. To leave the field out, use ${keys.filter}.`;
      if (!field.schema) return { sql: null, problem: `${problem} Otherwise add the column.`, error };
      const fallback = this.defaultForOldRows(field, needs);
      const sql = `ALTER TABLE ${table.rootSql} ADD COLUMN ${this.definition(field, needs)}${fallback}`;
      if (fallback || (field.schema.optional && field.schema.defaultValue === undefined))
        return { sql, problem, error };
      if (needs.event.envelope === null && field.schema.defaultValue === undefined) {
        const reason = `${lacks}, which is required and has no default, so the table's old rows would lack a value.`;
        return { sql, problem: reason, error, needsPerson: true };
      }
      const warning =
        `The rows that ${table.sql} had before its column ${field.name} was added have NULL there until they are sent again. ` +
        "Penstock's Postgres source sends them by itself, and another source needs a snapshot.";
      return { sql, problem, error, warning };
    });
  }

  /** Within one family of types, a column is widened only when a value calls for it, and is never narrowed. */
  private retypes(table: SinkTable, needs: TableNeeds): Alteration[] {
    return needs.fields.flatMap((field) => {
      const column = this.columnFor(table, field);
      if (!column || column.generated || !needs.changes.retyped.includes(this.sourceName(field))) return [];
      const type = this.typeOf(field, needs);
      const isOtherKind = column.family !== type.family || column.isArray !== type.isArray;
      const isNarrower =
        (column.limits.floatBits ?? 64) < (type.limits.floatBits ?? 64) || /^(uuid|xml)/.test(column.type);
      if (column.type === type.type || !(isOtherKind || (isNarrower && type.family !== 'number'))) return [];
      const fallback = `${field.isKey ? `DELETE FROM ${table.sql};\n` : ''}${this.dropSql(column)}`;
      const problem = `The source of ${table.sql} has changed the type of its column ${field.name}, which is now ${type.type}.`;
      const sql = this.target.ddl.retypeSql(column, type);
      return { sql, problem, error: jdbcError.JDBC_TABLE_NOT_WRITABLE, isOptional: true, fallback };
    });
  }

  /** A column that is NOT NULL and gets no value would refuse every new row, unless a trigger fills it. */
  private relaxations(table: SinkTable, { fields, event }: TableNeeds): Alteration[] {
    const { action, rules } = event;
    const mayBeFilled = rules.firesTriggers && (table.triggers.beforeRow || !table.uniqueKeys);
    if (action !== 'write' || rules.mode === 'update' || !isDebeziumRow(event) || mayBeFilled) return [];
    const used = new Set(fields.map((field) => this.columnFor(table, field)));
    return table.columns
      .filter((column) => column.required && !column.generated && !used.has(column))
      .map((column) => ({
        sql: this.target.ddl.dropNotNullSql(column),
        problem: `The column ${column.name} of ${table.sql} is NOT NULL, and the records have no field for it.`,
        error: jdbcError.JDBC_TABLE_NOT_WRITABLE,
        isOptional: rules.firesTriggers || table.triggers.beforeRow,
      }));
  }

  private keyAdditions(table: SinkTable, needs: TableNeeds): Alteration[] {
    const { fields, event, formerKeys } = needs;
    const columns = this.keyColumns(table, fields) as SinkColumn[];
    const isWanted = event.rules.mode === 'upsert' && (event.action === 'write' || formerKeys !== null);
    if (!isWanted || columns.length === 0 || hasKeyOn(table, columns)) return [];
    const names = columns.map(({ name }) => name).join(', ');
    const error = jdbcError.JDBC_TABLE_NOT_WRITABLE;
    const problem = `An upsert into ${table.sql} needs a unique index on (${names}). To append every change instead, set insert.mode=insert.`;
    // MySQL cannot index a column of unbounded length.
    const bounded = fields.flatMap((field) => {
      const column = this.columnFor(table, field) as SinkColumn;
      const isUnbounded = field.isKey && field.schema && /^(long|json$)/.test(column.type);
      return isUnbounded ? (this.target.ddl.retypeSql(column, this.typeOf(field, needs)) ?? []) : [];
    });
    // The rows from before a change of key may lack a column of the new one until they are sent again.
    const isPrimary = columns.every(({ isNullable }) => !isNullable) && !table.uniqueKeys?.some((key) => key.isPrimary);
    const add = `ALTER TABLE ${table.sql} ADD ${isPrimary ? 'PRIMARY KEY' : 'UNIQUE'} (${columns.map(({ name }) => this.quote(name)).join(', ')})`;
    const needsPerson = formerKeys === null;
    return [...bounded, add].map((sql) => ({
      sql,
      problem,
      error,
      needsPerson,
      fallback: `DELETE FROM ${table.sql};\n${sql}`,
    }));
  }

  /** The column of a field that has gone, unless a present field has it or the config leaves that field out. */
  private unusedColumn(
    table: SinkTable,
    name: string,
    fields: readonly RecordField[],
    event: RowEvent,
  ): SinkColumn | undefined {
    const column = this.options.includes(event.record.topic, name) ? this.columnNamed(table, name) : undefined;
    return fields.some((field) => this.columnFor(table, field) === column) ? undefined : column;
  }

  private keyColumns(table: SinkTable, fields: readonly RecordField[]): (SinkColumn | undefined)[] {
    return fields.filter(({ isKey }) => isKey).map((field) => this.columnFor(table, field));
  }

  /**
   * Debezium's schema has a column's default as it is now. The old rows have that value only if it is a constant, and
   * surely so only if they cannot be NULL.
   */
  private defaultForOldRows(field: RecordField, needs: TableNeeds): string {
    const { schema } = field;
    if (!isDebeziumRow(needs.event)) return this.defaultOf(field, needs);
    if (field.isKey || schema?.optional !== false || schema.defaultValue === undefined) return '';
    const cell = this.encoders.of(field.name, schema, this.typeOf(field, needs))(schema.defaultValue);
    return STAND_IN.test(cell) || schema.defaultValue === 0 || schema.defaultValue === 0n
      ? ''
      : this.defaultOf(field, needs);
  }

  private defaultOf(field: RecordField, needs: TableNeeds): string {
    const { name, schema } = field;
    if (schema?.defaultValue === undefined) return '';
    const type = this.typeOf(field, needs);
    return ` ${this.target.ddl.defaultClause(type, this.encoders.of(name, schema, type)(schema.defaultValue))}`;
  }

  private typeOf(field: RecordField, { fields, event }: TableNeeds): SinkColumnType {
    const isUnbounded = (each: RecordField): boolean =>
      each.isKey &&
      each.schema !== null &&
      /^(string|bytes|bits|json|nested|xml|array|point)$/.test(this.fieldType(each, event).name);
    return this.target.ddl.typeFor(
      this.fieldType(field, event),
      isUnbounded(field) ? fields.filter(isUnbounded).length : 0,
    );
  }

  private definition(field: RecordField, needs: TableNeeds): string {
    return `${this.quotedName(field)} ${this.typeOf(field, needs).type}`;
  }

  private dropSql({ name, tableSql }: SinkColumn): string {
    return `ALTER TABLE ${tableSql} DROP COLUMN ${this.quote(name)}`;
  }

  private renameSql({ name, tableSql }: SinkColumn, field: RecordField): string {
    return `ALTER TABLE ${tableSql} RENAME COLUMN ${this.quote(name)} TO ${this.quotedName(field)}`;
  }

  private foldedName(field: RecordField): string {
    return this.target.storedName(field.column ?? this.sourceName(field), this.options.keepsCase);
  }

  private storedName(field: RecordField): string {
    return field.keepsCase
      ? this.target.storedName(field.column ?? this.sourceName(field), true)
      : this.foldedName(field);
  }

  private quotedName(field: RecordField): string {
    return this.quote(this.storedName(field));
  }

  private quote(name: string): string {
    return this.target.session.dialect.quote(name);
  }
}
