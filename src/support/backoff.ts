import { MAX_TIMER_MS, sleep } from '../api/sleep.js';

/** The part of each delay that is left to chance, so that clients which failed together do not retry together. */
const JITTER = 0.2;

/** The delay after `failures` earlier failures in a row. It doubles each time, and is never longer than `maxMs`. */
export function backoffMs(failures: number, firstMs: number, maxMs: number): number {
  const doubled = firstMs * 2 ** Math.min(failures, 40);
  return Math.ceil(Math.min(doubled, maxMs, MAX_TIMER_MS) * (1 - JITTER * Math.random()));
}

/** Counts the failures in a row of something that is retried. */
export class Backoff {
  failures = 0;

  constructor(
    private readonly firstMs: number,
    private readonly maxMs: number,
  ) {}

  nextDelayMs(): number {
    return backoffMs(this.failures++, this.firstMs, this.maxMs);
  }

  wait(signal: AbortSignal): Promise<void> {
    return sleep(this.nextDelayMs(), signal);
  }

  reset(): void {
    this.failures = 0;
  }
}
