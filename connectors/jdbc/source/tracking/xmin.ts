import type { OffsetMap, Report } from 'penstock/api';
import { type Session, StatementError } from '../../db/session.js';
import type { Layout } from '../layout.js';
import { type Bookmark, bookmark, positionIn } from '../progress.js';
import type { Row } from '../row.js';
import { FREE, type Scanner, type Turns } from '../scanner.js';
import { type Rank, type Ranking, SeenRows } from './seen.js';
import type { PassRules, Tracker, TrackerInput, Verdict } from './tracker.js';

/** A row's `xmin` holds only the low 32 bits of its transaction's id. */
const WRAP = 2 ** 32;

interface Saved {
  /** Every row written by a transaction below this one has been sent. */
  readonly floor: number;
  readonly server: string;
  /** A poll that is under way, and the floor once it is done. */
  readonly sweep: { readonly settled: number; readonly bookmark?: Bookmark } | null;
}

const below = (transaction: number): Rank => ({ major: transaction - 1, minor: 0 });

/** The oldest transaction still open, and the first that has not ended. */
async function snapshot(session: Session): Promise<{ oldest: number; next: number; isStandby: boolean }> {
  const [oldest, next, isStandby] = await session.first(
    'SELECT txid_snapshot_xmin(s), txid_snapshot_xmax(s), pg_is_in_recovery() FROM txid_current_snapshot() s',
  );
  return { oldest: Number(oldest), next: Number(next), isStandby: isStandby === 't' };
}

/** Changes after a failover or a restore, when transaction ids may be used again. Empty where it may not be read. */
async function serverIdentity(session: Session): Promise<string> {
  try {
    const sql = 'SELECT system_identifier, timeline_id FROM pg_control_system(), pg_control_checkpoint()';
    return (await session.first(sql)).join('/');
  } catch (error) {
    if (error instanceof StatementError) return '';
    throw error;
  }
}

/** `mode=xmin`: reads the rows written by transactions from the oldest that was open at the last poll. */
export class XminTracker implements Tracker {
  readonly hasStarted: boolean;
  private floor: number;
  private server: string;
  private sweep: Saved['sweep'];
  private readonly seen: SeenRows;
  private checked: { readonly session: Session; readonly identity: string } | null = null;

  constructor(private readonly input: TrackerInput<Saved>) {
    const { saved, state, options } = input;
    this.hasStarted = saved !== undefined;
    this.floor = Number(saved?.floor ?? 0);
    this.server = saved?.server ?? '';
    this.sweep = saved?.sweep ?? null;
    this.seen = new SeenRows(state, options.settings['overlap.max.rows']);
  }

  async isLost({ session }: Scanner): Promise<boolean> {
    const cause = await this.causeOfLoss(session);
    if (cause !== null) this.input.log.warn(`${cause}, so ${this.input.table} is read again in full.`);
    return cause !== null;
  }

  async begin({ session }: Scanner): Promise<void> {
    this.server = await this.identity(session);
    this.floor = (await snapshot(session)).oldest;
    this.sweep = null;
    this.seen.forgetUpTo(below(Number.POSITIVE_INFINITY));
  }

  async passRules({ layout }: Scanner, shared: boolean): Promise<PassRules> {
    const ranking = this.ranking(layout, this.floor);
    const isSettled = (row: Row): boolean => ranking.major(row) < this.floor;
    return { where: [], sift: shared ? (rows) => rows.filter(isSettled) : this.seen.sifter(layout, ranking) };
  }

  async *poll(scanner: Scanner): Turns<Row[]> {
    const { layout } = scanner;
    const { floor } = this;
    const { oldest, next } = await snapshot(scanner.session);
    if (next <= floor) return;
    const resumed = this.sweep && this.sweep.settled <= oldest ? this.sweep : null;
    const settled = resumed?.settled ?? Math.max(floor, oldest);
    this.sweep = resumed ?? { settled };
    const { xmin, horizon } = layout.transaction ?? {};
    const where = [`((${xmin?.sql} - ${floor}) & ${WRAP - 1}) < ${horizon?.sql} - ${floor}`];
    const order = layout.pollOrder;
    const sift = this.seen.sifter(layout, this.ranking(layout, settled));
    this.seen.overflowed = false;
    for await (const piece of scanner.scan({ where, order, after: positionIn(order, resumed?.bookmark) })) {
      if (piece !== FREE && piece.position) this.sweep = { settled, bookmark: bookmark(order, piece.position) };
      yield piece === FREE ? piece : sift(piece.rows);
    }
    this.floor = settled;
    this.sweep = null;
    this.seen.forgetUpTo(below(settled));
  }

  async judge(): Promise<() => Verdict> {
    return () => 'due';
  }

  save(): { members: OffsetMap; saved: Saved } {
    this.seen.save();
    return { members: {}, saved: { floor: this.floor, server: this.server, sweep: this.sweep } };
  }

  report(): Report {
    return {
      proven: 'The latest state of every inserted or updated row is sent, however late it commits.',
      reliesOn: 'No bound on time. Each poll scans the table, and a failover reads it again in full.',
      cursor: String(this.floor),
      window: { rememberedRows: this.seen.size, isFull: this.seen.overflowed },
    };
  }

  private async causeOfLoss(session: Session): Promise<string | null> {
    const identity = await this.identity(session);
    if (identity !== '' && this.server !== '' && identity !== this.server) {
      return 'The server has failed over or been replaced';
    }
    const { next, isStandby } = await snapshot(session);
    // A standby may only be behind. A primary will use these ids again.
    if (next < this.floor && !isStandby) return 'The server has gone back to before the stored offset';
    return next - this.floor >= WRAP / 2 ? 'Over 2^31 transactions have passed' : null;
  }

  private async identity(session: Session): Promise<string> {
    const isUnreadable = this.checked?.session === session && this.checked.identity === '';
    if (!isUnreadable) this.checked = { session, identity: await serverIdentity(session) };
    return this.checked?.identity ?? '';
  }

  /** Ranks a row by its whole transaction id if that is at or above the floor, and otherwise below all others. */
  private ranking({ transaction }: Layout, settled: number): Ranking {
    const { floor } = this;
    const [xmin, horizon] = [transaction?.xmin.cell ?? 0, transaction?.horizon.cell ?? 0];
    const major = (row: Row): number => {
      const id = floor + ((((Number(row.text(xmin)) - floor) % WRAP) + WRAP) % WRAP);
      return id < Number(row.text(horizon)) ? id : Number.NEGATIVE_INFINITY;
    };
    return { major, minor: () => 0, settled: below(settled) };
  }
}
