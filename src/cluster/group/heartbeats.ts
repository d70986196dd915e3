import { ConnectError, sleep } from '../../api/index.js';
import { MAX_TIMER_MS } from '../../api/sleep.js';
import { ErrorCode, type GroupClient, KafkaError } from '../../kafka/index.js';
import { withTimeout } from '../../support/waiting.js';

const RETRY_DELAY_MS = 250;
/** Only a heartbeat's answer tells of a rebalance, so the interval adds to every handover of work. */
const LONGEST_INTERVAL_MS = 500;
/** While a rebalance is expected, for the length of one usual interval. */
const HURRIED_INTERVAL_MS = 50;
/** The lease ends a little before the coordinator's session, to leave time for stopping. */
const LEASE_FRACTION = 0.9;
/** A silent connection is replaced while there is still time to keep the lease. */
const PATIENCE_FRACTION = 0.4;

export interface Membership {
  readonly memberId: string;
  readonly generation: number;
}

export interface HeartbeatOptions {
  readonly intervalMs: number;
  readonly sessionTimeoutMs: number;
  /** Each call names the membership that the coordinator answered for, which a rebalance may since have replaced. */
  onRebalance(membership: Membership): void;
  onUnknownMember(membership: Membership): void;
  /** The coordinator may by now have given this worker's work to others. */
  onLeaseExpired(): void;
}

/** Keeps the worker's session alive, also during a rebalance, and tells when it can no longer be sure of it. */
export class Heartbeats {
  private membership: Membership | null = null;
  private lease: NodeJS.Timeout | undefined;
  private leaseEnd: number | null = null;
  private hurriedUntil = 0;
  private pause = new AbortController();

  constructor(
    private readonly group: GroupClient,
    private readonly options: HeartbeatOptions,
  ) {}

  follow(membership: Membership | null): void {
    this.membership = membership;
  }

  /** The coordinator was seen to know this member, in answer to a request sent at that time. */
  renewLease(sentAt: number): void {
    const end = sentAt + this.options.sessionTimeoutMs * LEASE_FRACTION;
    // The answer to an old heartbeat may come after that to a join.
    if (end <= (this.leaseEnd ?? performance.now())) return;
    clearTimeout(this.lease);
    this.leaseEnd = end;
    this.lease = setTimeout(() => this.expire(), Math.min(Math.max(0, end - performance.now()), MAX_TIMER_MS));
  }

  /** A process that wakes from a freeze may get to other work before the lease's timer. */
  checkLease(): void {
    if (this.leaseEnd !== null && performance.now() >= this.leaseEnd) this.expire();
  }

  hurry(): void {
    const now = performance.now();
    if (now >= this.hurriedUntil) this.pause.abort();
    this.hurriedUntil = now + LONGEST_INTERVAL_MS;
  }

  async run(signal: AbortSignal): Promise<void> {
    signal.addEventListener('abort', () => this.pause.abort());
    let answered = true;
    while (!signal.aborted) {
      if (this.pause.signal.aborted) this.pause = new AbortController();
      await sleep(answered ? this.intervalMs() : RETRY_DELAY_MS, this.pause.signal).catch(() => {});
      answered = this.membership === null || (await this.beat(this.membership, signal));
    }
    clearTimeout(this.lease);
  }

  private intervalMs(): number {
    const longestMs = performance.now() < this.hurriedUntil ? HURRIED_INTERVAL_MS : LONGEST_INTERVAL_MS;
    return Math.min(this.options.intervalMs, longestMs);
  }

  private expire(): void {
    clearTimeout(this.lease);
    this.leaseEnd = null;
    this.options.onLeaseExpired();
  }

  private async beat(membership: Membership, parent: AbortSignal): Promise<boolean> {
    const { sessionTimeoutMs, onRebalance, onUnknownMember } = this.options;
    const sentAt = performance.now();
    const send = (signal: AbortSignal): Promise<void> =>
      this.group.heartbeat(membership.memberId, membership.generation, signal);
    try {
      await withTimeout(
        sessionTimeoutMs * PATIENCE_FRACTION,
        () => new ConnectError('No answer to a heartbeat'),
        send,
        parent,
      );
      this.renewLease(sentAt);
      return true;
    } catch (error) {
      const code = error instanceof KafkaError ? error.errorCode : null;
      if (code === ErrorCode.REBALANCE_IN_PROGRESS) this.renewLease(sentAt);
      if (code === ErrorCode.UNKNOWN_MEMBER_ID) onUnknownMember(membership);
      else if (code === ErrorCode.REBALANCE_IN_PROGRESS || code === ErrorCode.ILLEGAL_GENERATION)
        onRebalance(membership);
      else return false;
      return true;
    }
  }
}
