import type { Progress } from './operation.js';

const REPORT_INTERVAL_MS = 100;

/** Counts the rows of an operation's steps, and passes the count on now and then. */
export class ProgressMeter {
  private progress: Progress = { step: '', done: 0, total: null };
  private reportedAt = 0;

  constructor(private readonly onProgress: (progress: Progress) => void) {}

  begin(step: string, total: number | null = null): void {
    this.progress = { step, done: 0, total };
    this.report();
  }

  /** A total that was only an estimate grows with the count. */
  add(count: number): void {
    const { step, done, total } = this.progress;
    this.progress = { step, done: done + count, total: total === null ? null : Math.max(total, done + count) };
    if (performance.now() - this.reportedAt >= REPORT_INTERVAL_MS) this.report();
  }

  private report(): void {
    this.reportedAt = performance.now();
    this.onProgress(this.progress);
  }
}
