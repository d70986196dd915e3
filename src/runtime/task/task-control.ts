import { EventEmitter, once } from 'node:events';
import { ConnectError } from '../../api/index.js';
import { MAX_TIMER_MS } from '../../api/sleep.js';
import type { WorkerSettings } from '../../config/settings/worker-settings.js';
import { withTimeout } from '../../support/waiting.js';
import { runtimeError } from '../error-codes.js';
import type { Lease } from './lease.js';

const FLUSH_TIMED_OUT = 'Kafka took longer than offset.flush.timeout.ms';

export const taskEnded = (): Error => runtimeError.TASK_STOPPED('The task has ended');

/** `drain` sends what was polled and stores its offsets. `abandon` is for work that another worker may now own. */
export type StopMode = 'drain' | 'abandon';

/** What the worker wants of a task. The control exists before the task does, so that no request is missed. */
export class TaskControl extends EventEmitter<{ pauseChanged: []; forgetTopics: []; abandoned: [] }> {
  wasAskedToStop = false;
  abandoned = false;
  private leaseTimer: NodeJS.Timeout | undefined;
  private readonly stopper = new AbortController();
  private readonly halter = new AbortController();
  /** Tells the task to stop polling. */
  readonly stopping: AbortSignal = this.stopper.signal;
  /** Ends every wait for Kafka, when the time for draining is up. */
  readonly halted: AbortSignal = this.halter.signal;

  constructor(
    public paused: boolean,
    private readonly drainTimeoutMs: number,
    private readonly lease: Lease,
    private readonly leaseTerm: bigint,
  ) {
    super();
    this.watchLease();
  }

  /** To be asked just before each write. Abandons the task if another worker may have it by now. */
  holdsLease(): boolean {
    if (!this.abandoned && !this.lease.holds(this.leaseTerm)) this.stop('abandon');
    return !this.abandoned;
  }

  setPaused(paused: boolean): void {
    this.paused = paused;
    this.emit('pauseChanged');
  }

  /** Rejects once the signal aborts, by default when the task is asked to stop. */
  async untilResumed(signal = this.stopping): Promise<void> {
    while (this.paused && !signal.aborted) await once(this, 'pauseChanged', { signal }).catch(() => {});
    this.holdsLease();
    signal.throwIfAborted();
  }

  stop(mode: StopMode): void {
    this.wasAskedToStop = true;
    this.abandoned ||= mode === 'abandon';
    if (this.abandoned) this.emit('abandoned');
    this.stopper.abort(runtimeError.TASK_STOPPED('The task was asked to stop'));
    if (this.abandoned) this.halter.abort(runtimeError.TASK_STOPPED('The worker has lost its place in the group'));
    else {
      const halt = (): void => this.halter.abort(runtimeError.FLUSH_TIMEOUT(FLUSH_TIMED_OUT));
      setTimeout(halt, Math.min(this.drainTimeoutMs, MAX_TIMER_MS)).unref();
    }
  }

  /** Ends whatever still waits on behalf of a task that has stopped or failed. */
  end(): void {
    clearTimeout(this.leaseTimer);
    for (const controller of [this.stopper, this.halter]) controller.abort(taskEnded());
  }

  /** On waking from a freeze, a timer that is due closes the sockets before Node goes on with a half-written request. */
  private watchLease(): void {
    if (!this.holdsLease()) return;
    this.leaseTimer = setTimeout(() => this.watchLease(), Math.min(this.lease.remainingMs, MAX_TIMER_MS)).unref();
  }
}

/** One flush or commit took too long. Under exactly-once, the fate of its transaction is then unknown. */
export class FlushTimeoutError extends ConnectError {}

export function withinFlushTimeout<T>(
  settings: WorkerSettings,
  work: (signal: AbortSignal) => Promise<T>,
  parent?: AbortSignal,
): Promise<T> {
  const tooSlow = (): Error => new FlushTimeoutError(FLUSH_TIMED_OUT, runtimeError.codes.FLUSH_TIMEOUT);
  return withTimeout(settings['offset.flush.timeout.ms'], tooSlow, work, parent);
}
