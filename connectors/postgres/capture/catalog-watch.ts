import type { Lsn } from '../protocol/lsn.js';
import type { Capture } from './capture.js';

const INTERVAL_MS = { min: 1000, max: 10_000 };
/** A large catalog is read less often, so that reading it takes at most about this share of the time. */
const SHARE_OF_TIME = 1 / 30;

/** Polls the catalog, because the stream says nothing of unpublished tables or of most DDL. */
export class CatalogWatch {
  private dueAt = performance.now() + INTERVAL_MS.min;
  private checkedAt: Lsn | null = null;
  /** A commit is in the WAL a moment before queries see it, so the catalog is read once more after the last write. */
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
    this.dueAt = now + Math.min(INTERVAL_MS.max, Math.max(INTERVAL_MS.min, (now - began) / SHARE_OF_TIME));
  }
}
