import { RetriableError } from 'penstock/api';
import type { Column } from '../db/dialect.js';
import type { Session, TextRow } from '../db/session.js';
import { isResumable, type Layout, type Order, type Term } from './layout.js';
import type { Options } from './options.js';
import { type Row, Shape } from './row.js';
import type { Throttle } from './throttle.js';

const FIRST_PAGE_ROWS = 10_000;
const MOST_PAGE_ROWS = 2_560_000;
/** A page whose first row takes longer than this was sorted or scanned for, which a longer page does less often. */
const SLOW_START_MS = 200;
const MOST_HELD_BYTES = 4 * 1024 * 1024;

/** Yielded when no statement is open, so that another table may have its turn. */
export const FREE = Symbol('free');
export type Turns<T> = AsyncGenerator<T | typeof FREE, void>;

/** The values of an order's terms in one row. */
export type Position = readonly (string | null)[];

export interface Piece {
  readonly rows: Row[];
  /** Where a scan resumes to read exactly the rows after these. Null if it cannot resume here. */
  readonly position: Position | null;
}

export interface Scan {
  readonly where: readonly string[];
  readonly order: Order;
  readonly after?: Position | null;
  /** Reads only the order's terms, as the first cells. */
  readonly positionsOnly?: boolean;
}

const rawEncoding = ({ kind }: Column): 'hex' | 'utf8' => (kind === 'rawBytes' ? 'hex' : 'utf8');

/** Kinds whose text has the same form. The server may pick any of them for an expression, by its plan. */
const formOf = ({ kind }: Column): string =>
  kind.replace(/^(u?int\d+|float\d+|decimal)$/, 'number').replace(/^(date|datetime|instant)$/, 'time');

/** Reads one table on one session, in pages that each are a short transaction. */
export class Scanner {
  private pageRows: number;

  constructor(
    readonly session: Session,
    readonly layout: Layout,
    private readonly options: Options,
    readonly throttle: Throttle,
  ) {
    this.pageRows = options.pageSize ?? Math.min(FIRST_PAGE_ROWS, Math.ceil(throttle.rowsPerSecond) || FIRST_PAGE_ROWS);
  }

  literal(term: Term, text: string): string {
    return this.session.dialect.literal(term.column, text);
  }

  sql(select: string, where: readonly string[]): string {
    const conditions = [...this.layout.filter, ...where];
    return `SELECT ${select} FROM ${this.layout.from}${conditions.length > 0 ? ` WHERE ${conditions.join(' AND ')}` : ''}`;
  }

  first(select: string, where: readonly string[]): Promise<TextRow> {
    return this.session.first(this.sql(select, where));
  }

  /** Rows after a position, NULLs last, written so that an index goes straight there even within a long tie. */
  beyond(all: readonly Term[], position: Position): string {
    const [term, ...terms] = all;
    const [value, ...values] = position;
    if (!term) return '1 = 0';
    const { sql } = term;
    if (value === null || value === undefined) return `(${sql} IS NULL AND ${this.beyond(terms, values)})`;
    if (this.session.dialect.seeksRows && !position.includes(null) && !all.some(({ nullable }) => nullable)) {
      return `((${listOf(all)}) > (${all.map((each, index) => this.literal(each, position[index] as string)).join(', ')}))`;
    }
    const literal = this.literal(term, value);
    const later =
      terms.length === 0
        ? `${sql} > ${literal}`
        : `${sql} >= ${literal} AND (${sql} > ${literal} OR (${sql} = ${literal} AND ${this.beyond(terms, values)}))`;
    return term.nullable ? `(${later} OR ${sql} IS NULL)` : `(${later})`;
  }

  /** Every row, in one statement that ends with the user's own SQL. A query keeps its ORDER BY by not being wrapped. */
  async *asWritten(): Turns<Piece> {
    const { layout, options } = this;
    const isWhole = layout.filter.length === 0 && options.settings['table.columns'].length === 0;
    const select = options.query && isWhole ? options.query : this.sql(listOf(layout.selected), []);
    for await (const rows of this.read(`${select}\n${options.settings['query.suffix']}`, layout.selected)) {
      yield { rows, position: null };
    }
  }

  async *scan(scan: Scan): Turns<Piece> {
    const { order, after, where } = scan;
    const [first, ...rest] = order.terms;
    if (!first?.nullable) return yield* this.pages(scan);
    // Apart from its NULLs, the first term can use an index on either server.
    const required = { ...order, terms: [{ ...first, nullable: false }, ...rest] };
    if (after?.[0] !== null)
      yield* this.pages({ ...scan, where: [...where, `${first.sql} IS NOT NULL`], order: required });
    const nulls = this.scan({
      where: [...where, `${first.sql} IS NULL`],
      order: { ...order, terms: rest },
      after: after?.[0] === null ? after.slice(1) : null,
    });
    for await (const piece of nulls) {
      yield piece === FREE || !piece.position ? piece : { rows: piece.rows, position: [null, ...piece.position] };
    }
  }

  private async *pages({ where, order, after, positionsOnly }: Scan): Turns<Piece> {
    const selected = positionsOnly ? order.terms : this.layout.selected;
    const terms = positionsOnly ? order.terms.map((term, cell) => ({ ...term, cell })) : order.terms;
    const sorted = terms.map(({ sql, nullable }) => (nullable ? this.session.dialect.nullsLast(sql) : sql));
    const orderBy = terms.length > 0 ? ` ORDER BY ${sorted.join(', ')}` : '';
    const read = (conditions: readonly string[], limit = ''): AsyncGenerator<Row[]> =>
      this.read(`${this.sql(listOf(selected), conditions)}${orderBy}${limit}`, selected);
    if (!isResumable(order)) {
      for await (const rows of read(where)) yield { rows, position: null };
      return;
    }
    for (let position = after ?? null; ; yield FREE) {
      // Of two row comparisons, Postgres seeks by the first.
      const remaining = position ? [this.beyond(terms, position), ...where] : where;
      const size = this.pageRows;
      if (order.unique) {
        let count = 0;
        for await (const rows of read(remaining, size > 0 ? ` LIMIT ${size}` : '')) {
          count += rows.length;
          position = positionOf(terms, rows.at(-1) as Row);
          yield { rows, position };
        }
        if (size === 0 || count < size) return;
      } else {
        // LIMIT would cut a tie, so the page is a range of values.
        const lastOfPage = `${this.sql(listOf(terms), remaining)}${orderBy} LIMIT 1 OFFSET ${size - 1}`;
        const began = performance.now();
        const end = size > 0 ? await this.session.first(lastOfPage) : [];
        this.adapt(began);
        const range = end.length > 0 ? [...remaining, this.upTo(terms, end)] : remaining;
        yield* inWholeTies(read(range), terms, selected.length);
        if (end.length === 0) return;
        position = end;
      }
    }
  }

  private async *read(sql: string, selected: readonly Term[]): AsyncGenerator<Row[]> {
    const shape = selected === this.layout.selected ? this.layout.value : new Shape(null, [], [], this.options);
    const began = performance.now();
    const statement = this.session.stream(sql, shape.makeRow, this.options.settings['batch.max.rows']);
    let rows = await statement.next();
    if (rows) this.adapt(began);
    if (statement.columns().map(formOf).join() !== selected.map(({ column }) => formOf(column)).join()) {
      throw new RetriableError('The columns changed during a read.');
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

  private adapt(began: number): void {
    if (this.options.pageSize === null && performance.now() - began > SLOW_START_MS) {
      this.pageRows = Math.min(4 * this.pageRows, MOST_PAGE_ROWS);
    }
  }

  private upTo(terms: readonly Term[], position: Position): string {
    const first = terms[0] as Term;
    const bound = `${first.sql} <= ${this.literal(first, position[0] as string)}`;
    return terms.length === 1 ? bound : `${bound} AND NOT ${this.beyond(terms, position)}`;
  }
}

const listOf = (terms: readonly Term[]): string => terms.map(({ sql }) => sql).join(', ');

function positionOf(terms: readonly Term[], row: Row): Position {
  return terms.map(({ cell, column }) => row.text(cell, rawEncoding(column)));
}

/** Ends each piece between two ties, so that its position is exact. Only a tie too big to hold is cut. */
async function* inWholeTies(batches: AsyncGenerator<Row[]>, terms: readonly Term[], width: number): Turns<Piece> {
  let held: Row[] = [];
  let heldBytes = 0;
  for await (const rows of batches) {
    const last = positionOf(terms, rows.at(-1) as Row);
    const ties = (row: Row): boolean => terms.every(({ cell }, index) => row.text(cell) === last[index]);
    const cut = rows.findLastIndex((row) => !ties(row)) + 1;
    if (cut > 0 || (held[0] && !ties(held[0]))) {
      const whole = held.concat(rows.slice(0, cut));
      held = [];
      heldBytes = 0;
      yield { rows: whole, position: positionOf(terms, whole.at(-1) as Row) };
    }
    for (const row of rows.slice(cut)) {
      held.push(row);
      heldBytes += row.size(width);
    }
    if (heldBytes > MOST_HELD_BYTES) {
      // One row stays, so that the piece that ends the tie has a row of it.
      yield { rows: held.splice(0, held.length - 1), position: null };
      heldBytes = 0;
    }
  }
  if (held.length > 0) yield { rows: held, position: positionOf(terms, held.at(-1) as Row) };
}
