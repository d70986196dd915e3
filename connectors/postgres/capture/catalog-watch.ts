import type { Lsn } from '../protocol/lsn.js';
import type { Capture } from './capture.js';

const INTERVAL_MS = { least: 1000, most: 10_000 };
/** A large catalog is read less often, so that it takes about this part of the time at most. */
const SHARE_OF_TIME = 1 / 30;

/** The stream says nothing of a table that is not published, nor of most DDL, so the catalog is looked at regularly. */
export class CatalogWatch {
  private dueAt = performance.now() + INTERVAL_MS.least;
  private checkedAt: Lsn | null = null;
  /** A commit is in the WAL a moment before queries see it, so the last write is followed by one more look. */
  private isSettled = false;

  constructor(private readonly capture: Capture) {}

  /** `streamAt` is null during a snapshot. DDL writes WAL, so a server that writes none is left alone. */
  isDue(streamAt: Lsn | null): boolean {
    const isIdle = streamAt !== null && streamAt === this.checkedAt && this.isSettled && !this.capture.isPublishing;
    return !isIdle && performance.now() >= this.dueAt;
  }

  async check(streamAt: Lsn | null): Promise<void> {
    const began = performance.now();
    await this.capture.refresh();
    if (streamAt !== null) this.capture.streamPassed(streamAt);
    this.isSettled = streamAt === this.checkedAt;
    this.checkedAt = streamAt;
    const now = performance.now();
    this.dueAt = now + Math.min(INTERVAL_MS.most, Math.max(INTERVAL_MS.least, (now - began) / SHARE_OF_TIME));
  }
}
