import { Condition } from '../../support/waiting.js';

/** Stands for some records until they are acknowledged. Batches made from the same records share one. */
export interface PendingAck {
  readonly serial: number;
  holders: number;
}

interface Waiter {
  readonly serial: number;
  resolve(): void;
  reject(error: Error): void;
}

/** Knows how many bytes are unacknowledged, and when all records up to some moment are acknowledged. */
export class AckTracker {
  bytes = 0;
  failure: Error | null = null;
  readonly changed = new Condition();
  /** Oldest first. */
  private readonly open = new Set<PendingAck>();
  private waiters: Waiter[] = [];
  private lastSerial = 0;

  claim(shared: PendingAck | null): PendingAck {
    const claim = shared ?? { serial: ++this.lastSerial, holders: 0 };
    claim.holders++;
    this.open.add(claim);
    return claim;
  }

  settle(claim: PendingAck, bytes: number): void {
    this.bytes -= bytes;
    if (--claim.holders === 0) this.open.delete(claim);
    const [oldest] = this.open;
    const firstBlocked = this.waiters.findIndex(({ serial }) => oldest !== undefined && serial >= oldest.serial);
    for (const { resolve } of this.waiters.splice(0, firstBlocked < 0 ? this.waiters.length : firstBlocked)) resolve();
    this.changed.notify();
  }

  acknowledged(): Promise<void> {
    if (this.failure) return Promise.reject(this.failure);
    if (this.open.size === 0) return Promise.resolve();
    return new Promise((resolve, reject) => this.waiters.push({ serial: this.lastSerial, resolve, reject }));
  }

  fail(error: Error): void {
    this.failure = error;
    for (const { reject } of this.waiters) reject(error);
    this.waiters = [];
    this.changed.notify();
  }
}
