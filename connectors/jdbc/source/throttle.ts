import { sleep } from 'penstock/api';

/** Holds a task's reads to a number of rows a second. */
export class Throttle {
  private paidUntil = 0;

  /** A rate of 0 is no limit. */
  constructor(
    readonly rowsPerSecond: number,
    private readonly signal: AbortSignal,
  ) {}

  async spend(rows: number): Promise<void> {
    if (this.rowsPerSecond === 0) return;
    const now = performance.now();
    // A pause earns at most a tenth of a second, which makes up for timers that fire late.
    this.paidUntil = Math.max(this.paidUntil, now - 100) + (1000 * rows) / this.rowsPerSecond;
    if (this.paidUntil > now) await sleep(this.paidUntil - now, this.signal);
  }
}
