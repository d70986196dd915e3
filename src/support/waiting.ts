import { setMaxListeners } from 'node:events';
import { MAX_TIMER_MS } from '../api/sleep.js';

/** Stops waiting when the signal aborts. The work itself goes on. */
export function abortable<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => reject(signal.reason);
    if (signal.aborted) onAbort();
    else signal.addEventListener('abort', onAbort, { once: true });
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', onAbort));
  });
}

/**
 * Runs `work` with a signal that aborts with the parent, or with `timedOut()` once the time is up. Unlike
 * `AbortSignal.any`, it leaves nothing behind on a long-lived parent.
 */
export async function withTimeout<T>(
  ms: number,
  timedOut: () => Error,
  work: (signal: AbortSignal) => Promise<T>,
  parent?: AbortSignal,
): Promise<T> {
  parent?.throwIfAborted();
  const controller = new AbortController();
  // Work may fan out over many tasks or topics, which Node would report as a leak.
  setMaxListeners(0, controller.signal);
  const follow = (): void => controller.abort(parent?.reason);
  const timer = setTimeout(() => controller.abort(timedOut()), Math.min(ms, MAX_TIMER_MS));
  parent?.addEventListener('abort', follow, { once: true });
  try {
    return await abortable(work(controller.signal), controller.signal);
  } finally {
    clearTimeout(timer);
    parent?.removeEventListener('abort', follow);
  }
}

/** Lets code wait for a state that other code changes. Whoever changes it calls `notify`. */
export class Condition {
  private readonly waiters = new Set<() => void>();

  notify(): void {
    for (const check of this.waiters) check();
  }

  /** Resolves once `holds` is true. Rejects if it throws, or when the signal aborts. */
  until(holds: () => boolean, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const check = (): void => {
        try {
          if (!holds()) {
            signal?.throwIfAborted();
            return;
          }
          resolve();
        } catch (error) {
          reject(error);
        }
        this.waiters.delete(check);
        signal?.removeEventListener('abort', check);
      };
      this.waiters.add(check);
      signal?.addEventListener('abort', check);
      check();
    });
  }
}

/** Runs steps one at a time, in the order they were given. A step that fails does not hold up the next. */
export class SerialQueue {
  private last: Promise<unknown> = Promise.resolve();

  run<T>(step: () => Promise<T>): Promise<T> {
    const result = this.last.then(step);
    this.last = result.catch(() => {});
    return result;
  }

  /** Resolves when the steps given so far have ended. */
  async idle(): Promise<void> {
    await this.last;
  }
}

/** Lets only so many pieces of work run at once. The rest wait in order. */
export class Limiter {
  private running = 0;
  private readonly waiting: (() => void)[] = [];

  constructor(private readonly limit: number) {}

  async run<T>(work: () => Promise<T>): Promise<T> {
    if (this.running < this.limit) this.running++;
    else await new Promise<void>((resolve) => this.waiting.push(resolve));
    try {
      return await work();
    } finally {
      const next = this.waiting.shift();
      if (next) next();
      else this.running--;
    }
  }
}
