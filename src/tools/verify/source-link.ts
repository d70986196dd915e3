import { randomUUID } from 'node:crypto';
import {
  DataError,
  type LiveRow,
  type LiveSource,
  type LiveTable,
  messageOf,
  type RowKey,
  sleep,
  type TableLayout,
} from '../../api/index.js';
import type { OperationServices } from '../../runtime/calls/operations.js';
import type { TaskRequest } from '../../runtime/task/task-requests.js';
import { isRetriable } from '../../support/error-codes.js';
import { abortable, withTimeout } from '../../support/waiting.js';
import { toolError } from '../error-codes.js';
import type { ProgressMeter } from '../progress-meter.js';
import type { VerifyRequest } from './report.js';
import type { RoundTrip } from './round-trip.js';
import { batchesOf } from './spilled-list.js';

const CHECK_INTERVAL_MS = 250;
const FLUSH_RETRY_MS = 2000;
/** A task is given this long to come back in the middle of a repair, as after a rebalance. */
const RESEND_TIMEOUT_MS = 60_000;

/** A batch of keys ends at this weight: a thousand small rows, or fewer that are large. */
export const BATCH_WEIGHT = 8 * 1024 * 1024;
const MIN_ROW_WEIGHT = BATCH_WEIGHT / 1000;
/** Keeps a batch's keys below the size of a request. */
const KEY_CHARACTER_WEIGHT = 64;

export interface WantedRow {
  readonly key: RowKey;
  /** How large the row was when it was last read. */
  readonly bytes: number;
}

export const weightOf = (bytes: number, key: RowKey | null): number =>
  Math.max(MIN_ROW_WEIGHT, bytes, KEY_CHARACTER_WEIGHT * (key?.join().length ?? 0));

/** What both kinds of verification work with. */
export interface VerificationContext {
  readonly request: VerifyRequest;
  readonly source: SourceLink;
  readonly trip: RoundTrip;
  readonly meter: ProgressMeter;
  readonly signal: AbortSignal;
}

export const isIgnored = ({ ignore }: VerifyRequest, table: LiveTable, column: string): boolean =>
  ignore.some((name) => `.${table.name}.${column}`.endsWith(`.${name}`));

export function sourceKeyOf({ key }: TableLayout, { cells }: LiveRow): RowKey {
  return key.map(({ cell, kind }) => {
    if (!cells || cells.start(cell) < 0) return null;
    const text = cells.bytes.toString(kind === 'rawBytes' ? 'hex' : 'utf8', cells.start(cell), cells.end(cell));
    return kind === 'rawBytes' ? `\\x${text}` : text;
  });
}

/** Looks keys up, and halves them until those that the database cannot read are found. No row has such a key. */
export async function findReadable<Row>(
  keys: readonly RowKey[],
  find: (keys: readonly RowKey[]) => Promise<readonly Row[]>,
  onUnreadable?: (key: RowKey) => void,
): Promise<readonly Row[]> {
  if (keys.length === 0) return [];
  try {
    return await find(keys);
  } catch (error) {
    if (!(error instanceof DataError)) throw error;
    if (keys.length === 1) onUnreadable?.(keys[0] as RowKey);
    if (keys.length === 1) return [];
    const half = keys.length >> 1;
    const first = await findReadable(keys.slice(0, half), find, onUnreadable);
    return [...first, ...(await findReadable(keys.slice(half), find, onUnreadable))];
  }
}

/** A source's tables, together with its running tasks. */
export class SourceLink {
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
    for (const batch of batchesOf(rows, BATCH_WEIGHT, ({ key, bytes }) => weightOf(bytes, key))) {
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
