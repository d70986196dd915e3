import type { OffsetMap, Report } from 'penstock/api';
import { type JdbcSession, StatementError } from '../../db/session.js';
import type { SelectLayout } from '../scan/layout.js';
import type { JdbcRow } from '../scan/row.js';
import { type ReadSteps, SESSION_IDLE, type TableScanner } from '../scan/scanner.js';
import { type Bookmark, bookmark, positionIn } from './progress.js';
import { type RowRank, type RowRanking, SentVersions } from './sent-versions.js';
import type { ChangeTracker, Eligibility, PassRules, TrackerInput } from './tracker.js';

/** A row's `xmin` holds only the low 32 bits of its transaction's id. */
const WRAP = 2 ** 32;

/** These names are stored in offsets. `sweep` is the poll that is under way. */
interface Saved {
  /** Every row written by a transaction below this one has been sent. */
  readonly floor: number;
  readonly server: string;
  /** `settled` is where the floor moves when the poll is done. */
  readonly sweep: { readonly settled: number; readonly bookmark?: Bookmark } | null;
}

const below = (transaction: number): RowRank => ({ major: transaction - 1, minor: 0 });

/** The oldest transaction still open, and the first that has not ended. */
async function snapshot(session: JdbcSession): Promise<{ oldest: number; next: number; isStandby: boolean }> {
  const [oldest, next, isStandby] = await session.first(
    'SELECT txid_snapshot_xmin(s), txid_snapshot_xmax(s), pg_is_in_recovery() FROM txid_current_snapshot() s',
  );
  return { oldest: Number(oldest), next: Number(next), isStandby: isStandby === 't' };
}

/**
 * The identity changes with a failover or a restore, after which transaction ids may be used again. It is empty if the
 * user may not read it.
 */
async function serverIdentity(session: JdbcSession): Promise<string> {
  try {
    const sql = 'SELECT system_identifier, timeline_id FROM pg_control_system(), pg_control_checkpoint()';
    return (await session.first(sql)).join('/');
  } catch (error) {
    if (error instanceof StatementError) return '';
    throw error;
  }
}

/** `mode=xmin`: reads the rows written by transactions from the oldest that was open at the last poll. */
export class XminTracker implements ChangeTracker {
  readonly hasStarted: boolean;
  private floor: number;
  private server: string;
  private runningPoll: Saved['sweep'];
  private readonly sentVersions: SentVersions;
  private checked: { readonly session: JdbcSession; readonly identity: string } | null = null;

  constructor(private readonly input: TrackerInput<Saved>) {
    const { saved, state, options } = input;
    this.hasStarted = saved !== undefined;
    this.floor = Number(saved?.floor ?? 0);
    this.server = saved?.server ?? '';
    this.runningPoll = saved?.sweep ?? null;
    this.sentVersions = new SentVersions(state, options.settings['overlap.max.rows']);
  }

  async isLost({ session }: TableScanner): Promise<boolean> {
    const cause = await this.causeOfLoss(session);
    if (cause !== null) this.input.log.warn(`${cause}, so ${this.input.table} is read again in full.`);
    return cause !== null;
  }

  async begin({ session }: TableScanner): Promise<void> {
    this.server = await this.identity(session);
    this.floor = (await snapshot(session)).oldest;
    this.runningPoll = null;
    this.sentVersions.forgetUpTo(below(Number.POSITIVE_INFINITY));
  }

  async passRules({ layout }: TableScanner, shared: boolean): Promise<PassRules> {
    const ranking = this.ranking(layout, this.floor);
    const isSettled = (row: JdbcRow): boolean => ranking.major(row) < this.floor;
    return {
      where: [],
      filterRows: shared ? (rows) => rows.filter(isSettled) : this.sentVersions.unsentFilter(layout, ranking),
    };
  }

  async *poll(scanner: TableScanner): ReadSteps<JdbcRow[]> {
    const { layout } = scanner;
    const { floor } = this;
    const { oldest, next } = await snapshot(scanner.session);
    if (next <= floor) return;
    const resumed = this.runningPoll && this.runningPoll.settled <= oldest ? this.runningPoll : null;
    const settled = resumed?.settled ?? Math.max(floor, oldest);
    this.runningPoll = resumed ?? { settled };
    const { xmin, horizon } = layout.transaction ?? {};
    const where = [`((${xmin?.sql} - ${floor}) & ${WRAP - 1}) < ${horizon?.sql} - ${floor}`];
    const order = layout.pollOrder;
    const filterRows = this.sentVersions.unsentFilter(layout, this.ranking(layout, settled));
    this.sentVersions.overflowed = false;
    for await (const chunk of scanner.scan({ where, order, after: positionIn(order, resumed?.bookmark) })) {
      if (chunk !== SESSION_IDLE && chunk.position)
        this.runningPoll = { settled, bookmark: bookmark(order, chunk.position) };
      yield chunk === SESSION_IDLE ? chunk : filterRows(chunk.rows);
    }
    this.floor = settled;
    this.runningPoll = null;
    this.sentVersions.forgetUpTo(below(settled));
  }

  async eligibilityTest(): Promise<() => Eligibility> {
    return () => 'due';
  }

  save(): { members: OffsetMap; saved: Saved } {
    this.sentVersions.save();
    return { members: {}, saved: { floor: this.floor, server: this.server, sweep: this.runningPoll } };
  }

  report(): Report {
    return {
      proven: 'The latest state of every inserted or updated row is sent, however late it commits.',
      reliesOn: 'No bound on time. Each poll scans the table, and a failover reads it again in full.',
      cursor: String(this.floor),
      window: { rememberedRows: this.sentVersions.size, isFull: this.sentVersions.overflowed },
    };
  }

  private async causeOfLoss(session: JdbcSession): Promise<string | null> {
    const identity = await this.identity(session);
    if (identity !== '' && this.server !== '' && identity !== this.server) {
      return 'The server has failed over or been replaced';
    }
    const { next, isStandby } = await snapshot(session);
    // A standby may only be behind. A primary will use these ids again.
    if (next < this.floor && !isStandby) return 'The server has gone back to before the stored offset';
    return next - this.floor >= WRAP / 2 ? 'Over 2^31 transactions have passed' : null;
  }

  private async identity(session: JdbcSession): Promise<string> {
    const isUnreadable = this.checked?.session === session && this.checked.identity === '';
    if (!isUnreadable) this.checked = { session, identity: await serverIdentity(session) };
    return this.checked?.identity ?? '';
  }

  /** Ranks a row by its whole transaction id if that is at or above the floor, and otherwise below all others. */
  private ranking({ transaction }: SelectLayout, settled: number): RowRanking {
    const { floor } = this;
    const [xmin, horizon] = [transaction?.xmin.cell ?? 0, transaction?.horizon.cell ?? 0];
    const major = (row: JdbcRow): number => {
      const id = floor + ((((Number(row.text(xmin)) - floor) % WRAP) + WRAP) % WRAP);
      return id < Number(row.text(horizon)) ? id : Number.NEGATIVE_INFINITY;
    };
    return { major, minor: () => 0, settled: below(settled) };
  }
}
