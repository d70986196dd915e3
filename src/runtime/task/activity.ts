import type { ActivityReport } from '../../api/report.js';

export interface WaitState {
  readonly what: string;
  readonly since: number;
}

interface Waiter {
  readonly wait: WaitState | null;
}

const isoTime = (ms: number | null | undefined): string | null => (ms ? new Date(ms).toISOString() : null);

/** Tells a task that has nothing to do from one that cannot go on. It is told of batches, and keeps no timer. */
export class Activity {
  private readonly parts: Waiter[] = [];
  private isStarting = true;
  private step: WaitState | null = { what: 'its start to finish', since: Date.now() };
  private setback: WaitState | null = null;
  private lastRecordAt: number | null = null;
  private unacknowledged: WaitState | null = null;
  /** When the first records went out that `unacknowledged` does not cover. */
  private laterSentAt: number | null = null;

  constructor(private readonly stalledAfterMs: number) {}

  /** The failure that the task is waiting out. */
  retryingAfter: string | null = null;

  /** The task begins to wait for something else. Null is for new data, which is no stall. */
  waitFor(what: string | null): void {
    this.step = what === null ? null : { what, since: Date.now() };
  }

  /** The connector's own word on the present wait. */
  explain(what: string | null): void {
    if (what !== null || !this.isStarting)
      this.step = what === null ? null : { what, since: this.step?.since ?? Date.now() };
    else this.waitFor('its start to finish');
  }

  started(): void {
    this.isStarting = false;
    this.step = null;
    this.recovered();
  }

  retry(failure: string): void {
    this.retryingAfter = failure;
    this.setback = { what: `another try, after: ${failure}`, since: this.setback?.since ?? Date.now() };
  }

  recovered(): void {
    this.retryingAfter = this.setback = null;
  }

  sawRecords(): void {
    this.lastRecordAt = Date.now();
  }

  /** A producer with room takes records at once even while Kafka is away, so only their age shows the outage. */
  sent(producer: { acknowledged(): Promise<void> }, since = Date.now()): void {
    if (this.unacknowledged) {
      this.laterSentAt ??= since;
      return;
    }
    this.unacknowledged = { what: 'Kafka to acknowledge records', since };
    const settled = (): void => {
      const { laterSentAt } = this;
      this.unacknowledged = this.laterSentAt = null;
      if (laterSentAt !== null) this.sent(producer, laterSentAt);
    };
    producer.acknowledged().then(settled, settled);
  }

  /** For a part of the task that has waits of its own, beside the task's step. */
  watch(part: Waiter): void {
    this.parts.push(part);
  }

  report(isPaused: boolean): ActivityReport {
    const longAgo = Date.now() - this.stalledAfterMs;
    const waits = [this.unacknowledged, this.step, ...this.parts.map(({ wait }) => wait)];
    const overdue = waits.find((wait) => wait && wait.since <= longAgo);
    const stall = this.setback ?? overdue;
    const lastRecordAt = isoTime(this.lastRecordAt);
    const as = (state: ActivityReport['state'], wait?: WaitState | null): ActivityReport => ({
      state,
      waitingFor: wait?.what ?? null,
      waitingSince: isoTime(wait?.since),
      lastRecordAt,
    });
    if (isPaused) return as('paused');
    if (stall) return as('stalled', stall);
    if (this.isStarting) return as('starting', this.step);
    return as(this.step || (this.lastRecordAt ?? 0) > longAgo ? 'working' : 'idle');
  }
}
