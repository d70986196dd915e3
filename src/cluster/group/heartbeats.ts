import { ConnectError, LONGEST_TIMER_MS, sleep, withTimeout } from '../../api/index.js';
import { ErrorCode, type GroupClient, KafkaError } from '../../kafka/index.js';

const RETRY_DELAY_MS = 250;
/** The lease ends a little before the coordinator's session, to leave time for stopping. */
const LEASE_FRACTION = 0.9;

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

  constructor(
    private readonly group: GroupClient,
    private readonly options: HeartbeatOptions,
  ) {}

  follow(membership: Membership | null): void {
    this.membership = membership;
  }

  /** The coordinator was seen to know this member, in answer to a request sent at that time. */
  renewLease(sentAt: number): void {
    clearTimeout(this.lease);
    const remainingMs = sentAt + this.options.sessionTimeoutMs * LEASE_FRACTION - performance.now();
    this.lease = setTimeout(this.options.onLeaseExpired, Math.min(Math.max(0, remainingMs), LONGEST_TIMER_MS));
  }

  async run(signal: AbortSignal): Promise<void> {
    let answered = true;
    while (!signal.aborted) {
      await sleep(answered ? this.options.intervalMs : RETRY_DELAY_MS, signal).catch(() => {});
      answered = this.membership === null || (await this.beat(this.membership, signal));
    }
    clearTimeout(this.lease);
  }

  private async beat(membership: Membership, parent: AbortSignal): Promise<boolean> {
    const { sessionTimeoutMs, onRebalance, onUnknownMember } = this.options;
    const sentAt = performance.now();
    const send = (signal: AbortSignal): Promise<void> =>
      this.group.heartbeat(membership.memberId, membership.generation, signal);
    try {
      await withTimeout(sessionTimeoutMs, () => new ConnectError('No answer to a heartbeat'), send, parent);
      this.renewLease(sentAt);
      return true;
    } catch (error) {
      const code = error instanceof KafkaError ? error.code : null;
      if (code === ErrorCode.REBALANCE_IN_PROGRESS) this.renewLease(sentAt);
      if (code === ErrorCode.UNKNOWN_MEMBER_ID) onUnknownMember(membership);
      else if (code === ErrorCode.REBALANCE_IN_PROGRESS || code === ErrorCode.ILLEGAL_GENERATION)
        onRebalance(membership);
      else return false;
      return true;
    }
  }
}
