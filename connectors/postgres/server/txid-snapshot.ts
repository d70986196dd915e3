import { Backoff } from '#src/support/backoff.js';
import type { Scope } from '../config/scope.js';
import { postgresError } from '../errors/error-codes.js';
import { type Lsn, parseLsn } from '../protocol/lsn.js';
import type { Begin } from '../protocol/pgoutput.js';
import type { Queryable } from './connection.js';

const MAX_WAIT_MS = 5000;
const MAX_PAUSE_MS = 100;

/** An id that seems this far ahead is really an old one, from before the ids wrapped around. */
const MAX_XIDS_AHEAD = 2 ** 28;
const REMEMBERED_COMMITS = 4096;

/** The 32-bit id by which the stream knows a transaction. */
export const shortXid = (xid: string | number | bigint): number => Number(BigInt.asUintN(32, BigInt(xid)));

/** Which committed transactions a query saw, by the 32-bit ids that the stream gives them. */
export class TxidSnapshot {
  /** Every transaction before this one had ended. */
  readonly xmin: bigint;
  private readonly next: number;
  private readonly running: ReadonlySet<number>;

  /** `text` is the result of `txid_current_snapshot()`. */
  constructor(readonly text: string) {
    const [xmin = '0', next = '0', running] = text.split(':');
    this.xmin = BigInt(xmin);
    this.next = shortXid(next);
    this.running = new Set(running ? running.split(',').map(shortXid) : []);
  }

  static async read(db: Queryable): Promise<TxidSnapshot> {
    const sql = 'SELECT txid_current_snapshot()::text AS text';
    const [row] = await db.query<{ text: string }>('list running transactions', sql);
    return new TxidSnapshot(row?.text ?? '');
  }

  sees(xid: number): boolean {
    return (xid - this.next) >>> 0 >= MAX_XIDS_AHEAD && !this.running.has(xid);
  }
}

/** Separates the transactions that a snapshot saw from those that it did not. */
export interface SnapshotCutoff {
  /** The snapshot saw no transaction that commits at or after this LSN. */
  readonly until: string;
  /** The snapshot's `txid_current_snapshot()`. Null if it saw everything before `until`, as an exported one does. */
  readonly visibility: string | null;
}

export function seenBy({ until, visibility }: SnapshotCutoff): (transaction: Begin) => boolean {
  const end: Lsn = parseLsn(until);
  const running = visibility === null ? null : new TxidSnapshot(visibility);
  return ({ commitLsn, xid }) => commitLsn < end && (running?.sees(xid) ?? true);
}

/** The latest transactions that have been streamed, which a snapshot's query must see. */
export class RecentCommits {
  private readonly xids = new Uint32Array(REMEMBERED_COMMITS);
  private count = 0;

  add(xid: number): void {
    this.xids[this.count++ % REMEMBERED_COMMITS] = xid;
  }

  /** Forgets the commits once a query has seen them all, since every later query sees them too. */
  areSeenBy(visibility: TxidSnapshot): boolean {
    if (!this.xids.subarray(0, this.count).every((xid) => visibility.sees(xid))) return false;
    this.count = 0;
    return true;
  }
}

/** A transaction keeps its locks until it is visible, and DDL takes stronger ones than reading and writing rows do. */
const HOLDS_DDL_LOCK = `
  SELECT FROM pg_locks own JOIN pg_locks held USING (virtualtransaction)
  WHERE own.locktype = 'transactionid' AND own.mode = 'ExclusiveLock' AND own.transactionid::text = $1
    AND held.locktype IN ('relation', 'object') AND held.mode NOT IN ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock')
  LIMIT 1`;

/**
 * A commit is streamed before queries can see it: by a moment, or by as long as a synchronous standby takes. After a
 * while the task starts over instead, because the standby that the commit waits for may be this very connector.
 */
export class CommitWaiter {
  private withoutDdl: number | null = null;
  private latest: TxidSnapshot | null = null;

  constructor(
    private readonly scope: Scope,
    private readonly db: Queryable,
  ) {}

  /** Answers from the last query, without a new one. */
  isKnownVisible(xid: number): boolean {
    return this.latest?.sees(xid) ?? false;
  }

  async untilVisible(xid: number | null): Promise<void> {
    if (xid === null || this.isKnownVisible(xid)) return;
    const deadline = performance.now() + MAX_WAIT_MS;
    const backoff = new Backoff(1, MAX_PAUSE_MS);
    while (!(await this.isVisible(xid))) {
      if (performance.now() > deadline) {
        throw postgresError.COMMIT_NOT_VISIBLE(
          'A streamed transaction is still not visible to queries, so its tables cannot be read as it left them. ' +
            'Check the standbys in synchronous_standby_names, and that it does not match this connector.',
        );
      }
      await backoff.wait(this.scope.signal);
    }
  }

  /** Waits only for a transaction that may have changed the catalog. */
  async untilCatalogVisible(xid: number): Promise<void> {
    if (xid === this.withoutDdl || this.isKnownVisible(xid) || (await this.isVisible(xid))) return;
    const locks = await this.db.query('read the locks of a streamed transaction', HOLDS_DDL_LOCK, [`${xid}`]);
    if (locks.length > 0) return this.untilVisible(xid);
    this.withoutDdl = xid;
  }

  private async isVisible(xid: number): Promise<boolean> {
    this.latest = await TxidSnapshot.read(this.db);
    return this.latest.sees(xid);
  }
}
