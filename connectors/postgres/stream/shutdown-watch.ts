import { SqlState, sqlState } from '../../postgres-client/failures.js';
import type { Queryable } from '../server/connection.js';

const PROBE_INTERVAL_MS = 2000;

/**
 * A server that is shutting down first sends its whole backlog, and says so only at the end of it. A reader that is
 * behind or held up would keep it waiting, so such a reader asks on another connection.
 */
export class ShutdownWatch {
  private probedAt = performance.now();
  private isProbing = false;

  constructor(
    private readonly db: Queryable,
    private readonly onShutdown: () => void,
  ) {}

  /** Call it regularly while the stream is not idle. */
  check(): void {
    if (this.isProbing || performance.now() - this.probedAt < PROBE_INTERVAL_MS) return;
    this.isProbing = true;
    void this.probe();
  }

  private async probe(): Promise<void> {
    try {
      await this.db.query('answer', 'SELECT');
    } catch (error) {
      if (sqlState(error) === SqlState.cannotConnectNow) this.onShutdown();
    }
    this.isProbing = false;
    this.probedAt = performance.now();
  }
}
