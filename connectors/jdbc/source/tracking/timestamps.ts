import type { OffsetMap, Report } from 'penstock/api';
import { DAY_MICROS } from '#src/support/calendar.js';
import { type TimeZone, UTC } from '../../common/time-zone.js';
import type { SelectTerm } from '../scan/layout.js';
import type { JdbcRow } from '../scan/row.js';
import {
  type KeysetPosition,
  positionOf,
  type ReadSteps,
  type ScanChunk,
  SESSION_IDLE,
  type TableScanner,
} from '../scan/scanner.js';
import { formatTimestamp, parseTimestamp } from '../values/civil-time.js';
import { needsWholeRow, recentSince } from './fingerprints.js';
import { idOf } from './ids.js';
import { LookBack } from './look-back.js';
import { type Bookmark, bookmark, positionIn } from './progress.js';
import { isAbove, type RowRanking, SentVersions } from './sent-versions.js';
import {
  afterSql,
  cursorOfOffset,
  later,
  offsetOfCursor,
  positionOfCursor,
  rankOf,
  type TimestampCursor,
  timestampAt,
  timestampBefore,
  timestampSql,
} from './timestamp-cursor.js';
import type { ChangeTracker, Eligibility, PassRules, TrackerInput } from './tracker.js';

/** More rows than this are not worth reading again for ever in a table that has gone quiet. */
const BIG_WINDOW_ROWS = 1000;
const MAX_COUNTED_FUTURE_ROWS = 1000;
const FUTURE_CHECK_MS = 10_000;

/** A poll that is under way. */
interface RunningPoll {
  /** Where the floor moves when the poll is done. */
  readonly settled: TimestampCursor | null;
  readonly bookmark?: Bookmark;
}

/** These names are stored in offsets. `sweep` is the poll that is under way. */
interface Saved {
  /** Rows up to here are skipped, by `timestamp.initial`. */
  readonly start: TimestampCursor | null;
  readonly floor: TimestampCursor | null;
  readonly newest: TimestampCursor | null;
  readonly sweep: RunningPoll | null;
}

/**
 * The timestamp modes. Each poll reads every row above a floor, and sends those that it has not sent. Commits become
 * visible in order, on a replica too, so a visible row with timestamp T shows that all rows up to a window before T are
 * visible. The floor follows the newest visible timestamp rather than the clock, so replica lag cannot use up the
 * window. The look-back finds the rows that commit below the floor.
 */
export class TimestampTracker implements ChangeTracker {
  readonly hasStarted: boolean;
  private start: TimestampCursor | null;
  private floor: TimestampCursor | null;
  /** The highest point that was sent, which is the JVM connectors' offset. */
  private newest: TimestampCursor | null;
  private runningPoll: RunningPoll | null;
  /** The newest position in a window of many rows, and when it was seen. */
  private bigWindowTop: { readonly cursor: TimestampCursor; readonly at: number } | null = null;
  private future = { rows: 0, checkedAt: 0 };
  private readonly sentVersions: SentVersions;
  private readonly lookBack: LookBack;
  private readonly zone: TimeZone;
  private readonly windowMicros: number;

  constructor(private readonly input: TrackerInput<Saved>) {
    const { saved, offset, options, layout, state } = input;
    const { settings } = options;
    const columns = layout.roles.timestamps;
    this.zone = columns[0]?.kind === 'instant' ? UTC : settings['db.timezone'];
    const ticks = columns.map(({ kind, scale }) => (kind === 'date' ? DAY_MICROS : 10 ** (6 - scale)));
    // The column cuts or rounds a time to its precision, so the window is longer by one unit of that.
    this.windowMicros = settings['overlap.window.ms'] * 1000 + Math.max(...ticks);
    this.sentVersions = new SentVersions(state, settings['overlap.max.rows']);
    const taken = saved ? null : cursorOfOffset(offset, this.zone, options.tracksIds);
    this.hasStarted = saved !== undefined || taken !== null;
    this.start = saved?.start ?? null;
    this.floor = saved?.floor ?? taken;
    this.newest = saved?.newest ?? taken;
    this.runningPoll = saved?.sweep ?? null;
    this.lookBack = new LookBack(input, this.passedPosition());
  }

  async begin(scanner: TableScanner, beforePass: boolean): Promise<void> {
    const { settings, tracksIds } = this.input.options;
    const now = await scanner.clock();
    const initial = settings['timestamp.initial'];
    if (initial) {
      const stamp = timestampAt(this.zone, Math.floor(1000 * (initial === -1 ? now : initial)));
      this.start = { stamp, id: tracksIds ? (settings['incrementing.initial'] ?? '-1') : undefined };
    }
    this.floor = this.start;
    if (beforePass) this.floor = (await this.plan(scanner, now))?.settled ?? this.start;
    this.newest = this.floor;
    if (beforePass && this.floor) await this.recordAhead(scanner, this.floor);
  }

  async passRules(scanner: TableScanner, shared: boolean): Promise<PassRules> {
    const time = scanner.layout.time as SelectTerm;
    const due = this.dueSql(scanner, await scanner.clock());
    const ranking = this.ranking(scanner, this.floor);
    const isSettled = (row: JdbcRow): boolean =>
      !isAbove({ major: ranking.major(row), minor: ranking.minor(row) }, ranking.settled);
    return {
      where: [...afterSql(scanner, this.start), time.nullable ? `(${due} OR ${time.sql} IS NULL)` : due],
      filterRows: shared ? (rows) => rows.filter(isSettled) : this.sentVersions.unsentFilter(scanner.layout, ranking),
    };
  }

  async *poll(scanner: TableScanner): ReadSteps<JdbcRow[]> {
    const began = scanner.throttle.activeMs;
    const now = await scanner.clock();
    await this.countFutureRows(scanner, now);
    do yield* this.readWindow(scanner, now);
    while (this.sentVersions.overflowed);
    if (!this.floor) return;
    const passed = { where: afterSql(scanner, this.start), upTo: positionOfCursor(this.floor) };
    yield* this.lookBack.look(scanner, passed, scanner.throttle.activeMs - began);
  }

  async eligibilityTest(scanner: TableScanner): Promise<(row: JdbcRow) => Eligibility> {
    const latest = this.latestDue(await scanner.clock());
    const { major, minor, settled: start } = this.ranking(scanner, this.start);
    return (row) => {
      if (major(row) > latest) return 'early';
      return !this.start || isAbove({ major: major(row), minor: minor(row) }, start) ? 'due' : 'beforeStart';
    };
  }

  save(): { members: OffsetMap; saved: Saved } {
    const { start, floor, newest, runningPoll: sweep } = this;
    this.lookBack.save();
    this.sentVersions.save();
    return { members: offsetOfCursor(newest, this.zone), saved: { start, floor, newest, sweep } };
  }

  report(): Report {
    const describeCursor = (cursor: TimestampCursor | null): string | null => cursor && formatTimestamp(cursor.stamp);
    return {
      proven:
        'The latest state of every row that is inserted, or updated with a new stamp, is sent, however late it commits.',
      reliesOn:
        'No bound on time. A row that commits over overlap.window.ms after its timestamp waits for the look-back.',
      cursor: describeCursor(this.newest),
      window: { after: describeCursor(this.floor), rememberedRows: this.sentVersions.size },
      lookBack: this.lookBack.report(),
      rowsInTheFuture: this.future.rows,
    };
  }

  /** Up to where rows have been read for the last time. */
  private passedPosition(): KeysetPosition | null {
    const { settled, bookmark: mark } = this.runningPoll ?? {};
    if (!settled || !mark) return this.floor && positionOfCursor(this.floor);
    return parseTimestamp(mark.at[0] as string) < settled.stamp ? mark.at : positionOfCursor(settled);
  }

  private async recordAhead(scanner: TableScanner, floor: TimestampCursor): Promise<void> {
    const { layout } = scanner;
    const recent = { stamp: recentSince() };
    const bounds = floor.stamp > recent.stamp ? [recent, floor] : [floor];
    this.lookBack.rewind(layout, null);
    for (const [index, bound] of bounds.entries()) {
      const [after, upTo] = [bounds[index - 1], bound].map((cursor) => (cursor ? positionOfCursor(cursor) : null));
      const where = [
        ...scanner.between(layout.trackedOrder.terms, after ?? null, upTo ?? null),
        ...afterSql(scanner, this.start),
      ];
      await this.lookBack.appendAhead(scanner, where, needsWholeRow(layout, upTo?.[0]));
    }
  }

  /** Reads the rows above the floor, and moves it. It stops early if there are too many rows to remember. */
  private async *readWindow(scanner: TableScanner, now: number): ReadSteps<JdbcRow[]> {
    const { layout } = scanner;
    const plan = await this.plan(scanner, now);
    this.sentVersions.overflowed = false;
    if (!plan) {
      this.runningPoll = null;
      return;
    }
    // A poll that began on a server further ahead than this one cannot be resumed here.
    const resumed =
      this.runningPoll && !isAbove(rankOf(this.runningPoll.settled), rankOf(plan.top)) ? this.runningPoll : null;
    const { settled } = resumed ?? plan;
    this.runningPoll = resumed ?? { settled };
    const order = layout.trackedOrder;
    const where = [...afterSql(scanner, this.floor), this.dueSql(scanner, now)];
    const ranking = this.ranking(scanner, settled);
    const filterRows = this.sentVersions.unsentFilter(layout, ranking);
    for await (const chunk of scanner.scan({ where, order, after: positionIn(order, resumed?.bookmark) })) {
      if (chunk === SESSION_IDLE) {
        yield SESSION_IDLE;
        continue;
      }
      const rows = filterRows(chunk.rows);
      this.recordSettled(scanner, chunk, ranking);
      if (chunk.position && !this.sentVersions.overflowed) {
        this.runningPoll = { settled, bookmark: bookmark(order, chunk.position) };
        this.newest = later(this.newest, cursorOfRow(scanner, chunk.rows.at(-1) as JdbcRow));
      }
      yield rows;
      // Rows are held back only above `settled`, so all below it have been read.
      if (this.sentVersions.overflowed) break;
    }
    this.floor = settled;
    this.runningPoll = null;
    if (settled) this.sentVersions.forgetUpTo(rankOf(settled));
  }

  /** Hands the rows that no poll will read again to the look-back. */
  private recordSettled({ layout }: TableScanner, { rows, position }: ScanChunk, ranking: RowRanking): void {
    const isSettled = (row: JdbcRow): boolean =>
      !isAbove({ major: ranking.major(row), minor: ranking.minor(row) }, ranking.settled);
    if (!isSettled(rows[0] as JdbcRow)) return;
    const last = rows.findLastIndex(isSettled);
    if (last === rows.length - 1) this.lookBack.append(layout, rows, position);
    else
      this.lookBack.append(layout, rows.slice(0, last + 1), positionOf(layout.pollOrder.terms, rows[last] as JdbcRow));
  }

  private latestDue(now: number): number {
    return timestampAt(
      this.zone,
      Math.round(1000 * (now - this.input.options.settings['timestamp.delay.interval.ms'])),
    );
  }

  private dueSql(scanner: TableScanner, now: number): string {
    return `${scanner.layout.time?.sql} <= ${timestampSql(scanner, this.latestDue(now))}`;
  }

  private ranking({ layout: { time, id } }: TableScanner, settled: TimestampCursor | null): RowRanking {
    const { cell } = time as SelectTerm;
    return {
      major: (row) => row.timestamp(cell),
      minor: (row) => (id ? Number(row.text(id.cell)) : 0),
      settled: rankOf(settled),
    };
  }

  /**
   * The newest timestamp above the floor, and where the floor may move after a poll that starts now. Null if no row is
   * above the floor.
   */
  private async plan(
    scanner: TableScanner,
    now: number,
  ): Promise<{ top: TimestampCursor; settled: TimestampCursor | null } | null> {
    const { sql } = scanner.layout.time as SelectTerm;
    const [text] = await scanner.first(`MAX(${sql})`, [...afterSql(scanner, this.floor), this.dueSql(scanner, now)]);
    if (!text) return null;
    const top = { stamp: parseTimestamp(text) };
    const byData = later(this.floor, { stamp: timestampBefore(this.zone, top.stamp, this.windowMicros) });
    return { top, settled: later(byData, await this.closeBigWindow(scanner, now, top)) };
  }

  /**
   * Leaves the window's rows to the look-back: at once if there are too many to remember, and otherwise, if there are
   * many and no later row moves the floor, one window after the newest was seen.
   */
  private async closeBigWindow(
    scanner: TableScanner,
    now: number,
    top: TimestampCursor,
  ): Promise<TimestampCursor | null> {
    const { bigWindowTop, sentVersions } = this;
    if (bigWindowTop && !sentVersions.overflowed) {
      if (now < bigWindowTop.at + this.windowMicros / 1000) return null;
      this.bigWindowTop = null;
      return bigWindowTop.cursor;
    }
    if (!sentVersions.overflowed && sentVersions.size <= BIG_WINDOW_ROWS) return null;
    const { time, id } = scanner.layout;
    const [topId] = id
      ? await scanner.first(`MAX(${id.sql})`, [`${time?.sql} = ${timestampSql(scanner, top.stamp)}`])
      : [];
    const cursor = { ...top, id: topId ?? undefined };
    this.bigWindowTop = sentVersions.overflowed ? null : { cursor, at: now };
    return sentVersions.overflowed ? cursor : null;
  }

  private async countFutureRows(scanner: TableScanner, now: number): Promise<void> {
    const interval = Math.min(FUTURE_CHECK_MS, 10 * this.input.options.settings['poll.interval.ms']);
    if (now - this.future.checkedAt < interval) return;
    const soon = timestampAt(this.zone, Math.round(now * 1000)) + Math.max(this.windowMicros, 1_000_000);
    const beyond = `${scanner.layout.time?.sql} > ${timestampSql(scanner, Math.max(soon, this.latestDue(now)))}`;
    const some = `${scanner.sql('1', [beyond])} LIMIT ${MAX_COUNTED_FUTURE_ROWS}`;
    const rows = Number((await scanner.session.first(`SELECT COUNT(*) FROM (${some}) AS waiting`))[0]);
    if (rows > 0 && this.future.rows === 0) {
      this.input.log.warn(
        `${this.input.table} has rows stamped in the future, which wait for their time. ` +
          'If the column holds local time, set db.timezone.',
      );
    }
    this.future = { rows, checkedAt: now };
  }
}

function cursorOfRow({ layout: { time, id } }: TableScanner, row: JdbcRow): TimestampCursor {
  const stamp = row.timestamp((time as SelectTerm).cell);
  return { stamp, id: id && !row.isNull(id.cell) ? String(idOf(row, id, id.cell)) : undefined };
}
