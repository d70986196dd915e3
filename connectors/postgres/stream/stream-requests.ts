import { type ConnectRecord, messageOf, type RowKey, type SnapshotRequest } from 'penstock/api';
import { commonError, isRetriable } from '#src/support/error-codes.js';
import { RequestQueue } from '#src/support/request-queue.js';
import { resolveTables } from '#src/support/resending.js';
import { checkFilter } from '../../postgres-client/row-filter.js';
import type { TaskParts } from '../capture/capture.js';
import { type CapturedTable, fromSql } from '../capture/captured-table.js';
import { allowedResend } from '../capture/state.js';
import { qualifiedName } from '../config/filters.js';
import { BEGIN_CHUNK } from '../incremental/chunk-reader.js';
import { KeyResend } from '../incremental/key-resend.js';
import type { StreamPosition } from '../position/stream-position.js';
import { type Connection, withConnection } from '../server/connection.js';
import type { SnapshotJob } from '../signals/signal-state.js';
import { awaitFlush, estimateRows, lsnAfterSnapshot } from '../snapshot/transaction.js';
import type { SignalHandler } from './signal-handler.js';

/** What a request does between the stream's transactions. */
interface Work {
  readonly isDue: boolean;
  /** Resolves to true once it is done. */
  step(records: ConnectRecord[]): Promise<boolean>;
}

const once = (step: (records: ConnectRecord[]) => void | Promise<void>): Work => ({
  isDue: true,
  step: async (records) => {
    await step(records);
    return true;
  },
});

async function checkCondition(connection: Connection, table: CapturedTable, where: string): Promise<void> {
  const explain = async (sql: string): Promise<string[]> => {
    const lines: string[] = [];
    try {
      await connection.eachRow(`apply the condition to ${qualifiedName(table)}`, sql, [], ([line]) =>
        lines.push(line ?? ''),
      );
    } catch (error) {
      throw isRetriable(error) ? error : commonError.INVALID_SNAPSHOT(messageOf(error));
    }
    return lines;
  };
  await checkFilter(explain, fromSql(table), where);
}

/** Carries out what the worker's routes ask of a streaming task. */
export class StreamRequests {
  readonly queue = new RequestQueue<Work>();

  /** `askPosition` has the server report how far it has read, which also wakes a poll that waits for it. */
  constructor(
    private readonly parts: TaskParts,
    private readonly position: StreamPosition,
    private readonly signals: SignalHandler,
    private readonly askPosition: () => void,
  ) {}

  get isDue(): boolean {
    return !this.queue.isEmpty && this.queue.pending.some(({ isDue }) => isDue);
  }

  /** Call it only between transactions. A request that fails does not fail the task. */
  async step(records: ConnectRecord[]): Promise<void> {
    const { queue } = this;
    const work = queue.pending.find(({ isDue }) => isDue);
    if (!work) return;
    try {
      if (await work.step(records)) queue.finish(work);
      else this.askPosition();
    } catch (error) {
      this.parts.scope.signal.throwIfAborted();
      queue.fail(work, error);
    }
  }

  /** The checks run on a connection of their own, so that the stream does not wait for them. */
  async startSnapshot({ id, tables: names, where }: SnapshotRequest, signal: AbortSignal): Promise<void> {
    const { scope, capture } = this.parts;
    // The request may name a table that has only just been created.
    await this.run(
      once(() => capture.refresh()),
      signal,
    );
    const captured = new Map(capture.plan.tables.map((table) => [qualifiedName(table), table]));
    const tables = resolveTables(names, [...captured.keys()]).map((name) => captured.get(name) as CapturedTable);
    const keyless = tables.filter(({ recordKey }) => recordKey.length === 0);
    for (const table of keyless) this.checkKeyless(table, where);
    const requestedAt = new Date().toISOString();
    const jobs: SnapshotJob[] = [];
    await withConnection({ ...scope, signal: AbortSignal.any([signal, scope.signal]) }, 'sql', async (connection) => {
      await connection.query('check the request', BEGIN_CHUNK);
      for (const table of tables) {
        if (where !== null) await checkCondition(connection, table, where);
        const estimatedRows = where === null ? await estimateRows(connection, table) : null;
        const request = { estimatedRows, ...(keyless.includes(table) && { isBackfill: true }) };
        jobs.push({
          signalId: id,
          table: qualifiedName(table),
          filter: where,
          surrogateKey: null,
          requestedAt,
          request,
        });
      }
    });
    const begin = (records: ConnectRecord[]): void => {
      this.signals.requireRoomFor(jobs);
      for (const table of keyless) capture.resend(table, 'truncate', 'a snapshot of it was asked for');
      this.signals.incremental.add(records, jobs);
    };
    await this.run(once(begin), signal);
  }

  cancelSnapshot(id: string, signal: AbortSignal): Promise<void> {
    return this.run(
      once((records) => this.signals.incremental.cancel(records, id)),
      signal,
    );
  }

  resendRows(table: string, keys: readonly RowKey[], signal: AbortSignal): Promise<void> {
    const resend = new KeyResend(this.parts, this.position, this.signals.incremental, table, keys);
    return this.run(resend, signal).finally(() => resend.close());
  }

  async flush(signal: AbortSignal): Promise<void> {
    const { position, signals } = this;
    const { scope, capture, db } = this.parts;
    const lsn = await lsnAfterSnapshot(db);
    await awaitFlush(db, lsn, AbortSignal.any([signal, scope.signal]));
    await this.run(
      once(() => capture.refresh()),
      signal,
    );
    const caughtUp: Work = {
      get isDue() {
        return position.boundary >= lsn && capture.pendingTables.size === 0 && signals.resentTables.length === 0;
      },
      step: async () => true,
    };
    await this.run(caughtUp, signal);
  }

  /** Rows with no key cannot replace their earlier selves, so a truncate must go before them. */
  private checkKeyless(table: CapturedTable, where: string | null): void {
    const doubled = `${qualifiedName(table)} has no key, so its readers would have the rows twice.`;
    if (where !== null) {
      throw commonError.INVALID_SNAPSHOT(`${doubled} With no condition, the whole table follows a truncate.`);
    }
    if (allowedResend(this.parts.scope.settings, table, 'truncate')) return;
    throw commonError.INVALID_SNAPSHOT(
      `${doubled} The connector's skipped.operations or snapshot settings do not let it send a truncate first.`,
    );
  }

  private run(work: Work, signal: AbortSignal): Promise<void> {
    const answered = this.queue.add(work, signal);
    this.askPosition();
    return answered;
  }
}
