import type { Tuple } from '../protocol/tuple.js';
import type { TableProgress } from './progress.js';
import type { OpenTable } from './snapshot-reader.js';
import { compareCloseNumbers, readNumber, readTime, rowBytes, type SortKind, sortKind } from './sort-value.js';

const FIRST_FETCH_ROWS = 8;
const FETCH_GROWTH = 4;

/** One of the tables of a merge: the rows that have been fetched from its SQL cursor, and are waiting their turn. */
export class FetchedTable implements OpenTable {
  /** The first order column of the next row to be taken, as of the last `rankHead`. */
  rank = 0;
  /** How many rows of the cursor have been kept. */
  kept = 0;
  fetchRows = FIRST_FETCH_ROWS;
  bytes = 0;
  isFetchedOut = false;
  isQueued = false;

  private rows: Tuple[] = [];
  private head = 0;
  private maxFetchRows = Number.POSITIVE_INFINITY;
  private readonly cell: number;
  private readonly kind: SortKind | null;
  private readonly nullRank: number;

  constructor(
    readonly progress: TableProgress,
    readonly micros: number,
    /** The index breaks ties with other tables, and names the cursor. */
    readonly index: number,
    /** How much to fetch at once, and to have in hand. */
    private readonly targetBytes: number,
  ) {
    const { order, terms } = progress.scan;
    this.cell = progress.leadingCell;
    this.kind = order[0] ? sortKind(order[0].type) : null;
    this.nullRank = terms[0]?.nulls === 'first' ? Number.NEGATIVE_INFINITY : Number.POSITIVE_INFINITY;
  }

  get count(): number {
    return this.rows.length - this.head;
  }

  get isDrained(): boolean {
    return this.isFetchedOut && this.count === 0;
  }

  /** Whether the next row can be taken, which needs knowing whether it is the table's last. */
  get isSettled(): boolean {
    return this.isFetchedOut || this.count > 1;
  }

  get needsFetch(): boolean {
    return !this.isFetchedOut && (this.bytes < this.targetBytes || this.count < 2);
  }

  cellNames(): string[] {
    return this.progress.scan.columns.map((column) => column.name);
  }

  add(row: Tuple): void {
    this.rows.push(row);
    this.kept++;
    this.bytes += rowBytes(row);
  }

  take(): Tuple {
    const row = this.rows[this.head++] as Tuple;
    this.bytes -= rowBytes(row);
    if (this.count === 0) this.dropTakenRows();
    else this.rankHead();
    return row;
  }

  rankHead(): void {
    const row = this.rows[this.head] as Tuple;
    const start = row.start(this.cell);
    if (start < 0) this.rank = this.nullRank;
    else if (this.kind === 'time') this.rank = readTime(row.bytes, start, row.end(this.cell));
    else this.rank = readNumber(row.bytes, start, row.end(this.cell));
  }

  precedes(other: FetchedTable): boolean {
    if (this.rank !== other.rank) return this.rank < other.rank;
    const difference =
      this.kind === 'number'
        ? compareCloseNumbers(this.rows[this.head] as Tuple, this.cell, other.rows[other.head] as Tuple, other.cell)
        : 0;
    return difference === 0 ? this.index < other.index : difference < 0;
  }

  dropTakenRows(): void {
    this.rows = this.rows.slice(this.head);
    this.head = 0;
  }

  /** Sizes the next fetch by the rows of the last. */
  fetched(rows: number, bytes: number): void {
    const fitting = Math.floor((this.targetBytes * rows) / Math.max(1, bytes));
    this.fetchRows = Math.max(1, Math.min(fitting, FETCH_GROWTH * this.fetchRows, this.maxFetchRows));
  }

  limitFetches(rows: number): void {
    this.maxFetchRows = Math.min(this.maxFetchRows, rows);
  }
}
