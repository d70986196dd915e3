import type { ActivityReport } from '../../api/report.js';
import type { TaskControl } from './task-control.js';

export type RunningState = 'RUNNING' | 'PAUSED';

export interface WaitState {
  readonly what: string;
  readonly since: number;
}

interface WaitingPart {
  readonly wait: WaitState | null;
}

const isoTime = (ms: number | null | undefined): string | null => (ms ? new Date(ms).toISOString() : null);

/** Tells a task that has nothing to do from one that cannot go on. Works by batch, and keeps no timer. */
export class Activity {
  private readonly parts: WaitingPart[] = [];
  private isStarting = true;
  private currentWait: WaitState | null = { what: 'its start to finish', since: Date.now() };
  private retryWait: WaitState | null = null;
  private lastRecordAt: number | null = null;
  private unacknowledged: WaitState | null = null;
  /** When the first records went out that `unacknowledged` does not cover. */
  private laterSentAt: number | null = null;
  private announcedState: RunningState | null = null;
  /** The failure that the task is waiting out. */
  retryingAfter: string | null = null;

  constructor(
    private readonly stalledAfterMs: number,
    private readonly control: TaskControl,
    private readonly onState: (state: RunningState) => void,
  ) {}

  announceState(): void {
    const state = this.control.paused ? 'PAUSED' : 'RUNNING';
    if (state !== this.announcedState) this.onState(state);
    this.announcedState = state;
  }

  /** The task begins to wait for something else. Null means waiting for new data, which is no stall. */
  waitFor(what: string | null): void {
    this.currentWait = what === null ? null : { what, since: Date.now() };
  }

  /** Replaces the description of the present wait by the connector's own. Null withdraws that description. */
  explain(what: string | null): void {
    if (what === null) this.waitFor(this.isStarting ? 'its start to finish' : null);
    else this.currentWait = { what, since: this.currentWait?.since ?? Date.now() };
  }

  started(): void {
    this.isStarting = false;
    this.currentWait = null;
    this.recovered();
    this.announceState();
  }

  retry(failure: string): void {
    this.retryingAfter = failure;
    this.retryWait = { what: `another try, after: ${failure}`, since: this.retryWait?.since ?? Date.now() };
    this.announceState();
  }

  recovered(): void {
    this.retryingAfter = this.retryWait = null;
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

  /** Adds a part of the task, such as its consumer, that has waits of its own. */
  watch(part: WaitingPart): void {
    this.parts.push(part);
  }

  report(): ActivityReport {
    const longAgo = Date.now() - this.stalledAfterMs;
    const waits = [this.unacknowledged, this.currentWait, ...this.parts.map(({ wait }) => wait)];
    const overdue = waits.find((wait) => wait && wait.since <= longAgo);
    const stall = this.retryWait ?? overdue;
    const lastRecordAt = isoTime(this.lastRecordAt);
    const as = (state: ActivityReport['state'], wait?: WaitState | null): ActivityReport => ({
      state,
      waitingFor: wait?.what ?? null,
      waitingSince: isoTime(wait?.since),
      lastRecordAt,
    });
    if (this.control.paused) return as('paused');
    if (stall) return as('stalled', stall);
    if (this.isStarting) return as('starting', this.currentWait);
    return as(this.currentWait || (this.lastRecordAt ?? 0) > longAgo ? 'working' : 'idle');
  }
}
