import type { OffsetMap, Report } from 'penstock/api';
import { DAY_MICROS } from '#src/support/calendar.js';
import { type TimeZone, UTC } from '../../common/time-zone.js';
import type { ServerClock } from '../../db/dialect.js';
import type { SelectTerm } from '../scan/layout.js';
import type { JdbcRow } from '../scan/row.js';
import { type ReadSteps, SESSION_IDLE, type TableScanner } from '../scan/scanner.js';
import { formatTimestamp, parseTimestamp } from '../values/civil-time.js';
import { idOf } from './ids.js';
import { type Bookmark, bookmark, positionIn } from './progress.js';
import { isAbove, type RowRanking, SentVersions } from './sent-versions.js';
import {
  afterSql,
  cursorOfOffset,
  later,
  offsetOfCursor,
  rankOf,
  type TimestampCursor,
  timestampAt,
  timestampBefore,
  timestampSql,
} from './timestamp-cursor.js';
import type { ChangeTracker, Eligibility, PassRules, TrackerInput } from './tracker.js';

/** More rows than this are not worth reading again for ever in a table that has gone quiet. */
const BIG_WINDOW_ROWS = 10_000;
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
  readonly closedByWallClock: number;
}

/**
 * The timestamp modes. Each poll reads every row above a floor, and sends those that it has not sent. Commits become
 * visible in order, on a replica too, so a visible row with timestamp T shows that all rows up to a window before T are
 * visible. The floor follows the newest visible timestamp rather than the clock, so replica lag cannot use up the
 * window.
 */
export class TimestampTracker implements ChangeTracker {
  readonly hasStarted: boolean;
  private start: TimestampCursor | null;
  private floor: TimestampCursor | null;
  /** The highest point that was sent, which is the JVM connectors' offset. */
  private newest: TimestampCursor | null;
  private runningPoll: RunningPoll | null;
  private closedByWallClock: number;
  /** The newest position in a window of many rows, and when it was seen. */
  private bigWindowTop: { readonly cursor: TimestampCursor; readonly at: number } | null = null;
  private future = { rows: 0, checkedAt: 0 };
  private readonly sentVersions: SentVersions;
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
    this.closedByWallClock = saved?.closedByWallClock ?? 0;
  }

  async begin(scanner: TableScanner, beforePass: boolean): Promise<void> {
    const { settings, tracksIds } = this.input.options;
    const clock = await scanner.clock();
    const initial = settings['timestamp.initial'];
    if (initial) {
      const stamp = timestampAt(this.zone, Math.floor(1000 * (initial === -1 ? clock.now : initial)));
      this.start = { stamp, id: tracksIds ? String(settings['incrementing.initial'] ?? -1) : undefined };
    }
    this.floor = this.start;
    if (beforePass) this.floor = (await this.plan(scanner, clock))?.settled ?? this.start;
    this.newest = this.floor;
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
    const { layout } = scanner;
    const clock = await scanner.clock();
    await this.countFutureRows(scanner, clock);
    const plan = await this.plan(scanner, clock);
    if (!plan) return;
    // A poll that began on a server further ahead than this one cannot be resumed here.
    const resumed =
      this.runningPoll && !isAbove(rankOf(this.runningPoll.settled), rankOf(plan.top)) ? this.runningPoll : null;
    const { settled } = resumed ?? plan;
    this.runningPoll = resumed ?? { settled };
    const [time, ...others] = layout.pollOrder.terms as [SelectTerm, ...SelectTerm[]];
    const order = { ...layout.pollOrder, terms: [{ ...time, nullable: false }, ...others] };
    const where = [...afterSql(scanner, this.floor), this.dueSql(scanner, clock)];
    const filterRows = this.sentVersions.unsentFilter(layout, this.ranking(scanner, settled));
    this.sentVersions.overflowed = false;
    for await (const chunk of scanner.scan({ where, order, after: positionIn(order, resumed?.bookmark) })) {
      if (chunk === SESSION_IDLE) {
        yield SESSION_IDLE;
        continue;
      }
      const rows = filterRows(chunk.rows);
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

  async eligibilityTest(scanner: TableScanner): Promise<(row: JdbcRow) => Eligibility> {
    const latest = this.latestDue(await scanner.clock());
    const { major, minor, settled: start } = this.ranking(scanner, this.start);
    return (row) => {
      if (major(row) > latest) return 'early';
      return !this.start || isAbove({ major: major(row), minor: minor(row) }, start) ? 'due' : 'beforeStart';
    };
  }

  save(): { members: OffsetMap; saved: Saved } {
    const { start, floor, newest, runningPoll: sweep, closedByWallClock } = this;
    this.sentVersions.save();
    return { members: offsetOfCursor(newest, this.zone), saved: { start, floor, newest, sweep, closedByWallClock } };
  }

  report(): Report {
    const describeCursor = (cursor: TimestampCursor | null): string | null => cursor && formatTimestamp(cursor.stamp);
    return {
      proven: 'Within the bound, the latest state of every row that is inserted, or updated with a new stamp, is sent.',
      reliesOn:
        `A row commits within ${this.input.options.settings['overlap.window.ms']} ms (overlap.window.ms) of its ` +
        'timestamp. The window is measured against later timestamps, so replica lag does not count.',
      cursor: describeCursor(this.newest),
      window: {
        after: describeCursor(this.floor),
        rememberedRows: this.sentVersions.size,
        isFull: this.sentVersions.overflowed,
        closedByWallClock: this.closedByWallClock,
      },
      rowsInTheFuture: this.future.rows,
    };
  }

  private latestDue({ now }: ServerClock): number {
    return timestampAt(
      this.zone,
      Math.round(1000 * (now - this.input.options.settings['timestamp.delay.interval.ms'])),
    );
  }

  private dueSql(scanner: TableScanner, clock: ServerClock): string {
    return `${scanner.layout.time?.sql} <= ${timestampSql(scanner, this.latestDue(clock))}`;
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
    clock: ServerClock,
  ): Promise<{ top: TimestampCursor; settled: TimestampCursor | null } | null> {
    const { sql } = scanner.layout.time as SelectTerm;
    const [text] = await scanner.first(`MAX(${sql})`, [...afterSql(scanner, this.floor), this.dueSql(scanner, clock)]);
    if (!text) return null;
    const top = { stamp: parseTimestamp(text) };
    const byData = later(this.floor, { stamp: timestampBefore(this.zone, top.stamp, this.windowMicros) });
    return { top, settled: later(byData, await this.closeBigWindow(scanner, clock, top)) };
  }

  /**
   * When no later row moves the floor, a big window is closed by the server's clock, one window after its newest row
   * was seen.
   */
  private async closeBigWindow(
    scanner: TableScanner,
    { now, replayed }: ServerClock,
    top: TimestampCursor,
  ): Promise<TimestampCursor | null> {
    const { bigWindowTop, sentVersions } = this;
    if (bigWindowTop) {
      const closableAt = bigWindowTop.at + this.windowMicros / 1000;
      const isProven = replayed !== null && replayed >= closableAt;
      if (!isProven && !(sentVersions.overflowed && now >= closableAt)) return null;
      this.bigWindowTop = null;
      if (!isProven && isAbove(rankOf(bigWindowTop.cursor), rankOf(this.floor))) this.noteWallClock();
      return bigWindowTop.cursor;
    }
    const isBig = sentVersions.overflowed || sentVersions.size > BIG_WINDOW_ROWS;
    if (!isBig || this.zone.repeatedBy(Math.floor(top.stamp / 1000)) > 0) return null;
    const { time, id } = scanner.layout;
    const [topId] = id
      ? await scanner.first(`MAX(${id.sql})`, [`${time?.sql} = ${timestampSql(scanner, top.stamp)}`])
      : [];
    this.bigWindowTop = { cursor: { ...top, id: topId ?? undefined }, at: now };
    return null;
  }

  private noteWallClock(): void {
    this.closedByWallClock++;
    this.input.log.warn(
      `${this.input.table} has over overlap.max.rows rows in its window, so the window is closed by the wall clock, ` +
        'which replica lag can use up. Raise overlap.max.rows, or set reconcile.interval.ms.',
    );
  }

  private async countFutureRows(scanner: TableScanner, clock: ServerClock): Promise<void> {
    const interval = Math.min(FUTURE_CHECK_MS, 10 * this.input.options.settings['poll.interval.ms']);
    if (clock.now - this.future.checkedAt < interval) return;
    const soon = timestampAt(this.zone, Math.round(clock.now * 1000)) + Math.max(this.windowMicros, 1_000_000);
    const beyond = `${scanner.layout.time?.sql} > ${timestampSql(scanner, Math.max(soon, this.latestDue(clock)))}`;
    const some = `${scanner.sql('1', [beyond])} LIMIT ${MAX_COUNTED_FUTURE_ROWS}`;
    const rows = Number((await scanner.session.first(`SELECT COUNT(*) FROM (${some}) AS waiting`))[0]);
    if (rows > 0 && this.future.rows === 0) {
      this.input.log.warn(
        `${this.input.table} has rows stamped in the future, which wait for their time. ` +
          'If the column holds local time, set db.timezone.',
      );
    }
    this.future = { rows, checkedAt: clock.now };
  }
}

function cursorOfRow({ layout: { time, id } }: TableScanner, row: JdbcRow): TimestampCursor {
  const stamp = row.timestamp((time as SelectTerm).cell);
  return { stamp, id: id && !row.isNull(id.cell) ? String(idOf(row, id, id.cell)) : undefined };
}
