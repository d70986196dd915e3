import { randomUUID } from 'node:crypto';
import { type LiveRow, type LiveSource, type LiveTable, messageOf, type RowKey, sleep } from '../../api/index.js';
import type { OperationServices } from '../../runtime/calls/operations.js';
import type { TaskRequest } from '../../runtime/task/task-requests.js';
import { isRetriable } from '../../support/error-codes.js';
import { abortable, withTimeout } from '../../support/waiting.js';
import { toolError } from '../error-codes.js';
import type { ProgressMeter } from '../progress-meter.js';
import { findReadable, lookupBatches, type WantedRow } from './row-keys.js';

const CHECK_INTERVAL_MS = 250;
const FLUSH_RETRY_MS = 2000;
/** A task is given this long to come back in the middle of a repair, as after a rebalance. */
const RESEND_TIMEOUT_MS = 60_000;

/** A source's tables, together with its running tasks. */
export class RunningSource {
  constructor(
    private readonly name: string,
    readonly live: LiveSource,
    private readonly services: OperationServices,
    /** How long the connectors may take to catch up. */
    readonly waitMs: number,
    private readonly signal: AbortSignal,
  ) {}

  find(table: LiveTable, keys: readonly RowKey[], onUnreadable?: (key: RowKey) => void): Promise<readonly LiveRow[]> {
    return findReadable(keys, async (some) => (await this.live.find?.(table, some)) ?? [], onUnreadable);
  }

  /**
   * Resolves to whether Kafka has every change up to the last reading by the deadline. A task that cannot be asked to
   * flush, such as a JVM's, is known by the offsets that it stores in its own time.
   */
  async catchUp(deadline: number): Promise<boolean> {
    const { live, signal } = this;
    for (let flushAt = 0; !(await live.isDelivered()); await sleep(CHECK_INTERVAL_MS, signal)) {
      if (performance.now() >= deadline) return false;
      if (performance.now() < flushAt) continue;
      if (await this.flush(this.name, deadline)) return true;
      flushAt = performance.now() + FLUSH_RETRY_MS;
    }
    return true;
  }

  /** For what the source has been asked to send, which no reading of its tables shows. */
  flushOwn(deadline: number): Promise<boolean> {
    return this.flush(this.name, deadline);
  }

  /** Resolves to whether all of a connector's tasks have stored their offsets. */
  async flush(connector: string, deadline: number): Promise<boolean> {
    const ask = (): Promise<unknown> => this.services.askTasks(connector, { kind: 'flush' });
    try {
      await withTimeout(Math.max(1, deadline - performance.now()), () => new Error('No answer'), ask, this.signal);
      return true;
    } catch {
      this.signal.throwIfAborted();
      return false;
    }
  }

  /** Has the task send these rows, or their deletions, and resolves to how many it took. */
  async resend(table: LiveTable, rows: Iterable<WantedRow>, meter: ProgressMeter): Promise<number> {
    let sent = 0;
    for (const batch of lookupBatches(rows)) {
      await this.askWithRetries({ kind: 'resendRows', table: table.name, keys: batch.map(({ key }) => key) });
      sent += batch.length;
      meter.add(batch.length);
    }
    return sent;
  }

  resendTable(table: LiveTable): Promise<void> {
    return this.askWithRetries({
      kind: 'startSnapshot',
      snapshot: { id: randomUUID(), tables: [table.name], where: null },
    });
  }

  private async askWithRetries(request: TaskRequest): Promise<void> {
    const deadline = performance.now() + Math.min(this.waitMs, RESEND_TIMEOUT_MS);
    for (;;) {
      try {
        await abortable(this.services.askTasks(this.name, request), this.signal);
        return;
      } catch (error) {
        if (isRetriable(error) && performance.now() < deadline) await sleep(FLUSH_RETRY_MS, this.signal);
        else throw this.signal.aborted ? error : toolError.TASK_REFUSED(`The repair cannot go on. ${messageOf(error)}`);
      }
    }
  }
}
