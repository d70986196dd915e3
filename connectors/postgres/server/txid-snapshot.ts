import { Backoff } from '#src/support/backoff.js';
import type { Scope } from '../config/scope.js';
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
  private readonly next: number;
  private readonly running: ReadonlySet<number>;

  /** `text` is the result of `txid_current_snapshot()`. */
  constructor(readonly text: string) {
    const [, next = '0', running] = text.split(':');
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

/**
 * A commit is streamed before queries can see it: by a moment, or by as long as a synchronous standby takes. The wait
 * is bounded, because the standby that the commit waits for may be this very connector.
 */
export class CommitWaiter {
  private awaited: number | null = null;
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
    if (xid === null || xid === this.awaited || this.isKnownVisible(xid)) return;
    this.awaited = xid;
    const deadline = performance.now() + MAX_WAIT_MS;
    const backoff = new Backoff(1, MAX_PAUSE_MS);
    for (;;) {
      this.latest = await TxidSnapshot.read(this.db);
      if (this.latest.sees(xid)) return;
      if (performance.now() > deadline) break;
      await backoff.wait(this.scope.signal);
    }
    this.scope.log.warn(
      'A streamed transaction is not visible to queries yet, so its tables are read as they were before it. ' +
        'Check the standbys in synchronous_standby_names, and that it does not match this connector.',
    );
  }
}
