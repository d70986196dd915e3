import {
  type RowKey,
  type SnapshotRequest,
  type SourceBatch,
  type SourceTask,
  type SourceTaskContext,
  sleep,
  type TaskProgress,
} from 'penstock/api';
import { backoffMs } from '#src/support/backoff.js';
import { commonError, isRetriable } from '#src/support/error-codes.js';
import { groupSnapshots, requireRoomInOffset } from '#src/support/resending.js';
import { problemOf } from '#src/support/task-report.js';
import { jdbcError } from '../common/error-codes.js';
import type { JdbcListedTable } from '../db/dialect.js';
import { type JdbcSession, StatementError } from '../db/session.js';
import { connect } from '../drivers/connect.js';
import type { TableAssignment } from './assignment.js';
import type { PollingOptions } from './config/options.js';
import { discover, qualifiedName } from './config/table-discovery.js';
import { BulkReader } from './readers/bulk-reader.js';
import { type PollingReader, type StateLoader, sharedStateLoader } from './readers/reader.js';
import { SliceReader } from './readers/slice-reader.js';
import { TableReader } from './readers/table-reader.js';
import { RetryStatus } from './retry-status.js';
import { tableLabel } from './scan/column-roles.js';
import { isTimeout, safeMessage } from './scan/failures.js';
import { PolledTable } from './scan/polled-table.js';
import { type ReadSteps, RowThrottle, SESSION_IDLE } from './scan/scanner.js';
import { Schedule } from './schedule.js';
import { checkSnapshotRequest } from './snapshot-request.js';

const FIRST_RETRY_MS = 100;

interface ReaderJob {
  readonly reader: PollingReader;
  readonly retries: RetryStatus;
  round: ReadSteps<SourceBatch> | null;
  /** When the job last gave up its turn, or when it may retry. */
  notBefore: number;
  records: number;
  hasEndedRound: boolean;
}

const dueAt = ({ round, reader, notBefore }: ReaderJob): number =>
  round ? notBefore : Math.max(reader.dueAt, notBefore);

/**
 * Gives its tables turns on one session. The task retries through an outage itself, so that its report can show the
 * outage.
 */
export class PollingTask implements SourceTask {
  private session: JdbcSession | null = null;
  private readonly jobs = new Map<string, ReaderJob[]>();
  private readonly schedule = new Schedule(dueAt);
  private readonly failing = new Set<ReaderJob>();
  private current: ReaderJob | null = null;
  private tableCount = 1;
  private discoverAt = 0;
  /** When each warning about the table lists was first given. */
  private warnings: ReadonlyMap<string, number> = new Map();
  private readonly retries = new RetryStatus();
  private readonly throttle: RowThrottle;
  private readonly stopping = new AbortController();
  /** Ends the wait for the next job, if the task is in one. */
  private wake: (() => void) | null = null;
  private readonly forwardAbort = (): void => this.stopping.abort(this.context.signal.reason);

  constructor(
    private readonly options: PollingOptions,
    private readonly assignment: TableAssignment,
    private readonly context: SourceTaskContext,
  ) {
    context.signal.throwIfAborted();
    context.signal.addEventListener('abort', this.forwardAbort);
    const rate = options.settings['poll.max.rows.per.second'] / assignment.taskCount;
    this.throttle = new RowThrottle(rate, this.stopping.signal);
    if (options.query) this.jobs.set('query', this.jobsFor(null, sharedStateLoader(context)));
    this.reschedule();
  }

  async poll(): Promise<SourceBatch> {
    for (;;) {
      this.stopping.signal.throwIfAborted();
      try {
        this.context.reportWait?.(this.waitReason());
        const batch = await this.step();
        if (batch) return batch;
      } catch (error) {
        this.stopping.signal.throwIfAborted();
        await this.recover(error);
      }
    }
  }

  report(): TaskProgress {
    const tables = this.allJobs().flatMap(({ reader, retries, records }) => {
      const { name: table, topic, advice } = reader.polled;
      const own = reader.report();
      // While the database is unreachable, every table reports that error.
      const outage = this.retries.failures > 0 ? { retrying: true, lastError: this.retries.report().lastError } : {};
      return own ? { table, topic, ...own, records, ...retries.report(), ...outage, advice } : [];
    });
    const requestedSnapshots = groupSnapshots(this.tableReaders().flatMap(({ snapshots }) => snapshots.entries()));
    const hasTables = Boolean(this.options.query) || this.discoverAt > 0;
    return {
      mode: this.options.settings.mode,
      connection: this.retries.report(),
      warnings: [...this.warnings.keys()],
      problems: [...this.warnings].map(([text, since]) => problemOf(jdbcError.codes.JDBC_TABLE_MISSING, text, since)),
      isCaughtUp: hasTables && this.allJobs().every((job) => job.hasEndedRound && job.round === null),
      tables,
      requestedSnapshots,
    };
  }

  async startSnapshot({ id, tables, where }: SnapshotRequest, signal: AbortSignal): Promise<void> {
    this.requireReady();
    const names = await checkSnapshotRequest(this.options, tables, where, signal);
    const unknown = names.find((name) => !this.jobs.has(name));
    if (unknown !== undefined) {
      throw commonError.TASK_NOT_READY(`The connector has yet to find ${unknown} (table.poll.interval.ms).`);
    }
    const job = { id, requestedAt: new Date().toISOString(), where, rows: 0 };
    const readers = this.pollingReaders(names);
    for (const { snapshots } of readers) requireRoomInOffset([snapshots.save(), job]);
    await this.ask(readers, (reader) => reader.startSnapshot(job, signal));
  }

  cancelSnapshot(id: string, signal: AbortSignal): Promise<void> {
    const readers = this.tableReaders().filter(({ snapshots }) => snapshots.entries().some((entry) => entry.id === id));
    return this.ask(readers, (reader) => reader.cancelSnapshot(id, signal));
  }

  async resendRows(table: string, keys: readonly RowKey[], signal: AbortSignal): Promise<void> {
    this.requireReady();
    if (!this.jobs.has(table)) throw commonError.INVALID_SNAPSHOT(`The connector reads no table ${table}.`);
    await this.ask(this.pollingReaders([table]), (reader) => reader.resendRows(keys, signal));
  }

  /** A row is not due until its timestamp is as old as the delay. */
  async flush(signal: AbortSignal): Promise<void> {
    this.requireReady();
    await sleep(Math.max(0, this.options.settings['timestamp.delay.interval.ms']), signal);
    await this.ask(this.tableReaders(), (reader) => reader.flush(signal));
  }

  async stop(): Promise<void> {
    this.context.signal.removeEventListener('abort', this.forwardAbort);
    this.stopping.abort(jdbcError.JDBC_TASK_STOPPED('The task has stopped.'));
    for (const { requests } of this.tableReaders()) requests.close();
    await this.disconnect();
  }

  private requireReady(): void {
    const { query, settings } = this.options;
    if (settings.mode === 'bulk')
      throw commonError.INVALID_SNAPSHOT('With mode=bulk, each poll sends every row again.');
    if (!query && this.jobs.size === 0) throw commonError.TASK_NOT_READY('The connector has found no table yet.');
  }

  private tableReaders(): TableReader[] {
    return this.allJobs().flatMap(({ reader }) => (reader instanceof TableReader ? reader : []));
  }

  /** This task's readers of these tables. */
  private pollingReaders(names: readonly string[]): TableReader[] {
    const readers = this.tableReaders().filter(({ polled }) => names.includes(polled.name));
    const early = readers.find(({ isInPass }) => isInPass);
    if (early) throw commonError.TASK_NOT_READY(`The connector is still catching up with ${early.polled.name}.`);
    return readers;
  }

  private async ask(readers: readonly TableReader[], request: (reader: TableReader) => Promise<void>): Promise<void> {
    const answers = readers.map(request);
    this.reschedule();
    this.wake?.();
    await Promise.all(answers);
  }

  private async rest(ms: number): Promise<void> {
    const { signal } = this.stopping;
    const woken = new AbortController();
    const wake = (): void => woken.abort();
    this.wake = wake;
    signal.addEventListener('abort', wake);
    await sleep(ms, woken.signal).catch(() => {});
    signal.removeEventListener('abort', wake);
    this.wake = null;
  }

  private allJobs(): ReaderJob[] {
    return [...this.jobs.values()].flat();
  }

  private reschedule(): void {
    const jobs = this.allJobs();
    this.tableCount = Math.max(1, jobs.filter(({ reader }) => reader instanceof TableReader).length);
    this.schedule.reset(jobs);
    this.failing.clear();
    for (const job of jobs) if (job.retries.failures > 0) this.failing.add(job);
  }

  private waitReason(): string | null {
    const [job] = this.failing;
    const failing = this.retries.failures > 0 ? this.retries : job?.retries;
    return failing ? `another try, after: ${failing.lastMessage}` : null;
  }

  private async step(): Promise<SourceBatch | null> {
    const job = this.current ?? (await this.nextJob());
    if (!job) return null;
    this.current = job;
    job.round ??= job.reader.round(this.session as JdbcSession);
    const { done, value } = await job.round.next();
    if (!done && value !== SESSION_IDLE) {
      job.records += value.records.length;
      return value;
    }
    if (done) {
      job.round = null;
      job.hasEndedRound = true;
      job.reader.polled.watch.noteProgress();
    }
    job.retries.succeed(done === true);
    this.failing.delete(job);
    job.notBefore = Date.now();
    this.schedule.move(job);
    this.current = null;
    return null;
  }

  /** The job that has waited longest, with a session for it. Null after a wait, or after looking for tables. */
  private async nextJob(): Promise<ReaderJob | null> {
    const { signal } = this.stopping;
    const job = this.schedule.first;
    const discoverAt = this.options.query ? Number.POSITIVE_INFINITY : this.discoverAt;
    const waitMs = Math.min(job ? dueAt(job) : discoverAt, discoverAt) - Date.now();
    if (waitMs > 0) {
      await this.rest(waitMs);
      return null;
    }
    if (!this.session?.isReady) {
      await this.disconnect();
      this.session = await connect(this.options.endpoint, signal);
    }
    const isDiscoveryDue = Date.now() >= discoverAt;
    if (isDiscoveryDue) await this.discover(this.session);
    this.retries.succeed(true);
    // Tables are looked for again only after some reading, however short the interval.
    return job && dueAt(job) <= Date.now() && (!isDiscoveryDue || this.allJobs().includes(job)) ? job : null;
  }

  private async discover(session: JdbcSession): Promise<void> {
    const { log } = this.context;
    const { tables, warnings } = await discover(session, this.options);
    for (const warning of warnings) if (!this.warnings.has(warning)) log.warn(warning);
    this.warnings = new Map(warnings.map((warning) => [warning, this.warnings.get(warning) ?? Date.now()]));
    const present = new Map(tables.map((table) => [qualifiedName(table), table]));
    for (const [name, jobs] of this.jobs) {
      if (present.has(name)) continue;
      for (const { reader } of jobs) if (reader instanceof TableReader) reader.requests.close();
      if (jobs.length > 0) log.warn(`The table ${name} is gone, and is no longer polled.`);
      this.jobs.delete(name);
    }
    const loadState = sharedStateLoader(this.context);
    for (const [name, table] of present) if (!this.jobs.has(name)) this.jobs.set(name, this.jobsFor(table, loadState));
    this.reschedule();
    this.discoverAt = Date.now() + this.options.settings['table.poll.interval.ms'];
  }

  private jobsFor(table: JdbcListedTable | null, loadState: StateLoader): ReaderJob[] {
    const { options, context, assignment } = this;
    const polled = new PolledTable(table, options, this.throttle, context.log, () => this.tableCount);
    const readers: PollingReader[] = [];
    if (!table || assignment.has(table)) {
      const isBulk = options.settings.mode === 'bulk';
      readers.push(isBulk ? new BulkReader(polled) : new TableReader(polled, context, assignment.taskCount, loadState));
    }
    if (table && options.settings['snapshot.split.enabled']) {
      readers.push(new SliceReader(polled, context, assignment.has.bind(assignment, table)));
    }
    return readers.map((reader) => ({
      reader,
      retries: new RetryStatus(),
      round: null,
      notBefore: 0,
      records: 0,
      hasEndedRound: false,
    }));
  }

  /** A refused statement gets one more try with tables and columns looked up again, since they may have changed. */
  private async recover(error: unknown): Promise<void> {
    const { settings } = this.options;
    const job = this.current;
    const retries = job?.retries ?? this.retries;
    const doing = job ? `Could not read ${tableLabel(job.reader.polled.table)}. ` : '';
    const message = doing + safeMessage(error, this.options);
    retries.fail(message);
    await this.disconnect();
    if (error instanceof StatementError) {
      if (!retries.noteRefusal(message)) throw jdbcError.JDBC_STATEMENT_REFUSED(message);
      this.discoverAt = 0;
      return;
    }
    if (!isRetriable(error)) throw error;
    const whyNot = job?.reader.polled.watch.noteFailure(job.reader.isInPass && isTimeout(error));
    if (whyNot) throw jdbcError.JDBC_PASS_CANNOT_FINISH(`${message.replace(/\.?$/, '.')} ${whyNot}`);
    const attempts = settings['query.retry.attempts'];
    if (attempts >= 0 && retries.failures > attempts) {
      throw jdbcError.JDBC_RETRIES_EXHAUSTED(`${message} Gave up after ${attempts} retries (query.retry.attempts).`);
    }
    const pauseMs = backoffMs(retries.failures - 1, FIRST_RETRY_MS, settings['connection.backoff.ms']);
    this.context.log.warn(`${message} Trying again in ${pauseMs} ms.`);
    if (!job) return sleep(pauseMs, this.stopping.signal);
    job.notBefore = Date.now() + pauseMs;
    this.schedule.move(job);
  }

  private async disconnect(): Promise<void> {
    const { session } = this;
    this.session = null;
    this.current = null;
    for (const job of this.allJobs()) job.round = null;
    this.reschedule();
    await session?.close();
  }
}
