import { EventEmitter, once } from 'node:events';
import { ConnectError } from '../../api/index.js';
import { MAX_TIMER_MS } from '../../api/sleep.js';

/** `drain` sends what was polled and stores its offsets. `abandon` is for work that another worker may now own. */
export type StopMode = 'drain' | 'abandon';

/** What the worker wants of a task. It exists before the task does, so that no request is missed. */
export class TaskControl extends EventEmitter<{ pauseChanged: []; forgetTopics: [] }> {
  abandoned = false;
  private readonly stopper = new AbortController();
  private readonly halter = new AbortController();
  /** Tells the task to stop polling. */
  readonly stopping: AbortSignal = this.stopper.signal;
  /** Ends every wait for Kafka, when the time for draining is up. */
  readonly halted: AbortSignal = this.halter.signal;

  constructor(
    public paused: boolean,
    private readonly drainTimeoutMs: number,
  ) {
    super();
  }

  setPaused(paused: boolean): void {
    this.paused = paused;
    this.emit('pauseChanged');
  }

  /** Rejects once the signal aborts, by default when the task is asked to stop. */
  async untilResumed(signal = this.stopping): Promise<void> {
    while (this.paused && !signal.aborted) await once(this, 'pauseChanged', { signal }).catch(() => {});
    signal.throwIfAborted();
  }

  stop(mode: StopMode): void {
    this.abandoned ||= mode === 'abandon';
    this.stopper.abort(new ConnectError('The task was asked to stop'));
    const halt = (reason: string): void => this.halter.abort(new ConnectError(reason));
    if (this.abandoned) halt('The worker has lost its place in the group');
    else {
      const delay = Math.min(this.drainTimeoutMs, MAX_TIMER_MS);
      setTimeout(halt, delay, 'Kafka took longer than offset.flush.timeout.ms').unref();
    }
  }
}
