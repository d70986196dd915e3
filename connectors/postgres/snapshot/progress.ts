import type { SnapshotTableProgress } from 'penstock/api';
import type { Tuple } from '../protocol/tuple.js';
import type { SqlQuery } from '../server/query-rows.js';
import type { TableScan } from './scan.js';
import { type PgTextRow, type Rewind, scanQuery } from './scan-query.js';
import { cellText } from './sort-value.js';

/** How far an attempt got with one table. */
export interface StoredTable {
  readonly shape: string;
  /** Whether the table could still come out as if nothing had interrupted it. */
  readonly isExact: boolean;
  readonly rows: number;
  readonly isFinished: boolean;
  readonly position: { readonly method: string; readonly after: PgTextRow } | null;
}

/** The stored progress of each table, by its OID. */
export type StoredProgress = ReadonlyMap<number, StoredTable>;

type Entry = [oid: number, shape: string, exact: 0 | 1, rows: number, reached?: 'done' | [string, ...PgTextRow]];

/** An offset must stay far below the size of a Kafka message. */
const MAX_POSITION_LENGTH = 4096;
const MAX_PROGRESS_LENGTH = 256 * 1024;
const MAX_SHOWN_LENGTH = 200;
const TABLES_IN_PIECE = 64;

function isEntry(entry: unknown): entry is Entry {
  if (!Array.isArray(entry)) return false;
  const [oid, shape, , rows, reached] = entry;
  const isPosition = Array.isArray(reached) && reached.every((value) => value === null || typeof value === 'string');
  const isReachedValid = reached === undefined || reached === 'done' || isPosition;
  return Number.isInteger(oid) && typeof shape === 'string' && Number.isSafeInteger(rows) && isReachedValid;
}

/** Null for a text that `ProgressText` did not write. */
export function parseProgress(text: string): StoredProgress | null {
  let entries: unknown;
  try {
    entries = JSON.parse(text);
  } catch {
    return null;
  }
  if (!Array.isArray(entries) || !entries.every(isEntry)) return null;
  return new Map(
    entries.map(([oid, shape, exact, rows, reached]) => {
      const position = Array.isArray(reached) ? { method: reached[0], after: reached.slice(1) } : null;
      return [oid, { shape, isExact: exact === 1, rows, isFinished: reached === 'done', position }];
    }),
  );
}

/**
 * The progress of all tables, as each batch's offset holds it. Only the pieces that have changed are written again, and
 * V8 shares the parts of concatenated strings, so the offsets that await an acknowledgement share one copy of the rest.
 */
export class ProgressText {
  private readonly pieces: { readonly tables: readonly TableProgress[]; text: string }[] = [];

  constructor(tables: readonly TableProgress[]) {
    for (let first = 0; first < tables.length; first += TABLES_IN_PIECE) {
      this.pieces.push({ tables: tables.slice(first, first + TABLES_IN_PIECE), text: '' });
    }
  }

  /** Returns an empty text if there are too many tables to list. An interrupted snapshot then starts again. */
  current(): string {
    let list = '';
    for (const piece of this.pieces) {
      if (piece.tables.some((table) => table.hasChanged)) {
        piece.text = piece.tables.map((table) => table.entry()).join();
      }
      list += list === '' ? piece.text : `,${piece.text}`;
    }
    const text = `[${list}]`;
    return text.length > MAX_PROGRESS_LENGTH ? '' : text;
  }
}

/** Where one table's scan starts, and how much of it has been sent. */
export class TableProgress {
  rows = 0;
  isFinished = false;
  estimatedRows: number | null = null;
  /** Why the table would not come out the same after an interruption. */
  inexactReason: string | null;
  /** What became of the table at the start of this attempt, if there was an earlier one. */
  resumed: 'exact' | 'convergent' | 'restarted' | 'skipped' | null = null;
  /** The sort values of the last row that an earlier attempt sent. */
  startsAfter: PgTextRow | null = null;
  rewind: Rewind | null = null;

  /** The sort values of the last row that this attempt sent, as of the last `entry`. */
  private position: PgTextRow | null = null;
  private readonly termCells: readonly number[];
  private lastRow: Tuple | null = null;
  private cachedEntry: string | null = null;

  constructor(readonly scan: TableScan) {
    this.inexactReason = scan.restartReason ?? scan.inexactReason;
    this.termCells = scan.terms.map((term) => scan.columns.findIndex((column) => column.name === term.name));
  }

  /** The cell of the first order column. */
  get leadingCell(): number {
    return this.termCells[0] ?? -1;
  }

  /** Whether anything has changed since the last `entry`. */
  get hasChanged(): boolean {
    return this.cachedEntry === null || this.lastRow !== null;
  }

  /** The table's query, which stays the same throughout an attempt. */
  query(): SqlQuery {
    return scanQuery(this.scan, this.startsAfter, this.rewind);
  }

  sent(row: Tuple): void {
    this.rows++;
    this.lastRow = row;
  }

  finish(): void {
    this.isFinished = true;
    this.rewind = null;
    // A row keeps alive the whole buffer that it was read into.
    this.notePosition();
    this.cachedEntry = null;
  }

  entry(): string {
    const { scan } = this;
    if (this.cachedEntry !== null && !this.lastRow) return this.cachedEntry;
    const isExact = this.notePosition() && this.inexactReason === null;
    const entry: Entry = [scan.table.oid, scan.shape, isExact ? 1 : 0, this.rows];
    const after = this.position ?? this.startsAfter;
    if (this.isFinished) entry.push('done');
    else if (after && scan.restartReason === null) entry.push([scan.method, ...after]);
    this.cachedEntry = JSON.stringify(entry);
    return this.cachedEntry;
  }

  report(): SnapshotTableProgress {
    const { scan, lastRow, inexactReason } = this;
    const sortValue =
      lastRow && scan.order.length > 0 ? cellText(lastRow, this.leadingCell) : (this.position ?? this.startsAfter)?.[0];
    const ifInterrupted = scan.restartReason === null ? (inexactReason === null ? 'exact' : 'convergent') : 'restart';
    return {
      table: scan.name,
      state: this.isFinished ? 'finished' : this.rows > 0 ? 'reading' : 'waiting',
      orderColumns: scan.order.map((column) => column.name),
      rowsDone: this.rows,
      estimatedRows: this.isFinished ? this.rows : this.estimatedRows && Math.max(this.rows, this.estimatedRows),
      sortValue: scan.order.length > 0 ? (sortValue?.slice(0, MAX_SHOWN_LENGTH) ?? null) : null,
      ...(this.resumed && { resumed: this.resumed }),
      ...(!this.isFinished && { ifInterrupted }),
      ...(inexactReason !== null && this.resumed !== 'skipped' && { notExactBecause: inexactReason }),
    };
  }

  /** Keeps the last row's sort values and releases the row. False if they are too long to store. */
  private notePosition(): boolean {
    const { lastRow } = this;
    this.lastRow = null;
    if (!lastRow || this.termCells.length === 0) return true;
    const position = this.termCells.map((cell) => cellText(lastRow, cell));
    // An earlier position serves as well, at the price of some repeated rows.
    if (position.join().length > MAX_POSITION_LENGTH) return false;
    this.position = position;
    return true;
  }
}
