import { Condition } from '../../support/waiting.js';

/**
 * Stands for some records until they are acknowledged. The batches that those records are split or placed into share
 * it.
 */
export interface PendingAck {
  readonly serial: number;
  batches: number;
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
  /** The records that are not yet acknowledged, oldest first. */
  private readonly open = new Set<PendingAck>();
  private waiters: Waiter[] = [];
  private lastSerial = 0;

  track(shared: PendingAck | null): PendingAck {
    const pending = shared ?? { serial: ++this.lastSerial, batches: 0 };
    pending.batches++;
    this.open.add(pending);
    return pending;
  }

  acknowledge(pending: PendingAck, bytes: number): void {
    this.bytes -= bytes;
    if (--pending.batches === 0) this.open.delete(pending);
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
