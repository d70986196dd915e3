import {
  ConnectError,
  DataError,
  messageOf,
  type Report,
  type SinkRecord,
  type SinkTask,
  type SinkTaskContext,
} from 'penstock/api';
import { isRetriable } from '#src/support/error-codes.js';
import { jdbcError } from '../common/error-codes.js';
import { StatementError } from '../db/session.js';
import { connect } from '../drivers/connect.js';
import { batchesOf } from './batches.js';
import type { JdbcSinkOptions } from './config/options.js';
import { isTruncate } from './events.js';
import { RecordMapper, type SinkRowChange } from './mapper.js';
import { MysqlTarget } from './targets/mysql.js';
import { PostgresTarget } from './targets/postgres.js';
import type { TargetDatabase } from './targets/target.js';

/** How long a table's description is trusted while no write fails. */
const DESCRIPTION_TTL_MS = 1000;
const MAX_WARNINGS = 100;

export class JdbcSinkTask implements SinkTask {
  private target: TargetDatabase | null = null;
  private mapper: RecordMapper | null = null;
  private failures = 0;
  private rowsRefused = 0;
  private readonly warnings = new Set<string>();

  constructor(
    private readonly options: JdbcSinkOptions,
    private readonly context: SinkTaskContext,
  ) {}

  async put(records: readonly SinkRecord[]): Promise<void> {
    try {
      if (this.options.truncates) await this.checkTruncates(records);
      const target = this.target?.session.isReady ? this.target : await this.reconnect();
      if (!(await this.writeInOneTransaction(target, records))) await this.writeAroundBadRecords(target, records);
      this.failures = 0;
    } catch (error) {
      const mayRetry =
        isRetriable(error) || (error instanceof StatementError && this.target?.failureScope(error) === 'retriable');
      // Closing the session also ends its transaction.
      await this.stop();
      throw mayRetry ? this.retryOrGiveUp(error) : error;
    }
  }

  prepare(records: readonly SinkRecord[]): void {
    this.mapper?.prepare(records);
  }

  report(): Report {
    return { rowsRefused: this.rowsRefused, warnings: [...this.warnings] };
  }

  async stop(): Promise<void> {
    const { target } = this;
    this.target = null;
    this.mapper = null;
    await target?.session.close();
  }

  /** Partitions are read in no fixed order, so a truncate in one partition could remove newer rows from another. */
  private async checkTruncates(records: readonly SinkRecord[]): Promise<void> {
    for (const topic of new Set(records.filter(isTruncate).map(({ origin }) => origin.topic))) {
      const count = (await this.context.partitionCount?.(topic)) ?? 0;
      if (count <= 1) continue;
      throw jdbcError.JDBC_UNSAFE_TRUNCATE(
        `The topic ${topic} has a truncate and ${count} partitions, so emptying its table could remove newer rows. ` +
          'Set truncate.enabled=false and remove the old rows by hand, or use a topic with one partition.',
      );
    }
  }

  private async reconnect(): Promise<TargetDatabase> {
    await this.stop();
    const { endpoint } = this.options;
    const session = await connect(endpoint, this.context.signal);
    try {
      this.target = await (endpoint.url.driver === 'postgresql' ? PostgresTarget : MysqlTarget).prepare(session);
      return this.target;
    } catch (error) {
      await session.close();
      throw error;
    }
  }

  private retryOrGiveUp(error: unknown): Error {
    const { retries, retryDelayMs, keys } = this.options;
    const message = messageOf(error).replace(/\.?$/, '.');
    if (retries === null || this.failures++ < retries)
      return jdbcError.JDBC_DATABASE_UNAVAILABLE(message, { retryAfterMs: retryDelayMs });
    return jdbcError.JDBC_RETRIES_EXHAUSTED(
      `${message} Gave up after ${retries} retries. Remove ${keys.retries} to wait out any outage.`,
    );
  }

  /**
   * The usual way: one transaction, sent with no wait before it, so that the server works while the worker converts the
   * next records. False if nothing was written, because of a bad record or a description that is out of date.
   */
  private async writeInOneTransaction(target: TargetDatabase, records: readonly SinkRecord[]): Promise<boolean> {
    if (!this.mapper || performance.now() - this.mapper.madeAt > DESCRIPTION_TTL_MS)
      this.mapper = this.newMapper(target);
    const { mapper } = this;
    const prepared = mapper.takePrepared();
    try {
      const changes: SinkRowChange[] = [];
      for (const record of records) {
        const found = prepared.get(record) ?? mapper.changeOf(record);
        const change = found instanceof Promise ? await found : found;
        if (change) changes.push(change);
      }
      await this.transact(target, changes);
      return true;
    } catch (error) {
      if (error instanceof ConnectError && !isRetriable(error)) return false;
      throw error;
    }
  }

  /** Describes the tables again, then writes the good records in order and refuses the bad ones. */
  private async writeAroundBadRecords(target: TargetDatabase, records: readonly SinkRecord[]): Promise<void> {
    const mapper = this.newMapper(target);
    this.mapper = mapper;
    const changes: SinkRowChange[] = [];
    for (const record of records) {
      try {
        const found = mapper.changeOf(record);
        const change = found instanceof Promise ? await found : found;
        if (change) changes.push(change);
      } catch (error) {
        if (!(error instanceof DataError)) throw error;
        await this.writeByHalves(target, changes.splice(0));
        await this.refuse(record, error);
      }
    }
    await this.writeByHalves(target, changes);
  }

  /** Bisects a failing batch, so that a row is refused only if it fails alone after all earlier rows are written. */
  private async writeByHalves(target: TargetDatabase, changes: readonly SinkRowChange[]): Promise<void> {
    try {
      await this.transact(target, changes);
    } catch (error) {
      const failureScope =
        error instanceof StatementError ? target.failureScope(error) : error instanceof DataError ? 'row' : null;
      if (failureScope === null || failureScope === 'retriable') throw error;
      if (changes.length > 1) {
        const half = changes.length >> 1;
        await this.writeByHalves(target, changes.slice(0, half));
        await this.writeByHalves(target, changes.slice(half));
        return;
      }
      const { record, shape } = changes[0] as SinkRowChange;
      const reason = (error instanceof StatementError && target.explain?.(error)) || messageOf(error);
      if (failureScope === 'table') {
        throw jdbcError.JDBC_TABLE_NOT_WRITABLE(
          `Cannot write to ${shape.table.sql}. ${reason}. Check the table, its key and its grants.`,
        );
      }
      const shown = this.options.hidesValues ? 'Set trim.sensitive.log=false to see why' : reason;
      await this.refuse(record, jdbcError.JDBC_ROW_REFUSED(`The row was refused by ${shape.table.sql}. ${shown}.`));
    }
  }

  private async transact(target: TargetDatabase, changes: readonly SinkRowChange[]): Promise<void> {
    if (changes.length === 0) return;
    await target.transact(
      batchesOf(changes, this.options).flatMap(({ shape, rows }) => target.statements(shape, rows)),
    );
  }

  private refuse(record: SinkRecord, error: DataError): Promise<void> {
    this.rowsRefused++;
    return this.context.reject(record, error);
  }

  private newMapper(target: TargetDatabase): RecordMapper {
    const { log } = this.context;
    return new RecordMapper(target, this.options, log, (message) => {
      if (this.warnings.has(message) || this.warnings.size >= MAX_WARNINGS) return;
      this.warnings.add(message);
      log.warn(message);
    });
  }
}
