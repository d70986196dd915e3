import type { OffsetMap, Report } from 'penstock/api';
import { DAY_MS } from '#src/support/calendar.js';
import type { Clock } from '../../db/dialect.js';
import type { Term } from '../layout.js';
import { type Bookmark, bookmark, positionIn } from '../progress.js';
import type { Row } from '../row.js';
import { FREE, type Scanner, type Turns } from '../scanner.js';
import { formatStamp, parseStamp } from '../values/civil-time.js';
import { UTC, type Zone } from '../values/zone.js';
import { idOf } from './ids.js';
import {
  afterSql,
  later,
  offsetOfPoint,
  type Point,
  pointOfOffset,
  rankOf,
  stampAt,
  stampBefore,
  stampSql,
} from './points.js';
import { isAbove, type Ranking, SeenRows } from './seen.js';
import type { PassRules, Tracker, TrackerInput, Verdict } from './tracker.js';

/** More rows than this are not worth reading again for ever in a table that has gone quiet. */
const BIG_WINDOW_ROWS = 10_000;
const MOST_COUNTED_FUTURE_ROWS = 1000;
const FUTURE_CHECK_MS = 10_000;

/** A poll that is under way. */
interface Sweep {
  /** The floor once it is done. */
  readonly settled: Point | null;
  readonly bookmark?: Bookmark;
}

interface Saved {
  /** Rows up to here were never wanted. */
  readonly start: Point | null;
  readonly floor: Point | null;
  readonly newest: Point | null;
  readonly sweep: Sweep | null;
  readonly closedByWallClock: number;
}

/**
 * The timestamp modes. Each poll reads everything above a floor, and sends what it has not sent. Commits become
 * visible in order, on a replica too, so a visible row stamped T shows that all rows stamped a window before T are
 * visible. The floor follows that, and so replica lag cannot use the window up.
 */
export class TimestampTracker implements Tracker {
  readonly hasStarted: boolean;
  private start: Point | null;
  private floor: Point | null;
  /** The highest point that was sent, which is the JVM connectors' offset. */
  private newest: Point | null;
  private sweep: Sweep | null;
  private closedByWallClock: number;
  /** The top of a big window, and when it was seen. */
  private mark: { readonly point: Point; readonly at: number } | null = null;
  private future = { rows: 0, checkedAt: 0 };
  private readonly seen: SeenRows;
  private readonly zone: Zone;
  private readonly windowMicros: number;

  constructor(private readonly input: TrackerInput<Saved>) {
    const { saved, offset, options, layout, state } = input;
    const { settings } = options;
    const columns = layout.choices.timestamps;
    this.zone = columns[0]?.kind === 'instant' ? UTC : settings['db.timezone'];
    const ticks = columns.map(({ kind, scale }) => (kind === 'date' ? DAY_MS * 1000 : 10 ** (6 - scale)));
    // A stamp is cut or rounded to a tick, which stays open that much longer.
    this.windowMicros = settings['overlap.window.ms'] * 1000 + Math.max(...ticks);
    this.seen = new SeenRows(state, settings['overlap.max.rows']);
    const taken = saved ? null : pointOfOffset(offset, this.zone, options.tracksIds);
    this.hasStarted = saved !== undefined || taken !== null;
    this.start = saved?.start ?? null;
    this.floor = saved?.floor ?? taken;
    this.newest = saved?.newest ?? taken;
    this.sweep = saved?.sweep ?? null;
    this.closedByWallClock = saved?.closedByWallClock ?? 0;
  }

  async begin(scanner: Scanner, beforePass: boolean): Promise<void> {
    const { settings, tracksIds } = this.input.options;
    const clock = await scanner.session.dialect.clock(scanner.session);
    const initial = settings['timestamp.initial'];
    if (initial) {
      const stamp = stampAt(this.zone, Math.floor(1000 * (initial === -1 ? clock.now : initial)));
      this.start = { stamp, id: tracksIds ? String(settings['incrementing.initial'] ?? -1) : undefined };
    }
    this.floor = this.start;
    if (beforePass) this.floor = (await this.plan(scanner, clock))?.settled ?? this.start;
    this.newest = this.floor;
  }

  async passRules(scanner: Scanner, shared: boolean): Promise<PassRules> {
    const time = scanner.layout.time as Term;
    const due = this.dueSql(scanner, await scanner.session.dialect.clock(scanner.session));
    const ranking = this.ranking(scanner, this.floor);
    const isSettled = (row: Row): boolean =>
      !isAbove({ major: ranking.major(row), minor: ranking.minor(row) }, ranking.settled);
    return {
      where: [...afterSql(scanner, this.start), time.nullable ? `(${due} OR ${time.sql} IS NULL)` : due],
      sift: shared ? (rows) => rows.filter(isSettled) : this.seen.sifter(scanner.layout, ranking),
    };
  }

  async *poll(scanner: Scanner): Turns<Row[]> {
    const { layout, session } = scanner;
    const clock = await session.dialect.clock(session);
    await this.countFutureRows(scanner, clock);
    const plan = await this.plan(scanner, clock);
    if (!plan) return;
    // A sweep that was begun on a server further ahead than this one proves nothing here.
    const resumed = this.sweep && !isAbove(rankOf(this.sweep.settled), rankOf(plan.top)) ? this.sweep : null;
    const { settled } = resumed ?? plan;
    this.sweep = resumed ?? { settled };
    const [time, ...others] = layout.pollOrder.terms as [Term, ...Term[]];
    const order = { ...layout.pollOrder, terms: [{ ...time, nullable: false }, ...others] };
    const where = [...afterSql(scanner, this.floor), this.dueSql(scanner, clock)];
    const sift = this.seen.sifter(layout, this.ranking(scanner, settled));
    this.seen.overflowed = false;
    for await (const piece of scanner.scan({ where, order, after: positionIn(order, resumed?.bookmark) })) {
      if (piece === FREE) {
        yield FREE;
        continue;
      }
      const rows = sift(piece.rows);
      if (piece.position && !this.seen.overflowed) {
        this.sweep = { settled, bookmark: bookmark(order, piece.position) };
        this.newest = later(this.newest, pointOfRow(scanner, piece.rows.at(-1) as Row));
      }
      yield rows;
      // Rows are held back only above `settled`, so all below it have been read.
      if (this.seen.overflowed) break;
    }
    this.floor = settled;
    this.sweep = null;
    if (settled) this.seen.forgetUpTo(rankOf(settled));
  }

  async judge(scanner: Scanner): Promise<(row: Row) => Verdict> {
    const latest = this.latestDue(await scanner.session.dialect.clock(scanner.session));
    const { major, minor, settled: start } = this.ranking(scanner, this.start);
    return (row) => {
      if (major(row) > latest) return 'early';
      return !this.start || isAbove({ major: major(row), minor: minor(row) }, start) ? 'due' : 'beforeStart';
    };
  }

  save(): { members: OffsetMap; saved: Saved } {
    const { start, floor, newest, sweep, closedByWallClock } = this;
    this.seen.save();
    return { members: offsetOfPoint(newest, this.zone), saved: { start, floor, newest, sweep, closedByWallClock } };
  }

  report(): Report {
    const spell = (point: Point | null): string | null => point && formatStamp(point.stamp);
    return {
      proven: 'Within the bound, the latest state of every row that is inserted, or updated with a new stamp, is sent.',
      reliesOn:
        `A row commits within ${this.input.options.settings['overlap.window.ms']} ms (overlap.window.ms) of its ` +
        'timestamp. The window is measured against later timestamps, so replica lag does not count.',
      cursor: spell(this.newest),
      window: {
        after: spell(this.floor),
        rememberedRows: this.seen.size,
        isFull: this.seen.overflowed,
        closedByWallClock: this.closedByWallClock,
      },
      rowsInTheFuture: this.future.rows,
    };
  }

  private latestDue({ now }: Clock): number {
    return stampAt(this.zone, Math.round(1000 * (now - this.input.options.settings['timestamp.delay.interval.ms'])));
  }

  private dueSql(scanner: Scanner, clock: Clock): string {
    return `${scanner.layout.time?.sql} <= ${stampSql(scanner, this.latestDue(clock))}`;
  }

  private ranking({ layout: { time, id } }: Scanner, settled: Point | null): Ranking {
    const { cell } = time as Term;
    return {
      major: (row) => row.stamp(cell),
      minor: (row) => (id ? Number(row.text(id.cell)) : 0),
      settled: rankOf(settled),
    };
  }

  /** The newest stamp above the floor, and where the floor may go after a sweep that starts now. Null if no row is there. */
  private async plan(scanner: Scanner, clock: Clock): Promise<{ top: Point; settled: Point | null } | null> {
    const { sql } = scanner.layout.time as Term;
    const [text] = await scanner.first(`MAX(${sql})`, [...afterSql(scanner, this.floor), this.dueSql(scanner, clock)]);
    if (!text) return null;
    const top = { stamp: parseStamp(text) };
    const byData = later(this.floor, { stamp: stampBefore(this.zone, top.stamp, this.windowMicros) });
    return { top, settled: later(byData, await this.closeBigWindow(scanner, clock, top)) };
  }

  /** With no later row to go by, a big window is closed by the server's clock, a window after its top was seen. */
  private async closeBigWindow(scanner: Scanner, { now, replayed }: Clock, top: Point): Promise<Point | null> {
    const { mark, seen } = this;
    if (mark) {
      const ripeAt = mark.at + this.windowMicros / 1000;
      const isProven = replayed !== null && replayed >= ripeAt;
      if (!isProven && !(seen.overflowed && now >= ripeAt)) return null;
      this.mark = null;
      if (!isProven && isAbove(rankOf(mark.point), rankOf(this.floor))) this.noteWallClock();
      return mark.point;
    }
    const isBig = seen.overflowed || seen.size > BIG_WINDOW_ROWS;
    if (!isBig || this.zone.repeatedBy(Math.floor(top.stamp / 1000)) > 0) return null;
    const { time, id } = scanner.layout;
    const [topId] = id ? await scanner.first(`MAX(${id.sql})`, [`${time?.sql} = ${stampSql(scanner, top.stamp)}`]) : [];
    this.mark = { point: { ...top, id: topId ?? undefined }, at: now };
    return null;
  }

  private noteWallClock(): void {
    this.closedByWallClock++;
    this.input.log.warn(
      `${this.input.table} has over overlap.max.rows rows in its window, so the window is closed by the wall clock, ` +
        'which replica lag can use up. Raise overlap.max.rows, or set reconcile.interval.ms.',
    );
  }

  private async countFutureRows(scanner: Scanner, clock: Clock): Promise<void> {
    const interval = Math.min(FUTURE_CHECK_MS, 10 * this.input.options.settings['poll.interval.ms']);
    if (clock.now - this.future.checkedAt < interval) return;
    const soon = stampAt(this.zone, Math.round(clock.now * 1000)) + Math.max(this.windowMicros, 1_000_000);
    const beyond = `${scanner.layout.time?.sql} > ${stampSql(scanner, Math.max(soon, this.latestDue(clock)))}`;
    const some = `${scanner.sql('1', [beyond])} LIMIT ${MOST_COUNTED_FUTURE_ROWS}`;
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

function pointOfRow({ layout: { time, id } }: Scanner, row: Row): Point {
  const stamp = row.stamp((time as Term).cell);
  return { stamp, id: id && !row.isNull(id.cell) ? String(idOf(row, id, id.cell)) : undefined };
}
