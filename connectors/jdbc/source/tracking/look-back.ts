import type { Report } from 'penstock/api';
import { jdbcError } from '../../common/error-codes.js';
import { integerTerm, type SelectLayout, type SelectTerm } from '../scan/layout.js';
import type { JdbcRow } from '../scan/row.js';
import { type KeysetPosition, type ReadSteps, SESSION_IDLE, type TableScanner } from '../scan/scanner.js';
import { formatTimestamp } from '../values/civil-time.js';
import { fingerprinter, fingerprintTerms, hasIdentity, needsWholeRow, recentSince } from './fingerprints.js';
import { bookmark, trackedPositionIn } from './progress.js';
import { compare, NO_ROWS, type RowSet, RowSetBuilder, SKETCH_BYTES } from './row-set.js';
import { type RunHashes, RunSplitter } from './run-hashes.js';
import { type SentRange, SentRanges } from './sent-ranges.js';
import type { TrackerInput } from './tracker.js';

/** The part of the time that a task's looks may take, besides as long as its polls took. */
const TIME_SHARE = 0.01;
/** How much unused time is kept, and so how long looks that find nothing can delay a poll. */
const MAX_CREDIT_MS = 250;
/** Looks that find rows cost no credit, and end after this long. */
const MAX_TURN_MS = 1000;
/** After a poll, a last range of this many rows is closed, since it is stored and read again at every change. */
const MAX_OPEN_ROWS = 1024;
/** A range of this many times the usual rows is cut before it is read. */
const LARGE_RANGE_FACTOR = 4;
/** What a look at an empty range costs, where the rows of a usual range cost 1. */
const MIN_LOOK_COST = 0.05;
const MAX_ALL_CHANGED_LOOKS = 3;
const MIN_ROWS_TO_JUDGE = 10;

/** The rows that polls have passed, and will not read again. */
export interface PassedRows {
  readonly where: readonly string[];
  readonly upTo: KeysetPosition;
  /** Whether a row of an assumed range is known not to have been sent. It has the order's terms as its first cells. */
  isUnsent?(row: JdbcRow): boolean;
}

/** What a range holds now. */
interface PresentRows {
  readonly rows: RowSet;
  /** The same rows by their tracked and key columns alone, if the range is due to change to such fingerprints. */
  readonly converted: RowSet | null;
  readonly verified: SentRange['verified'];
  readonly runs: RunHashes;
}

/**
 * Finds the rows that commit behind the polls, however late. It keeps fingerprints of what was sent by ranges of the
 * polls' order, asks the server for a checksum of one range after another, and reads those whose checksum has changed.
 * Older ranges have their turn less often.
 */
export class LookBack {
  private readonly ranges: SentRanges;
  /** A position that is at or after every row of the last range, and before all that polls are yet to pass. */
  private lastPosition: KeysetPosition | null;
  private rangeRows: number;
  private creditMs = MAX_CREDIT_MS;
  private creditedAt = performance.now();
  private turn = 0;
  /** The ranges that have not been looked at since `cycleBegan`. */
  private unseen = new WeakSet<SentRange>();
  private cycleBegan: number | null = null;
  private completeAsOf: number | null = null;
  private comparesValues = true;
  private lateRows = 0;
  private rangesSentAgain = 0;

  /** `passed` is where the stored offset says that polls go on, if it does. */
  constructor(
    private readonly input: TrackerInput<unknown>,
    passed: KeysetPosition | null,
  ) {
    this.ranges = new SentRanges(input.state, input.tableCount);
    this.rangeRows = this.ranges.rangeRows;
    this.lastPosition = passed;
    if (this.ranges.wasRestored || !passed) return;
    Object.assign(this.ranges.last, { isAssumed: true, mayBeLarge: true });
    this.ranges.close(bookmark(input.layout.pollOrder, passed));
  }

  get isAssuming(): boolean {
    return this.ranges.all.some(({ isAssumed }) => isAssumed);
  }

  /** Records the next rows that polls pass. `position` is that of the last, if no later row ties with it. */
  append(layout: SelectLayout, rows: readonly JdbcRow[], position: KeysetPosition | null): void {
    const newest = rows.at(-1);
    if (!newest) return;
    this.prefer(layout, this.comparesValues && needsWholeRow(layout, layout.time && newest.text(layout.time.cell)));
    this.appendSelected(layout, rows, position, layout.selected);
  }

  /** Records the rows that a first pass in another order is about to send. */
  async appendAhead(scanner: TableScanner, where: readonly string[], wholeRows: boolean): Promise<void> {
    const { layout } = scanner;
    this.prefer(layout, wholeRows);
    const select = fingerprintTerms(layout, wholeRows || this.ranges.last.wholeRows);
    for await (const chunk of scanner.scan({ where, order: layout.trackedOrder, select })) {
      if (chunk !== SESSION_IDLE) this.appendSelected(layout, chunk.rows, chunk.position, select);
    }
  }

  /** Like `append`, for rows that have only the cells of `selected`. */
  appendSelected(
    layout: SelectLayout,
    rows: readonly JdbcRow[],
    position: KeysetPosition | null,
    selected: readonly SelectTerm[],
  ): void {
    this.add(this.ranges.last, layout, rows, selected);
    this.lastPosition = position;
    if (this.ranges.last.rows.count >= this.rangeRows) this.closeLastRange(layout);
  }

  /** Records a row that was found behind the polls by other means. */
  insert(layout: SelectLayout, row: JdbcRow, isAtOrBefore: (position: KeysetPosition) => boolean): void {
    this.add(this.ranges.find(isAtOrBefore), layout, [row], layout.selected);
  }

  /** Polls go back to a position, after which the table has no rows. Null forgets all that was sent. */
  rewind(layout: SelectLayout, to: { at: KeysetPosition; isAtOrBefore(position: KeysetPosition): boolean } | null) {
    const range = to && this.ranges.find(to.isAtOrBefore);
    if (range) {
      range.upTo &&= bookmark(layout.pollOrder, to.at);
      range.turn = this.turn;
      this.ranges.touch(range);
    }
    this.ranges.dropAfter(range);
    this.lastPosition = null;
  }

  /** Looks at the ranges whose turn it is. `pollMs` is how long the poll before took. */
  async *look(scanner: TableScanner, passed: PassedRows, pollMs: number): ReadSteps<JdbcRow[]> {
    const began = performance.now();
    const earned = pollMs + ((began - this.creditedAt) * TIME_SHARE) / this.input.tableCount();
    this.creditMs = Math.min(this.creditMs + earned, MAX_CREDIT_MS);
    this.creditedAt = began;
    if (this.comparesValues && !this.ranges.last.wholeRows && needsWholeRow(scanner.layout, passed.upTo[0])) {
      // The last range has only old rows, but reaches into the recent time, where a late one may land.
      this.lastPosition = [formatTimestamp(recentSince())];
      this.prefer(scanner.layout, true);
    }
    this.lastPosition = passed.upTo;
    if (this.ranges.last.rows.count >= MAX_OPEN_ROWS) this.closeLastRange(scanner.layout);
    this.noteCycle();
    const seen = new Set<SentRange>();
    // The last range is always first, so a second look follows it even if it has used up the credit.
    for (let looks = 0; looks === 1 || (this.creditMs > 0 && performance.now() - began < MAX_TURN_MS); looks++) {
      const due = this.nextRange(seen);
      if (!due) break;
      const [started, lateRows] = [scanner.throttle.activeMs, this.lateRows];
      try {
        seen.add(yield* this.lookAt(scanner, due, passed));
      } finally {
        if (this.lateRows === lateRows) this.creditMs -= scanner.throttle.activeMs - started;
      }
      this.ranges.compact();
      yield SESSION_IDLE;
    }
    this.noteCycle();
  }

  save(): void {
    this.ranges.save();
  }

  report(): Report {
    return {
      completeAsOf: this.completeAsOf === null ? null : new Date(this.completeAsOf).toISOString(),
      knownRows: this.ranges.rowCount,
      bytes: this.ranges.byteCount,
      lateRows: this.lateRows,
      rangesSentAgain: this.rangesSentAgain,
    };
  }

  /** Begins a range with this kind of fingerprint, if the last has the other and can be ended. */
  private prefer(layout: SelectLayout, wholeRows: boolean): void {
    if (this.ranges.last.wholeRows === wholeRows) return;
    if (this.ranges.last.rows.count > 0) this.closeLastRange(layout);
    if (this.ranges.last.rows.count === 0) this.ranges.last.wholeRows = wholeRows;
  }

  private closeLastRange({ pollOrder }: SelectLayout): void {
    if (!this.lastPosition) return;
    this.ranges.close(bookmark(pollOrder, this.lastPosition));
    this.lastPosition = null;
    this.rangeRows = this.ranges.rangeRows;
  }

  private add(range: SentRange, layout: SelectLayout, rows: readonly JdbcRow[], selected: readonly SelectTerm[]): void {
    const fingerprint = fingerprinter(layout, range.wholeRows, selected);
    for (const row of rows) range.rows.add(fingerprint(row));
    this.ranges.touch(range);
  }

  private noteCycle(): void {
    if (this.ranges.all.some((range) => this.unseen.has(range) || range.mayBeLarge)) return;
    this.completeAsOf = this.cycleBegan;
    this.cycleBegan = Date.now();
    this.unseen = new WeakSet(this.ranges.all);
  }

  /**
   * The last range comes first. The others share the time, partly evenly and partly by how near the end they are.
   * Their first turns are random, so that frequent restarts leave none out.
   */
  private nextRange(seen: ReadonlySet<SentRange>): SentRange | null {
    const { all, last } = this.ranges;
    if (!seen.has(last)) return last;
    const cost = (index: number): number => MIN_LOOK_COST + (all[index]?.rows.count ?? 0) / this.rangeRows;
    const period = (index: number): number => cost(index) / (1 / (all.length - index) + 5 / all.length);
    let [best, earliest] = [-1, Number.POSITIVE_INFINITY];
    for (const [index, range] of all.entries()) {
      range.turn ??= this.turn + (range.mayBeLarge ? 0 : Math.random() * period(index));
      if (range.turn < earliest && !seen.has(range)) [best, earliest] = [index, range.turn];
    }
    const range = all[best];
    if (!range) return null;
    this.turn = Math.max(this.turn, earliest);
    range.turn = this.turn + (range.mayBeLarge ? 1 : period(best));
    return range;
  }

  private conditions(scanner: TableScanner, range: SentRange, passed: PassedRows): string[] {
    const { pollOrder, trackedOrder } = scanner.layout;
    const before = this.ranges.all[this.ranges.all.indexOf(range) - 1]?.upTo;
    const after = before ? trackedPositionIn(pollOrder, before) : null;
    const upTo = range.upTo ? trackedPositionIn(pollOrder, range.upTo) : passed.upTo;
    return [...scanner.between(trackedOrder.terms, after, upTo), ...passed.where];
  }

  /** Returns the range that it looked at, which is a piece of `due` if that is large. */
  private async *lookAt(
    scanner: TableScanner,
    due: SentRange,
    passed: PassedRows,
  ): AsyncGenerator<JdbcRow[] | typeof SESSION_IDLE, SentRange> {
    const { layout } = scanner;
    if (!due.mayBeLarge && (await this.isUnchanged(scanner, due, passed))) {
      this.unseen.delete(due);
      return due;
    }
    const range = due.mayBeLarge ? await this.pieceOf(scanner, due, passed) : due;
    const where = this.conditions(scanner, range, passed);
    const isEmpty = range.rows.count === 0;
    if (isEmpty) range.wholeRows = this.comparesValues && needsWholeRow(layout, (range.upTo?.at ?? passed.upTo)[0]);
    const converts = isDueToConvert(layout, range);
    const present = await this.read(scanner, range, where, converts, range.isAssumed ? passed.isUnsent : undefined);
    const difference = range.isAssumed ? { kept: present.rows, added: [] } : compare(present.rows, range.rows.build());
    if (!difference) {
      await this.sendAgain(scanner, range, where);
      return range;
    }
    const { kept, added } = difference;
    if (range.isAssumed) this.ranges.touch(Object.assign(range, { isAssumed: false }));
    this.ranges.replace(range, kept);
    if (added.length > 0) yield* this.send(scanner, range, where, added);
    else if (present.converted) this.convert(range, present.converted);
    else this.noteVerified(range, present);
    const isAllChanged = kept.count === 0 && (added.length >= MIN_ROWS_TO_JUDGE || range.rows.count < added.length);
    range.allChangedLooks = isAllChanged && range.wholeRows && !layout.isStored ? range.allChangedLooks + 1 : 0;
    if (range.allChangedLooks >= MAX_ALL_CHANGED_LOOKS) this.stopComparingValues(layout, range);
    this.unseen.delete(range);
    return range;
  }

  /** Also finds out whether the range has grown too large to read at once. */
  private async isUnchanged(scanner: TableScanner, range: SentRange, passed: PassedRows): Promise<boolean> {
    const { verified } = range;
    const canCut = range.rows.build().isExact;
    // If the statement times out, the next look is at a piece.
    range.mayBeLarge = canCut;
    const select = verified ? `COUNT(*), SUM(${checksumSql(scanner, range.wholeRows)})` : 'COUNT(*)';
    const [count, sum] = await scanner.first(select, this.conditions(scanner, range, passed));
    range.mayBeLarge = canCut && Number(count) > LARGE_RANGE_FACTOR * Math.max(this.rangeRows, range.rows.count);
    const isSame = verified?.count === Number(count) && verified.sum === BigInt(sum ?? 0);
    return isSame && !isDueToConvert(scanner.layout, range);
  }

  /** Cuts off the newest rows of an assumed range, where a late commit is likeliest, and otherwise the oldest. */
  private async pieceOf(scanner: TableScanner, range: SentRange, passed: PassedRows): Promise<SentRange> {
    const { pollOrder, trackedOrder } = scanner.layout;
    this.rangeRows = this.ranges.rangeRows;
    const where = this.conditions(scanner, range, passed);
    const at = await scanner.positionAt(trackedOrder, where, this.rangeRows, range.isAssumed ? 'DESC' : 'ASC');
    // Rows that tie cannot be cut apart.
    const isInside = at !== null && at.join() !== range.upTo?.at.join();
    const piece = !isInside
      ? null
      : this.ranges.cut(range, bookmark(pollOrder, at), range.isAssumed ? 'upper' : 'lower');
    if (!piece) range.mayBeLarge = false;
    return piece ?? range;
  }

  private async read(
    scanner: TableScanner,
    range: SentRange,
    where: readonly string[],
    converts: boolean,
    isUnsent: PassedRows['isUnsent'],
  ): Promise<PresentRows> {
    const { layout } = scanner;
    const checksum = integerTerm(checksumSql(scanner, range.wholeRows));
    const select = [...fingerprintTerms(layout, range.wholeRows), checksum];
    const fingerprint = fingerprinter(layout, range.wholeRows, select);
    const other = converts ? fingerprinter(layout, false, select) : null;
    const [rows, converted] = [new RowSetBuilder(), new RowSetBuilder()];
    const runs = new RunSplitter(range.rows.count);
    let sum = 0n;
    for await (const chunk of scanner.scan({ where, order: layout.trackedOrder, select })) {
      if (chunk === SESSION_IDLE) continue;
      let chunkSum = 0;
      for (const row of isUnsent ? chunk.rows.filter((each) => !isUnsent(each)) : chunk.rows) {
        const each = fingerprint(row);
        rows.add(each);
        runs.add(each);
        if (other) converted.add(other(row));
        chunkSum += row.naturalNumber(select.length - 1);
      }
      sum += BigInt(chunkSum);
    }
    return {
      rows: rows.build(),
      converted: other && converted.build(),
      verified: { count: rows.count, sum },
      runs: runs.finish().runs,
    };
  }

  private async *send(
    scanner: TableScanner,
    range: SentRange,
    where: readonly string[],
    added: ArrayLike<number>,
  ): ReadSteps<JdbcRow[]> {
    const { layout } = scanner;
    const fingerprint = fingerprinter(layout, range.wholeRows);
    const missing = new Map<number, number>();
    for (const each of Array.from(added)) missing.set(each, (missing.get(each) ?? 0) + 1);
    const isMissing = (row: JdbcRow): boolean => {
      const each = fingerprint(row);
      const copies = missing.get(each) ?? 0;
      // Rows that share an id cannot be told apart, so all of them are sent. Of equal rows, any will do.
      if (copies > 0 && range.wholeRows) missing.set(each, copies - 1);
      return copies > 0;
    };
    for await (const chunk of scanner.scan({ where, order: layout.trackedOrder })) {
      const rows = chunk === SESSION_IDLE ? [] : chunk.rows.filter(isMissing);
      if (rows.length > 0) this.add(range, layout, rows, layout.selected);
      this.lateRows += rows.length;
      yield chunk === SESSION_IDLE ? chunk : rows;
    }
  }

  private noteVerified(range: SentRange, { runs, verified }: PresentRows): void {
    // A range that is smaller than a sketch never becomes one, and needs no runs.
    const kept = range.rows.size >= SKETCH_BYTES ? runs : undefined;
    if (kept?.hashes.join() !== range.runs?.hashes.join()) this.ranges.touch(range);
    range.runs = kept;
    range.verified = verified;
  }

  private convert(range: SentRange, rows: RowSet): void {
    range.wholeRows = false;
    range.rows = new RowSetBuilder(rows);
    this.ranges.touch(range);
  }

  /** Too many rows have changed for a sketch to say which, so only the rows of unbroken runs still count as sent. */
  private async sendAgain(scanner: TableScanner, range: SentRange, where: readonly string[]): Promise<void> {
    const { layout } = scanner;
    const select = fingerprintTerms(layout, range.wholeRows);
    const fingerprint = fingerprinter(layout, range.wholeRows, select);
    const runs = new RunSplitter(range.runs ?? 0);
    for await (const chunk of range.runs ? scanner.scan({ where, order: layout.trackedOrder, select }) : []) {
      if (chunk !== SESSION_IDLE) for (const row of chunk.rows) runs.add(fingerprint(row));
    }
    if (this.rangesSentAgain++ === 0) {
      this.input.log.warn(
        `Too many old rows of ${this.input.table} changed at once to tell whether one of them committed late, so ` +
          'their neighbours are sent again.',
      );
    }
    const { vouched } = runs.finish();
    range.rows = new RowSetBuilder(vouched.isExact ? vouched : NO_ROWS);
    range.isChanging = true;
    range.mayBeLarge = true;
    range.turn = this.turn;
    this.ranges.touch(range);
  }

  /** A query or a view has a value that differs at each reading, so its rows are sent once more, and then known by key. */
  private stopComparingValues(layout: SelectLayout, range: SentRange): void {
    if (!hasIdentity(layout)) {
      throw jdbcError.JDBC_ROWS_NOT_IDENTIFIED(
        `Every row of ${this.input.table} is different each time that it is read, and the rows have no key, so a ` +
          'late commit cannot be told from a row that was sent. Set key.columns.',
      );
    }
    this.comparesValues = false;
    this.convert(range, NO_ROWS);
  }
}

const isDueToConvert = (layout: SelectLayout, { upTo, wholeRows }: SentRange): boolean =>
  upTo !== null && wholeRows && !needsWholeRow(layout, upTo.at[0]);

function checksumSql({ layout, session }: TableScanner, wholeRows: boolean): string {
  return session.dialect.checksum(fingerprintTerms(layout, wholeRows).map(({ sql }) => sql));
}
