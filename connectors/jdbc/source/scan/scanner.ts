import { sleep } from 'penstock/api';
import { jdbcError } from '../../common/error-codes.js';
import type { JdbcColumn } from '../../db/dialect.js';
import type { JdbcSession, JdbcTextRow } from '../../db/session.js';
import type { PollingOptions } from '../config/options.js';
import { isResumable, type ScanOrder, type SelectLayout, type SelectTerm } from './layout.js';
import type { PassWatch } from './pass-watch.js';
import { type JdbcRow, RowFormat } from './row.js';

const FIRST_PAGE_ROWS = 10_000;
const MAX_PAGE_ROWS = 2_560_000;
/**
 * If a page's first row takes longer than this, the server had to sort or scan. Larger pages make it do so less often.
 */
const SLOW_START_MS = 200;
const MAX_HELD_BYTES = 4 * 1024 * 1024;

/** Yielded when no statement is open, so that another table may have its turn. */
export const SESSION_IDLE = Symbol('session idle');
export type ReadSteps<T> = AsyncGenerator<T | typeof SESSION_IDLE, void>;

/** The values of an order's terms in one row. */
export type KeysetPosition = readonly (string | null)[];

export interface ScanChunk {
  readonly rows: JdbcRow[];
  /** Where a scan resumes to read exactly the rows after these. Null if the scan cannot resume here. */
  readonly position: KeysetPosition | null;
}

export interface ScanRequest {
  readonly where: readonly string[];
  readonly order: ScanOrder;
  readonly after?: KeysetPosition | null;
  /** Reads only these terms, which include the order's. Their cells follow this list. */
  readonly select?: readonly SelectTerm[];
}

const rawEncoding = ({ kind }: JdbcColumn): 'hex' | 'utf8' => (kind === 'rawBytes' ? 'hex' : 'utf8');

/**
 * Merges the kinds whose text has the same form, since an expression may get any of them, depending on the server's
 * plan.
 */
export const formOf = ({ kind }: JdbcColumn): string =>
  kind.replace(/^(u?int\d+|float\d+|decimal)$/, 'number').replace(/^(date|datetime|instant)$/, 'time');

/** Reads one table on one session, in pages that each are a short transaction. */
export class TableScanner {
  private pageRows: number;

  constructor(
    readonly session: JdbcSession,
    readonly layout: SelectLayout,
    private readonly options: PollingOptions,
    readonly throttle: RowThrottle,
    private readonly watch: PassWatch,
  ) {
    this.pageRows = options.pageSize ?? Math.min(FIRST_PAGE_ROWS, Math.ceil(throttle.rowsPerSecond) || FIRST_PAGE_ROWS);
  }

  clock(): Promise<number> {
    return this.session.dialect.clock(this.session);
  }

  literal(term: SelectTerm, text: string): string {
    return this.session.dialect.literal(term.column, text);
  }

  sql(select: string, where: readonly string[]): string {
    const conditions = [...this.layout.filter, ...where];
    return `SELECT ${select} FROM ${this.layout.from}${conditions.length > 0 ? ` WHERE ${conditions.join(' AND ')}` : ''}`;
  }

  first(select: string, where: readonly string[]): Promise<JdbcTextRow> {
    return this.session.first(this.sql(select, where));
  }

  /**
   * The condition for rows after a position, with NULLs last. It is written so that an index can seek to the position,
   * even among many equal values.
   */
  keysetCondition(all: readonly SelectTerm[], position: KeysetPosition): string {
    const [term, ...terms] = all;
    const [value, ...values] = position;
    if (!term) return '(1 = 0)';
    const { sql } = term;
    if (value === null || value === undefined) return `(${sql} IS NULL AND ${this.keysetCondition(terms, values)})`;
    if (this.session.dialect.seeksRows && !position.includes(null) && !all.some(({ nullable }) => nullable)) {
      return `((${listOf(all)}) > (${all.map((each, index) => this.literal(each, position[index] as string)).join(', ')}))`;
    }
    const literal = this.literal(term, value);
    const later =
      terms.length === 0
        ? `${sql} > ${literal}`
        : `${sql} >= ${literal} AND (${sql} > ${literal} OR (${sql} = ${literal} AND ${this.keysetCondition(terms, values)}))`;
    return term.nullable ? `(${later} OR ${sql} IS NULL)` : `(${later})`;
  }

  /** The conditions for rows after one position and up to another. Either may leave out the last terms. */
  between(terms: readonly SelectTerm[], after: KeysetPosition | null, upTo: KeysetPosition | null): string[] {
    const [first, second] = terms;
    const tiesAllAlong =
      after && upTo && after.length > 1 && upTo.length > 1 && after[0] === upTo[0] && after[0] !== null;
    // An index scan stops by its first column alone, unless that is given as equal.
    if (first && tiesAllAlong && second?.nullable === false) {
      const rest = this.between(terms.slice(1), after.slice(1), upTo.slice(1));
      return [`${first.sql} = ${this.literal(first, after[0] as string)}`, ...rest];
    }
    return [
      ...(after ? [this.keysetCondition(terms.slice(0, after.length), after)] : []),
      ...(upTo ? [this.upTo(terms.slice(0, upTo.length), upTo)] : []),
    ];
  }

  /** The position of the `nth` row from either end. Null if there are fewer rows. */
  async positionAt(
    order: ScanOrder,
    where: readonly string[],
    nth: number,
    direction: 'ASC' | 'DESC',
  ): Promise<KeysetPosition | null> {
    const terms = order.terms.map((term, cell) => ({ ...term, cell }));
    const sorted = terms.map((term) => (direction === 'ASC' ? this.ascending(term) : `${term.sql} DESC`));
    const sql = `${this.sql(listOf(terms), where)} ORDER BY ${sorted.join(', ')} LIMIT 1 OFFSET ${nth - 1}`;
    let position: KeysetPosition | null = null;
    for await (const [row] of this.read(sql, terms)) position = positionOf(terms, row as JdbcRow);
    return position;
  }

  /** Reads every row in one statement, which ends with `query.suffix`. */
  readUnpaged(): ReadSteps<ScanChunk> {
    return this.watched(this.unpaged(), true);
  }

  scan(scan: ScanRequest): ReadSteps<ScanChunk> {
    return this.watched(this.withNullsLast(scan), scan.select === undefined);
  }

  private async *watched(chunks: ReadSteps<ScanChunk>, isSent: boolean): ReadSteps<ScanChunk> {
    for await (const chunk of chunks) {
      if (chunk !== SESSION_IDLE) this.watch.noteChunk(chunk.position !== null, isSent);
      yield chunk;
    }
    this.watch.noteEndOfScan();
  }

  /** A user's query is wrapped only if it must be, since that may lose its ORDER BY. */
  private async *unpaged(): ReadSteps<ScanChunk> {
    const { layout, options, session } = this;
    const suffix = options.settings['query.suffix'];
    const selectsAll = layout.filter.length === 0 && options.settings['table.columns'].length === 0;
    let sql = `${options.query && selectsAll ? options.query : this.sql(layout.selectList, [])}\n${suffix}`;
    const isPlain = ({ sql: term, column }: SelectTerm): boolean => term === session.dialect.quote(column.name);
    if (options.query && selectsAll && !layout.selected.every(isPlain)) {
      // MariaDB sorts a subselect only if it has a LIMIT.
      const limit = /\bLIMIT\s+\d+(\s*(,|OFFSET)\s*\d+)?\s*$/i.test(sql) ? '' : `LIMIT ${2n ** 63n - 1n}`;
      sql = `SELECT ${layout.selectList} FROM (${sql}\n${limit}) AS polled`;
    }
    for await (const rows of this.readWhole(sql, layout.selected)) yield { rows, position: null };
  }

  private async *withNullsLast(scan: ScanRequest): ReadSteps<ScanChunk> {
    const { order, after, where } = scan;
    const [first, ...rest] = order.terms;
    if (!first?.nullable) return yield* this.pages(scan);
    // Apart from its NULLs, the first term can use an index on either server.
    const required = { ...order, terms: [{ ...first, nullable: false }, ...rest] };
    if (after?.[0] !== null)
      yield* this.pages({ ...scan, where: [...where, `${first.sql} IS NOT NULL`], order: required });
    const nulls = this.withNullsLast({
      ...scan,
      where: [...where, `${first.sql} IS NULL`],
      order: { ...order, terms: rest },
      after: after?.[0] === null ? after.slice(1) : null,
    });
    for await (const chunk of nulls) {
      if (chunk === SESSION_IDLE || !chunk.position) yield chunk;
      else yield { rows: chunk.rows, position: [null, ...chunk.position] };
    }
  }

  private ascending({ sql, nullable }: SelectTerm): string {
    return nullable ? this.session.dialect.nullsLast(sql) : sql;
  }

  private async *pages({ where, order, after, select }: ScanRequest): ReadSteps<ScanChunk> {
    const selected = select ?? this.layout.selected;
    const terms = order.terms.map((term) => ({ ...term, cell: selected.findIndex(({ sql }) => sql === term.sql) }));
    const list = select ? listOf(select) : this.layout.selectList;
    const sorted = terms.map((term) => this.ascending(term));
    const orderBy = terms.length > 0 ? ` ORDER BY ${sorted.join(', ')}` : '';
    const read = (conditions: readonly string[], limit = ''): AsyncGenerator<JdbcRow[]> =>
      this.read(`${this.sql(list, conditions)}${orderBy}${limit}`, selected);
    if (!isResumable(order)) {
      for await (const rows of this.readWhole(`${this.sql(list, where)}${orderBy}`, selected))
        yield { rows, position: null };
      return;
    }
    for (let position = after ?? null; ; yield SESSION_IDLE) {
      // Of two row comparisons, Postgres seeks by the first.
      const remaining = position ? [this.keysetCondition(terms, position), ...where] : where;
      const size = this.pageRows;
      if (order.unique) {
        let count = 0;
        for await (const rows of read(remaining, size > 0 ? ` LIMIT ${size}` : '')) {
          count += rows.length;
          position = positionOf(terms, rows.at(-1) as JdbcRow);
          yield { rows, position };
        }
        if (size === 0 || count < size) return;
      } else {
        // LIMIT could split rows with equal values, so the page is a range of values.
        const end = size > 0 ? await this.positionAt(order, remaining, size, 'ASC') : null;
        const range = end ? [...remaining, this.upTo(terms, end)] : remaining;
        yield* splitBetweenTies(read(range), terms, selected.length);
        if (!end) return;
        position = end;
      }
    }
  }

  /**
   * For a statement that cannot be resumed. Postgres counts the time that rows wait for a slow reader against
   * `statement_timeout`, so such a reader takes them from a cursor, where each FETCH is a statement of its own.
   */
  private async *readWhole(sql: string, selected: readonly SelectTerm[]): AsyncGenerator<JdbcRow[]> {
    const isSlow = this.throttle.rowsPerSecond > 0 || this.watch.wasInterrupted;
    if (!this.options.isPostgres || !isSlow) return yield* this.read(sql, selected);
    const size = Math.min(this.options.settings['batch.max.rows'], this.pageRows || FIRST_PAGE_ROWS);
    await this.session.query(`BEGIN; DECLARE polled NO SCROLL CURSOR FOR ${sql}`);
    try {
      for (let count = size; count === size; ) {
        count = 0;
        for await (const rows of this.read(`FETCH ${size} FROM polled`, selected)) {
          count += rows.length;
          yield rows;
        }
      }
    } finally {
      if (this.session.isReady) await this.session.query('ROLLBACK');
    }
  }

  private async *read(sql: string, selected: readonly SelectTerm[]): AsyncGenerator<JdbcRow[]> {
    const format = selected === this.layout.selected ? this.layout.value : new RowFormat(null, [], [], this.options);
    const began = performance.now();
    const statement = this.session.stream(sql, format.makeRow, this.options.settings['batch.max.rows']);
    let rows = await statement.next();
    if (rows) this.growPagesIfSlow(began);
    if (!this.areAsDescribed(statement.columns(), selected)) {
      throw jdbcError.JDBC_COLUMNS_CHANGED('The columns changed during a read.');
    }
    for (; rows; rows = await statement.next()) {
      await this.throttle.spend(rows.length);
      let isWanted = false;
      try {
        yield rows;
        isWanted = true;
      } finally {
        // The reader has left early, and the session has to be free for the next statement.
        while (!isWanted && (await statement.next()));
      }
    }
  }

  /** A table's own column must also keep its name, width and scale, or its values would be cut to the old ones. */
  private areAsDescribed(columns: readonly JdbcColumn[], selected: readonly SelectTerm[]): boolean {
    const matches = ({ sql, column }: SelectTerm, index: number): boolean => {
      const actual = columns[index] as JdbcColumn;
      const isOwn = this.layout.isStored && sql === this.session.dialect.quote(column.name) && column.kind !== 'money';
      if (!isOwn) return formOf(actual) === formOf(column);
      return actual.name === column.name && actual.kind === column.kind && actual.scale === column.scale;
    };
    return columns.length === selected.length && selected.every(matches);
  }

  private growPagesIfSlow(began: number): void {
    if (this.options.pageSize === null && performance.now() - began > SLOW_START_MS) {
      this.pageRows = Math.min(4 * this.pageRows, MAX_PAGE_ROWS);
    }
  }

  private upTo(terms: readonly SelectTerm[], position: KeysetPosition): string {
    const first = terms[0] as SelectTerm;
    if (position[0] === null) return `NOT ${this.keysetCondition(terms, position)}`;
    const bound = `${first.sql} <= ${this.literal(first, position[0] as string)}`;
    return terms.length === 1 ? bound : `${bound} AND NOT ${this.keysetCondition(terms, position)}`;
  }
}

const listOf = (terms: readonly SelectTerm[]): string => terms.map(({ sql }) => sql).join(', ');

export function positionOf(terms: readonly SelectTerm[], row: JdbcRow): KeysetPosition {
  return terms.map(({ cell, column }) => row.text(cell, rawEncoding(column)));
}

/**
 * Ends each chunk where the order's values change, so that its position is exact. Rows with equal values are split only
 * if they are too many to hold in memory.
 */
async function* splitBetweenTies(
  batches: AsyncGenerator<JdbcRow[]>,
  terms: readonly SelectTerm[],
  width: number,
): ReadSteps<ScanChunk> {
  let held: JdbcRow[] = [];
  let heldBytes = 0;
  for await (const rows of batches) {
    const last = positionOf(terms, rows.at(-1) as JdbcRow);
    const ties = (row: JdbcRow): boolean => terms.every(({ cell }, index) => row.text(cell) === last[index]);
    const cut = rows.findLastIndex((row) => !ties(row)) + 1;
    if (cut > 0 || (held[0] && !ties(held[0]))) {
      const whole = held.concat(rows.slice(0, cut));
      held = [];
      heldBytes = 0;
      yield { rows: whole, position: positionOf(terms, whole.at(-1) as JdbcRow) };
    }
    for (const row of rows.slice(cut)) {
      held.push(row);
      heldBytes += row.size(width);
    }
    if (heldBytes > MAX_HELD_BYTES) {
      // One row is kept back, so that the last chunk of these equal rows is not empty and has a position.
      yield { rows: held.splice(0, held.length - 1), position: null };
      heldBytes = 0;
    }
  }
  if (held.length > 0) yield { rows: held, position: positionOf(terms, held.at(-1) as JdbcRow) };
}

/** Holds a task's reads to a number of rows a second. */
export class RowThrottle {
  private resumeAt = 0;
  private sleptMs = 0;

  /** A rate of 0 is no limit. */
  constructor(
    readonly rowsPerSecond: number,
    private readonly signal: AbortSignal,
  ) {}

  /** A clock that stands still while reads are held back. */
  get activeMs(): number {
    return performance.now() - this.sleptMs;
  }

  async spend(rows: number): Promise<void> {
    if (this.rowsPerSecond === 0) return;
    const now = performance.now();
    // Up to 100 ms of unused time is carried over, to make up for timers that fire late.
    this.resumeAt = Math.max(this.resumeAt, now - 100) + (1000 * rows) / this.rowsPerSecond;
    if (this.resumeAt <= now) return;
    await sleep(this.resumeAt - now, this.signal);
    this.sleptMs += performance.now() - now;
  }
}
