import type { Logger, Schema } from 'penstock/api';
import { jdbcError } from '../common/error-codes.js';
import type { JdbcTableName } from '../db/dialect.js';
import { StatementError } from '../db/session.js';
import type { JdbcSinkOptions } from './config/options.js';
import { member, type RecordField, type RowEvent } from './events.js';
import { qualified, type SinkColumn, type SinkTable, type TargetDatabase } from './targets/target.js';
import type { CellEncoders } from './values/encoder.js';
import { type FieldType, fieldTypeOf } from './values/types.js';

/** The format with the event's `${source.…}` filled in. Null for a tombstone, whose delete event named the table. */
export function formatFor({ envelope, action }: RowEvent, { tableFormat, keys }: JdbcSinkOptions): string | null {
  if (!tableFormat.includes('${source.')) return tableFormat;
  if (envelope === null && action === 'delete') return null;
  return tableFormat.replace(/\$\{source\.(\w+)\}/g, (placeholder, name: string) => {
    const value = member(member(envelope, 'source'), name);
    if (value !== null) return String(value);
    throw jdbcError.JDBC_UNSUPPORTED_RECORD(
      `The record has nothing for ${placeholder} in ${keys.tableFormat}, which needs change events.`,
    );
  });
}

function fullName(format: string, topic: string, options: JdbcSinkOptions): string {
  if (options.tablesByTopic.size > 0) {
    const mapped = options.tablesByTopic.get(topic);
    if (mapped) return mapped;
    throw jdbcError.JDBC_INVALID_TABLE_NAME(
      `The topic ${topic} is not in topics.to.tables.mapping. Add ${topic}:TABLE to it.`,
    );
  }
  const name = format.replaceAll('${topic}', () =>
    options.vendor === 'debezium' ? topic.replaceAll('.', '_') : topic,
  );
  return options.normalizesNames ? name.replace(/\W/g, '_') : name;
}

function namingAdvice({ vendor, keys }: JdbcSinkOptions): string {
  const others = vendor === 'debezium' ? '' : ', table.name.normalize=true or topics.to.tables.mapping';
  return `A dot in a table's name ends its schema. To name another table, set ${keys.tableFormat}${others}.`;
}

export function tableNameOf(format: string, topic: string, options: JdbcSinkOptions): JdbcTableName {
  const full = fullName(format, topic, options);
  const parts = full.split('.');
  const [name = '', schema = '', catalog] = parts.toReversed();
  const { url } = options.endpoint;
  const database = url.driver === 'postgresql' ? url.database || options.endpoint.property('user') : undefined;
  if (parts.length <= 3 && !parts.includes('') && (catalog === undefined || catalog === database))
    return { schema, name };
  throw jdbcError.JDBC_INVALID_TABLE_NAME(
    `The topic ${topic} leads to "${full}", which is no table of this database. ${namingAdvice(options)}`,
  );
}

/** What `column.propagate.source.type` adds, for a field whose name had to be changed. */
const SOURCE_COLUMN = '__debezium.source.column.name';

/** Finds tables, and creates them and adds columns where the config allows. */
export class TableManager {
  private readonly known = new Map<string, SinkTable>();

  constructor(
    private readonly target: TargetDatabase,
    private readonly encoders: CellEncoders,
    private readonly options: JdbcSinkOptions,
    private readonly log: Logger,
  ) {}

  columnFor(table: SinkTable, field: RecordField): SinkColumn | undefined {
    const name = this.columnName(field);
    const exact = table.columns.find((column) => column.name === name);
    if (exact || (this.options.keepsCase && !this.target.ignoresColumnCase)) return exact;
    return table.columns.find((column) => column.name.toLowerCase() === name.toLowerCase());
  }

  /** A table with a column for each field. Null for a delete or a truncate on a table that is not yet created. */
  async ensureTable(given: JdbcTableName, fields: readonly RecordField[], writes: boolean): Promise<SinkTable | null> {
    const { creates, keepsCase } = this.options;
    if ([given.schema, given.name, ...fields.map((field) => this.columnName(field))].join().includes('\0')) {
      throw jdbcError.JDBC_UNSUPPORTED_RECORD('The name of a table or a column cannot hold the character U+0000.');
    }
    const stored = (name: string): string => this.target.storedName(name, keepsCase);
    const name = { schema: stored(given.schema), name: stored(given.name) };
    const id = qualified(this.target.session, name);
    let table = this.known.get(id) ?? (await this.target.describe(name));
    if (!table && creates && !writes) return null;
    table ??= await this.create(name, fields);
    this.known.set(id, table);
    for (const field of fields) if (!this.columnFor(table, field)) table = await this.addColumn(table, field, fields);
    this.known.set(id, table);
    return table;
  }

  private async create(name: JdbcTableName, fields: readonly RecordField[]): Promise<SinkTable> {
    const { session } = this.target;
    const { keys, creates } = this.options;
    const sql = qualified(session, name);
    const advice = name.schema ? ` ${namingAdvice(this.options)}` : '';
    if (!creates)
      throw jdbcError.JDBC_TABLE_NOT_WRITABLE(
        `The table ${sql} does not exist. Create it, or set ${keys.create}.${advice}`,
      );
    if (fields.some(({ schema }) => !schema)) {
      throw jdbcError.JDBC_TABLE_NOT_WRITABLE(
        `The table ${sql} does not exist, and records with no schema cannot define it. Create it.`,
      );
    }
    const keyFields = fields.filter(({ isKey }) => isKey);
    const textKeys = keyFields.filter((field) => /^(string|bytes)$/.test(this.fieldTypeOf(field).name)).length;
    const parts = fields.map((field) => this.definition(field, field.isKey ? textKeys : 0));
    const primary = keyFields.map((field) => session.dialect.quote(this.columnName(field)));
    if (primary.length > 0) parts.push(`PRIMARY KEY (${primary.join(', ')})`);
    const ddl = `CREATE TABLE ${sql} (${parts.join(', ')})`;
    return this.runDdl(ddl, name, () => true, `create the table ${sql}`, advice);
  }

  private addColumn(table: SinkTable, field: RecordField, fields: readonly RecordField[]): Promise<SinkTable> {
    const { keys, evolves } = this.options;
    const { schema, name, isKey } = field;
    const missing = `The table ${table.sql} has no column for the field ${name}`;
    if (isKey)
      throw jdbcError.JDBC_COLUMN_MISSING(`${missing}, which is a key. Add the column, or check ${keys.keyFields}.`);
    const remedy = `Add the column, or leave the field out with ${keys.filter}`;
    if (!schema) throw jdbcError.JDBC_COLUMN_MISSING(`${missing}. ${remedy}.`);
    if (!evolves) throw jdbcError.JDBC_COLUMN_MISSING(`${missing}. ${remedy}, or set ${keys.evolve}.`);
    // All are checked first, so that a record that is refused changes nothing.
    for (const other of fields) {
      if (other.schema?.optional !== false || other.schema.defaultValue !== undefined) continue;
      if (this.columnFor(table, other)) continue;
      throw jdbcError.JDBC_COLUMN_MISSING(
        `The table ${table.sql} has no column for the field ${other.name}, which is required and has no default. ${remedy}.`,
      );
    }
    const ddl = `ALTER TABLE ${table.sql} ADD COLUMN ${this.definition(field, 0)}`;
    const isDone = (altered: SinkTable): boolean => this.columnFor(altered, field) !== undefined;
    return this.runDdl(ddl, table, isDone, `add the column ${name} to ${table.sql}`);
  }

  /** Another task may be doing the same, so a failure counts only if the work is still not done. */
  private async runDdl(
    sql: string,
    name: JdbcTableName,
    isDone: (table: SinkTable) => boolean,
    work: string,
    advice = '',
  ): Promise<SinkTable> {
    let reason = 'It is not there afterwards';
    try {
      await this.target.session.query(sql);
      this.log.info(`Ran ${sql}`);
    } catch (error) {
      if (!(error instanceof StatementError) || this.target.failureScope(error) === 'retriable') throw error;
      reason = error.message;
    }
    const table = await this.target.describe(name);
    if (table && isDone(table)) return table;
    throw jdbcError.JDBC_TABLE_NOT_WRITABLE(`Cannot ${work}. ${reason}.${advice}`);
  }

  private definition(field: RecordField, textKeys: number): string {
    const schema = field.schema as Schema;
    const type = this.target.typeFor(this.fieldTypeOf(field), textKeys);
    const parts = [this.target.session.dialect.quote(this.columnName(field)), type.type];
    if (field.isKey || !schema.optional) parts.push('NOT NULL');
    if (!field.isKey && schema.defaultValue !== undefined) {
      parts.push(this.target.defaultClause(type, this.encoders.of(field.name, schema, type)(schema.defaultValue)));
    }
    return parts.join(' ');
  }

  private fieldTypeOf({ name, schema }: RecordField): FieldType {
    if (this.encoders.isListedTimestamp(name, schema)) return { name: 'timestamp' };
    return fieldTypeOf(schema as Schema, this.options.vendor === 'debezium');
  }

  private columnName({ name, schema }: RecordField): string {
    const original = this.options.vendor === 'debezium' ? schema?.parameters?.get(SOURCE_COLUMN) : undefined;
    return this.target.storedName(original ?? name, this.options.keepsCase);
  }
}
