import { ConnectError, DataError, type Logger, type Schema } from 'penstock/api';
import type { TableName } from '../db/dialect.js';
import { StatementError } from '../db/session.js';
import type { Options } from './config/options.js';
import type { Field } from './fields.js';
import { namingAdvice } from './table-names.js';
import { type Column, qualified, type Table, type Target } from './targets/target.js';
import type { Encoders } from './values/encoder.js';
import { type Kind, kindOf } from './values/kinds.js';

/** What `column.propagate.source.type` adds, for a field whose name had to be changed. */
const SOURCE_COLUMN = '__debezium.source.column.name';

/** Finds tables, and creates and widens them where the config allows. */
export class Tables {
  private readonly known = new Map<string, Table>();

  constructor(
    private readonly target: Target,
    private readonly encoders: Encoders,
    private readonly options: Options,
    private readonly log: Logger,
  ) {}

  columnFor(table: Table, field: Field): Column | undefined {
    const name = this.columnName(field);
    const exact = table.columns.find((column) => column.name === name);
    if (exact || (this.options.keepsCase && !this.target.ignoresColumnCase)) return exact;
    return table.columns.find((column) => column.name.toLowerCase() === name.toLowerCase());
  }

  /** A table with a column for each field. Null if rows are only to be removed from one that is yet to be created. */
  async fitting(given: TableName, fields: readonly Field[], writes: boolean): Promise<Table | null> {
    const { creates, keepsCase } = this.options;
    if ([given.schema, given.name, ...fields.map((field) => this.columnName(field))].join().includes('\0')) {
      throw new DataError('The name of a table or a column cannot hold the character U+0000.');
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

  private async create(name: TableName, fields: readonly Field[]): Promise<Table> {
    const { session } = this.target;
    const { keys, creates } = this.options;
    const sql = qualified(session, name);
    const advice = name.schema ? ` ${namingAdvice(this.options)}` : '';
    if (!creates) throw new ConnectError(`The table ${sql} does not exist. Create it, or set ${keys.create}.${advice}`);
    if (fields.some(({ schema }) => !schema)) {
      throw new ConnectError(
        `The table ${sql} does not exist, and records with no schema cannot define it. Create it.`,
      );
    }
    const keyFields = fields.filter(({ isKey }) => isKey);
    const textKeys = keyFields.filter((field) => /^(string|bytes)$/.test(this.kindOf(field).name)).length;
    const parts = fields.map((field) => this.definition(field, field.isKey ? textKeys : 0));
    const primary = keyFields.map((field) => session.dialect.quote(this.columnName(field)));
    if (primary.length > 0) parts.push(`PRIMARY KEY (${primary.join(', ')})`);
    return this.define(
      `CREATE TABLE ${sql} (${parts.join(', ')})`,
      name,
      () => true,
      `create the table ${sql}`,
      advice,
    );
  }

  private addColumn(table: Table, field: Field, fields: readonly Field[]): Promise<Table> {
    const { keys, evolves } = this.options;
    const { schema, name, isKey } = field;
    const missing = `The table ${table.sql} has no column for the field ${name}`;
    if (isKey) throw new DataError(`${missing}, which is a key. Add the column, or check ${keys.keyFields}.`);
    const remedy = `Add the column, or leave the field out with ${keys.filter}`;
    if (!schema) throw new DataError(`${missing}. ${remedy}.`);
    if (!evolves) throw new DataError(`${missing}. ${remedy}, or set ${keys.evolve}.`);
    // All are checked first, so that a record that is refused changes nothing.
    for (const other of fields) {
      if (other.schema?.optional !== false || other.schema.defaultValue !== undefined) continue;
      if (this.columnFor(table, other)) continue;
      throw new DataError(
        `The table ${table.sql} has no column for the field ${other.name}, which is required and has no default. ${remedy}.`,
      );
    }
    return this.define(
      `ALTER TABLE ${table.sql} ADD COLUMN ${this.definition(field, 0)}`,
      table,
      (altered) => this.columnFor(altered, field) !== undefined,
      `add the column ${name} to ${table.sql}`,
      '',
    );
  }

  /** Another task may be doing the same, so a failure counts only if the work is still not done. */
  private async define(
    sql: string,
    name: TableName,
    isDone: (table: Table) => boolean,
    work: string,
    advice: string,
  ): Promise<Table> {
    let reason = 'It is not there afterwards';
    try {
      await this.target.session.query(sql);
      this.log.info(`Ran ${sql}`);
    } catch (error) {
      if (!(error instanceof StatementError) || this.target.blame(error) === 'passing') throw error;
      reason = error.message;
    }
    const table = await this.target.describe(name);
    if (table && isDone(table)) return table;
    throw new ConnectError(`Cannot ${work}. ${reason}.${advice}`);
  }

  private definition(field: Field, textKeys: number): string {
    const schema = field.schema as Schema;
    const type = this.target.typeFor(this.kindOf(field), textKeys);
    const parts = [this.target.session.dialect.quote(this.columnName(field)), type.type];
    if (field.isKey || !schema.optional) parts.push('NOT NULL');
    if (!field.isKey && schema.defaultValue !== undefined) {
      parts.push(this.target.defaultClause(type, this.encoders.of(field.name, schema, type)(schema.defaultValue)));
    }
    return parts.join(' ');
  }

  private kindOf({ name, schema }: Field): Kind {
    if (this.encoders.isListedTimestamp(name, schema)) return { name: 'timestamp' };
    return kindOf(schema as Schema, this.options.vendor === 'debezium');
  }

  private columnName({ name, schema }: Field): string {
    const original = this.options.vendor === 'debezium' ? schema?.parameters?.get(SOURCE_COLUMN) : undefined;
    return this.target.storedName(original ?? name, this.options.keepsCase);
  }
}
