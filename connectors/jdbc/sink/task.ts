import {
  messageOf,
  type ReplayedRecord,
  type Report,
  type SinkAssignment,
  type SinkOffset,
  type SinkRecord,
  type SinkTask,
  type SinkTaskContext,
} from 'penstock/api';
import { isRetriable } from '#src/support/error-codes.js';
import { jdbcError } from '../common/error-codes.js';
import type { JdbcSession } from '../db/session.js';
import { connect } from '../drivers/connect.js';
import type { JdbcSinkOptions } from './config/options.js';
import { OffsetsTable } from './offsets/offsets-table.js';
import { Partitions } from './offsets/partitions.js';
import { MysqlTarget } from './targets/mysql/target.js';
import { PostgresTarget } from './targets/postgres/target.js';
import { CheckError, type TargetDatabase } from './targets/target.js';
import { RecordWriter, type WriterMemory } from './writer.js';

const MAX_WARNINGS = 100;
const TRUNCATE_CHECK_INTERVAL_MS = 1000;

export function targetOf(session: JdbcSession, { endpoint }: JdbcSinkOptions): Promise<TargetDatabase> {
  return (endpoint.url.driver === 'postgresql' ? PostgresTarget : MysqlTarget).prepare(session);
}

/** Keeps a session with the destination, and starts afresh from the stored offsets after each outage. */
export class JdbcSinkTask implements SinkTask {
  private target: TargetDatabase | null = null;
  private writer: RecordWriter | null = null;
  private partitions = new Partitions(null);
  /** Whether the last `put` failed, so that an unknown part of its records has been written. */
  private isInterrupted = false;
  private lookedForTruncatesAt = 0;
  private failures = 0;
  /** Whether records are yet to be written, so that a `put` without any does not show that an outage is over. */
  private owesWrite = false;
  private readonly warnings = new Set<string>();
  private readonly memory: WriterMemory = {
    tableStates: new Map(),
    limit: { records: Number.POSITIVE_INFINITY, timedOutAfterMs: 0 },
    rowsRefused: 0,
    rowsNotFound: 0,
    differingTables: new Map(),
    warnOnce: (message) => {
      if (this.warnings.has(message) || this.warnings.size >= MAX_WARNINGS) return;
      this.warnings.add(message);
      this.context.log.warn(message);
    },
  };

  constructor(
    private readonly options: JdbcSinkOptions,
    private readonly context: SinkTaskContext,
    /** Whether other tasks may apply truncates that this one's partitions must allow for. */
    private readonly hasPeers: boolean,
  ) {}

  async open(assignment: SinkAssignment): Promise<void> {
    if (assignment !== this.partitions.assignment) this.partitions = new Partitions(assignment);
    this.writer = null;
    this.isInterrupted = false;
    if (assignment.offsets.length > 0) await this.orRetry(() => this.currentWriter());
  }

  async put(records: readonly SinkRecord[], ends: readonly SinkOffset[] = []): Promise<void> {
    const { partitions } = this;
    const looksForTruncates =
      this.hasPeers &&
      (partitions.assignment?.offsets.length ?? 0) > 0 &&
      performance.now() - this.lookedForTruncatesAt > TRUNCATE_CHECK_INTERVAL_MS;
    const hasNews = ends.some((end) => partitions.cursorOf(end).next !== end.offset) || partitions.overdue().length > 0;
    if (records.length === 0 && !hasNews && !looksForTruncates && !this.isInterrupted) return;
    partitions.beginPut(ends);
    this.owesWrite ||= records.length > 0;
    await this.orRetry(async () => {
      const writer = await this.currentWriter();
      if (this.isInterrupted && partitions.assignment) {
        for (const end of ends) partitions.seek(partitions.cursorOf(end));
      } else {
        await writer.put(records, ends);
        if (records.length > 0) this.owesWrite = false;
      }
      this.isInterrupted = false;
      if (looksForTruncates) await writer.lookForTruncates();
      if (looksForTruncates) this.lookedForTruncatesAt = performance.now();
      if (!this.owesWrite) this.failures = 0;
      if (writer.wantsNewSession) await this.stop();
    });
  }

  async replay(batchId: string, letters: readonly ReplayedRecord[]): Promise<void> {
    // A person has mended the cause since the tables were read, perhaps with a grant that only a new session sees.
    await this.stop();
    try {
      await (await this.currentWriter()).replayer.replay(batchId, letters);
    } catch (error) {
      await this.stop();
      throw error;
    }
  }

  prepare(records: readonly SinkRecord[]): void {
    this.writer?.prepare(records);
  }

  report(): Report {
    const { rowsRefused, rowsNotFound, differingTables } = this.memory;
    return { rowsRefused, rowsNotFound, warnings: [...this.warnings], problems: [...differingTables.values()] };
  }

  async stop(): Promise<void> {
    const { target } = this;
    this.target = null;
    this.writer = null;
    await target?.session.close();
  }

  private async currentWriter(): Promise<RecordWriter> {
    if (!this.target?.session.isReady) await this.reconnect();
    if (this.writer) return this.writer;
    const { options, partitions } = this;
    const target = this.target as TargetDatabase;
    const group = partitions.assignment?.consumerGroup;
    const store = options.offsetsTable && group ? await OffsetsTable.open(target, options.offsetsTable, group) : null;
    await partitions.synchronize({ target, store });
    const writer = new RecordWriter({ target, store }, partitions, options, this.context, this.memory);
    await writer.lookForTruncates();
    this.writer = writer;
    return writer;
  }

  private async reconnect(): Promise<void> {
    await this.stop();
    const session = await connect(this.options.endpoint, this.context.signal);
    try {
      this.target = await targetOf(session, this.options);
    } catch (error) {
      await session.close();
      throw error;
    }
  }

  private async orRetry(work: () => Promise<unknown>): Promise<void> {
    try {
      await work();
    } catch (error) {
      const kind = this.target?.failureKind(error);
      this.isInterrupted = this.writer !== null || this.isInterrupted;
      // Closing the session also ends its transaction.
      await this.stop();
      // Another task is in the way, which is no outage of the database.
      const isContested =
        error instanceof CheckError || kind === 'lock' || !(this.partitions.assignment?.isOwned() ?? true);
      if (!isContested && !isRetriable(error) && kind !== 'retriable' && kind !== 'timeout') throw error;
      const { retries, retryDelayMs, keys } = this.options;
      const message = messageOf(error).replace(/\.?$/, '.');
      if (isContested || retries === null || this.failures++ < retries) {
        throw jdbcError.JDBC_DATABASE_UNAVAILABLE(message, { retryAfterMs: retryDelayMs });
      }
      throw jdbcError.JDBC_RETRIES_EXHAUSTED(
        `${message} Gave up after ${retries} retries. Remove ${keys.retries} to wait out any outage.`,
      );
    }
  }
}
