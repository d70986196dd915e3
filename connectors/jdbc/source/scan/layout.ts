import { ORDER_COLUMNS } from '#src/support/order-columns.js';
import { isInteger, isTemporal, type JdbcColumn, type JdbcDialect, type JdbcListedTable } from '../../db/dialect.js';
import { configError } from '../../db/endpoint.js';
import { type JdbcSession, StatementError } from '../../db/session.js';
import type { PollingOptions } from '../config/options.js';
import {
  assignColumnRoles,
  type ColumnRoles,
  isTrackableText,
  type JdbcTableDescription,
  tableLabel,
} from './column-roles.js';
import { RowFormat } from './row.js';

/** An expression in the select list. */
export interface SelectTerm {
  readonly sql: string;
  readonly cell: number;
  readonly column: JdbcColumn;
  readonly nullable: boolean;
}

export interface ScanOrder {
  readonly terms: readonly SelectTerm[];
  /** Whether no two rows tie. */
  readonly unique: boolean;
  /** Set if the look-back finds the rows that a page's end passes over, so that any type can be paged. */
  readonly isLookedBack?: boolean;
}

/** Whether a read in this order can go on from the values of a row. Ties are told apart by their text. */
export function isResumable({ terms, unique, isLookedBack = false }: ScanOrder): boolean {
  const fits = ({ column }: SelectTerm): boolean =>
    unique ? column.pageable : isInteger(column) || isTemporal(column);
  return terms.length > 0 && (isLookedBack || terms.every(fits));
}

export function integerTerm(sql: string): SelectTerm {
  const traits = { precision: 0, scale: 0, nullable: false, autoIncrement: false, pageable: true };
  return { sql, cell: -1, column: { name: sql, kind: 'int64', type: 'bigint', ...traits }, nullable: false };
}

export function sourceOf(dialect: JdbcDialect, table: JdbcListedTable | null, { query }: PollingOptions): string {
  // The line break ends a comment in the query.
  return table ? `${dialect.quote(table.schema)}.${dialect.quote(table.name)}` : `(${query}\n) AS polled`;
}

export async function describe(
  session: JdbcSession,
  table: JdbcListedTable | null,
  options: PollingOptions,
): Promise<JdbcTableDescription> {
  const { dialect } = session;
  const all = `SELECT * FROM ${sourceOf(dialect, table, options)}`;
  const columns = await dialect.describe(session, `${all} LIMIT 0`);
  const unsortable: string[] = [];
  for (const { name, type } of columns.filter((column) => options.settings[ORDER_COLUMNS].includes(column.name))) {
    if (type === 'geometry' && !options.isPostgres) unsortable.push(name);
    await session.query(`${all} ORDER BY ${dialect.quote(name)} LIMIT 0`).catch((error: unknown) => {
      if (!(error instanceof StatementError)) throw error;
      unsortable.push(name);
    });
  }
  return { table, columns, unsortable, indexes: table ? await dialect.indexes(session, table) : [] };
}

/** The statement that reads a table or the query, and what each cell of its rows is for. */
export class SelectLayout {
  readonly from: string;
  readonly selected: SelectTerm[] = [];
  /** The SQL of `selected`. If every column is sent it has a `*`, so that a statement shows one that was just added. */
  readonly selectList: string;
  /** The user's own condition, if any. */
  readonly filter: readonly string[];
  readonly value: RowFormat;
  readonly recordKey: RowFormat | null;
  readonly key: readonly SelectTerm[];
  readonly id: SelectTerm | null;
  readonly time: SelectTerm | null;
  /** The row's `xmin`, and the first transaction id that its statement could not see. */
  readonly transaction: { readonly xmin: SelectTerm; readonly horizon: SelectTerm } | null;
  readonly digest: SelectTerm | null;
  /** The cells that make a version of a row, and those that say which row it is. */
  readonly versionCells: readonly number[];
  readonly keyCells: readonly number[];
  /** The order of polls, and that of a first or bulk pass. */
  readonly pollOrder: ScanOrder;
  readonly passOrder: ScanOrder;
  /** The order of polls, for the rows whose tracked column is not NULL. */
  readonly trackedOrder: ScanOrder;
  readonly tracksText: boolean;
  /** Whether the rows are stored, rather than worked out by a view or a query. */
  readonly isStored: boolean;
  /** The sent values, except the times of a view or a query, which may be the time of reading. */
  readonly stableTerms: readonly SelectTerm[];
  readonly roles: ColumnRoles;

  constructor(
    readonly description: JdbcTableDescription,
    private readonly dialect: JdbcDialect,
    private readonly options: PollingOptions,
  ) {
    const { settings } = options;
    const { table } = description;
    const roles = assignColumnRoles(description, options);
    this.roles = roles;
    this.from = sourceOf(dialect, table, options);
    this.filter = settings['table.where'] ? [`(${settings['table.where']}\n)`] : [];
    const format = (columns: readonly JdbcColumn[], name = table?.name ?? null): RowFormat => {
      const cells = columns.map((column) => this.termOf(column).cell);
      return new RowFormat(name, columns, cells, options);
    };
    const starred = settings['table.columns'].length === 0 ? description.columns : [];
    for (const column of starred) this.termOf(column, dialect.quote(column.name));
    this.value = format(roles.sent);
    this.key = roles.key.map((column) => this.termOf(column));
    this.keyCells = this.key.map(({ cell }) => cell);
    this.recordKey = settings['key.enabled'] ? format(roles.key, table && `${table.name}.Key`) : null;
    this.id = roles.id && this.termOf(roles.id);
    this.time = this.timeTerm(roles.timestamps);
    this.transaction =
      settings.mode === 'xmin'
        ? {
            xmin: this.integerTerm('xmin::text::bigint'),
            horizon: this.integerTerm('(SELECT txid_snapshot_xmax(txid_current_snapshot()))'),
          }
        : null;
    const sent = roles.sent.map((column) => this.termOf(column));
    const tracked = [this.id, this.time, this.transaction?.xmin].flatMap((term) => term ?? []);
    this.versionCells = [...this.key, ...tracked, ...sent].map(({ cell }) => cell);
    const digested = [...new Set([...this.key, ...sent])].map(({ sql }) => sql);
    this.digest = options.reconciles ? this.integerTerm(dialect.digest(digested)) : null;
    const listed = this.selected.slice(starred.length).map(({ sql }) => sql);
    this.selectList = (starred.length > 0 ? ['*', ...listed] : listed).join(', ');

    const cursor = [this.time, this.id].flatMap((term) => term ?? []);
    this.tracksText = cursor.some(({ column }) => isTrackableText(column));
    if (this.tracksText) this.pollOrder = { ...this.withTieBreak(cursor), isLookedBack: true };
    else this.pollOrder = settings.mode === 'incrementing' ? this.orderOf(cursor) : this.withTieBreak(cursor);
    const terms = this.pollOrder.terms.map((term, index) => (index === 0 ? { ...term, nullable: false } : term));
    this.trackedOrder = { ...this.pollOrder, terms };
    this.isStored = table !== null && table.type !== 'VIEW';
    this.stableTerms = sent.filter(
      ({ column }) => this.isStored || !/^(date|instant|time|zonedTime)/.test(column.kind),
    );
    if (roles.range) this.passOrder = { terms: [this.termOf(roles.range)], unique: false };
    else if (roles.order.length > 0)
      this.passOrder = this.withTieBreak(roles.order.map((column) => this.termOf(column)));
    else this.passOrder = this.withTieBreak(this.key.length > 0 || !this.id ? [] : [this.id]);
    const canResume = (this.pollOrder.unique || this.id) && (roles.order.length === 0 || isResumable(this.passOrder));
    if (options.needsExactResume && !canResume) {
      throw configError(
        'exactly.once.support',
        `exactly.once.support=required needs an order in which a read of ${tableLabel(table)} can ` +
          'resume. Give it a primary key or set key.columns, and do not sort by a float, an enum or a long text.',
      );
    }
  }

  private select(sql: string, column: JdbcColumn, nullable: boolean): SelectTerm {
    const known = this.selected.find((term) => term.sql === sql);
    if (known) return known;
    const term = { sql, cell: this.selected.length, column, nullable };
    this.selected.push(term);
    return term;
  }

  private termOf(column: JdbcColumn, sql = this.dialect.exactly(column)): SelectTerm {
    // Postgres calls a column required even on the outer side of a join.
    const nullable = column.nullable || (this.options.isPostgres && this.description.table === null);
    return this.select(sql, column, nullable);
  }

  private integerTerm(sql: string): SelectTerm {
    return this.select(sql, integerTerm(sql).column, false);
  }

  private timeTerm(columns: readonly JdbcColumn[]): SelectTerm | null {
    const terms = columns.map((column) => this.termOf(column));
    const [first] = terms;
    if (!first || terms.length === 1) return first ?? null;
    const coalesced = `COALESCE(${terms.map(({ sql }) => sql).join(', ')})`;
    // MySQL's GREATEST is NULL if any argument is.
    const greatest = `GREATEST(${terms.map(({ sql }) => `COALESCE(${sql}, ${coalesced})`).join(', ')})`;
    return this.select(
      this.options.settings['timestamp.columns.combine'] === 'coalesce' ? coalesced : greatest,
      first.column,
      terms.every(({ nullable }) => nullable),
    );
  }

  private orderOf(terms: readonly SelectTerm[]): ScanOrder {
    const names = terms.filter(({ sql, column }) => sql === this.dialect.quote(column.name)).map((t) => t.column);
    const covers = (name: string): boolean => names.some((column) => column.name === name && !column.nullable);
    const unique =
      (this.key.length > 0 && this.key.every((term) => terms.includes(term))) ||
      this.description.indexes.some((index) => index.unique && index.columns.every(covers));
    return { terms, unique };
  }

  private withTieBreak(terms: readonly SelectTerm[]): ScanOrder {
    const order = this.orderOf(terms);
    if (order.unique || !this.key.every(({ column }) => column.pageable)) return order;
    return this.orderOf([...new Set([...terms, ...this.key])]);
  }
}
