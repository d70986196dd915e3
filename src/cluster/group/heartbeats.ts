import { sleep } from '../../api/index.js';
import { MAX_TIMER_MS } from '../../api/sleep.js';
import { ErrorCode, errorCodeOf, type GroupClient, type Membership } from '../../kafka/index.js';
import type { Lease } from '../../runtime/task/lease.js';
import { backoffMs } from '../../support/backoff.js';
import { withTimeout } from '../../support/waiting.js';
import { clusterError } from '../error-codes.js';

const RETRY_DELAY_MS = 250;
/** Only a heartbeat's answer tells of a rebalance, so the interval adds to every handover of work. */
const MAX_INTERVAL_MS = 500;
/** The interval while a rebalance is expected. It applies for the length of one usual interval. */
const FAST_INTERVAL_MS = 50;
/**
 * The lease is the time for which this worker is sure of its session. It ends a little before the session, to leave
 * time for stopping.
 */
const LEASE_FRACTION = 0.9;
/** A silent connection is replaced while there is still time to keep the lease. */
const TIMEOUT_FRACTION = 0.4;

interface HeartbeatOptions {
  readonly intervalMs: number;
  readonly sessionTimeoutMs: number;
  readonly lease: Lease;
  /** Each call names the membership that the coordinator answered for, which a rebalance may since have replaced. */
  onRebalance(membership: Membership): void;
  onUnknownMember(membership: Membership): void;
  /** The coordinator may by now have given this worker's work to others. */
  onLeaseExpired(): void;
}

/** Keeps the worker's session alive, also during a rebalance, and tells when it can no longer be sure of it. */
export class WorkerHeartbeats {
  private membership: Membership | null = null;
  private leaseTimer: NodeJS.Timeout | undefined;
  /** Null from the end of one term of the lease until the coordinator next answers. */
  private term: bigint | null = null;
  private fastUntil = 0;
  private pause = new AbortController();

  constructor(
    private readonly group: GroupClient,
    private readonly options: HeartbeatOptions,
  ) {}

  follow(membership: Membership | null): void {
    this.membership = membership;
  }

  /** Called when the coordinator has accepted a request of this member that was sent at `sentAt`. */
  renewLease(sentAt: number): void {
    const { lease, sessionTimeoutMs } = this.options;
    this.checkLease();
    const leftMs = sentAt + sessionTimeoutMs * LEASE_FRACTION - performance.now();
    // The answer to an old heartbeat may come after that to a join.
    if (leftMs <= (this.term === null ? 0 : lease.remainingMs)) return;
    lease.renew(leftMs);
    this.term ??= lease.term;
    this.watchLease();
  }

  /** Checks without waiting for the timer, since a process that wakes from a freeze may run other work first. */
  checkLease(): void {
    if (this.term === null || this.options.lease.holds(this.term)) return;
    this.revokeLease();
    this.options.onLeaseExpired();
  }

  revokeLease(): void {
    clearTimeout(this.leaseTimer);
    this.term = null;
    this.options.lease.revoke();
  }

  hurry(): void {
    const now = performance.now();
    if (now >= this.fastUntil) this.pause.abort();
    this.fastUntil = now + MAX_INTERVAL_MS;
  }

  async run(signal: AbortSignal): Promise<void> {
    signal.addEventListener('abort', () => this.pause.abort());
    let failures = 0;
    while (!signal.aborted) {
      if (this.pause.signal.aborted) this.pause = new AbortController();
      const delayMs = failures === 0 ? this.intervalMs() : backoffMs(failures - 1, RETRY_DELAY_MS, MAX_INTERVAL_MS);
      await sleep(delayMs, this.pause.signal).catch(() => {});
      const answered = this.membership === null || (await this.beat(this.membership, signal));
      failures = answered ? 0 : failures + 1;
    }
    clearTimeout(this.leaseTimer);
  }

  private intervalMs(): number {
    const maxMs = performance.now() < this.fastUntil ? FAST_INTERVAL_MS : MAX_INTERVAL_MS;
    return Math.min(this.options.intervalMs, maxMs);
  }

  private watchLease(): void {
    clearTimeout(this.leaseTimer);
    this.checkLease();
    if (this.term === null) return;
    this.leaseTimer = setTimeout(() => this.watchLease(), Math.min(this.options.lease.remainingMs, MAX_TIMER_MS));
  }

  private async beat(membership: Membership, parent: AbortSignal): Promise<boolean> {
    const { sessionTimeoutMs, onRebalance, onUnknownMember } = this.options;
    const sentAt = performance.now();
    const send = (signal: AbortSignal): Promise<void> =>
      this.group.heartbeat(membership.memberId, membership.generation, signal);
    const timedOut = (): Error => clusterError.GROUP_UNSETTLED('No answer to a heartbeat');
    try {
      await withTimeout(sessionTimeoutMs * TIMEOUT_FRACTION, timedOut, send, parent);
      this.renewLease(sentAt);
      return true;
    } catch (error) {
      const code = errorCodeOf(error);
      if (code === ErrorCode.REBALANCE_IN_PROGRESS) this.renewLease(sentAt);
      if (code === ErrorCode.UNKNOWN_MEMBER_ID) onUnknownMember(membership);
      else if (code === ErrorCode.REBALANCE_IN_PROGRESS || code === ErrorCode.ILLEGAL_GENERATION)
        onRebalance(membership);
      else return false;
      return true;
    }
  }
}
