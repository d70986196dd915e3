import {
  ConnectError,
  type Report,
  RetriableError,
  type SourceBatch,
  type SourceTask,
  type SourceTaskContext,
  sleep,
} from 'penstock/api';
import { connect } from '../db/connect.js';
import type { ListedTable } from '../db/dialect.js';
import { type Session, StatementError } from '../db/session.js';
import type { Assignment } from './assignment.js';
import { subjectOf } from './choices.js';
import { safeMessage } from './failures.js';
import { Health } from './health.js';
import type { Options } from './options.js';
import { BulkReader } from './readers/bulk-reader.js';
import { type StateLoader, sharedStateLoader } from './readers/position.js';
import type { Reader } from './readers/reader.js';
import { SliceReader } from './readers/slice-reader.js';
import { TableReader } from './readers/table-reader.js';
import { FREE, type Turns } from './scanner.js';
import { Schedule } from './schedule.js';
import { Subject } from './subject.js';
import { discover, qualifiedName } from './tables.js';
import { Throttle } from './throttle.js';

const FIRST_RETRY_MS = 100;

interface Job {
  readonly reader: Reader;
  readonly health: Health;
  round: Turns<SourceBatch> | null;
  /** When it last gave up its turn, or may try again. */
  notBefore: number;
  records: number;
}

const dueAt = ({ round, reader, notBefore }: Job): number => (round ? notBefore : Math.max(reader.dueAt, notBefore));

/** Gives each of its tables turns on one session. It outlasts an outage, so that its report can tell of it. */
export class PollingTask implements SourceTask {
  private session: Session | null = null;
  private readonly jobs = new Map<string, Job[]>();
  private readonly schedule = new Schedule(dueAt);
  private readonly failing = new Set<Job>();
  private current: Job | null = null;
  private discoverAt = 0;
  private warnings: readonly string[] = [];
  private readonly health = new Health();
  private readonly throttle: Throttle;
  private readonly stopping = new AbortController();
  private readonly follow = (): void => this.stopping.abort(this.context.signal.reason);

  constructor(
    private readonly options: Options,
    private readonly assignment: Assignment,
    private readonly context: SourceTaskContext,
  ) {
    context.signal.throwIfAborted();
    context.signal.addEventListener('abort', this.follow);
    const rate = options.settings['poll.max.rows.per.second'] / assignment.taskCount;
    this.throttle = new Throttle(rate, this.stopping.signal);
    if (options.query) this.jobs.set('query', this.jobsFor(null, sharedStateLoader(context)));
    this.reschedule();
  }

  async poll(): Promise<SourceBatch> {
    for (;;) {
      this.stopping.signal.throwIfAborted();
      try {
        this.context.reportWait?.(this.obstacle());
        const batch = await this.step();
        if (batch) return batch;
      } catch (error) {
        this.stopping.signal.throwIfAborted();
        await this.recover(error);
      }
    }
  }

  report(): Report {
    const tables = this.allJobs().flatMap(({ reader, health, records }) => {
      const { name: table, topic, advice } = reader.subject;
      const own = reader.report();
      // While the database is away, that is every table's trouble.
      const trouble = this.health.failures > 0 ? { retrying: true, lastError: this.health.report().lastError } : {};
      return own ? { table, topic, ...own, records, ...health.report(), ...trouble, advice } : [];
    });
    return { mode: this.options.settings.mode, connection: this.health.report(), warnings: this.warnings, tables };
  }

  async stop(): Promise<void> {
    this.context.signal.removeEventListener('abort', this.follow);
    this.stopping.abort(new ConnectError('The task has stopped.'));
    await this.disconnect();
  }

  private allJobs(): Job[] {
    return [...this.jobs.values()].flat();
  }

  private reschedule(): void {
    const jobs = this.allJobs();
    this.schedule.reset(jobs);
    this.failing.clear();
    for (const job of jobs) if (job.health.failures > 0) this.failing.add(job);
  }

  private obstacle(): string | null {
    const [job] = this.failing;
    const failing = this.health.failures > 0 ? this.health : job?.health;
    return failing ? `another try, after: ${failing.lastMessage}` : null;
  }

  private async step(): Promise<SourceBatch | null> {
    const job = this.current ?? (await this.nextJob());
    if (!job) return null;
    this.current = job;
    job.round ??= job.reader.round(this.session as Session);
    const { done, value } = await job.round.next();
    if (!done && value !== FREE) {
      job.records += value.records.length;
      return value;
    }
    if (done) job.round = null;
    job.health.succeed(done === true);
    this.failing.delete(job);
    job.notBefore = Date.now();
    this.schedule.move(job);
    this.current = null;
    return null;
  }

  /** The job that has waited longest, with a session for it. Null after a wait, or after looking for tables. */
  private async nextJob(): Promise<Job | null> {
    const { signal } = this.stopping;
    const job = this.schedule.first;
    const discoverAt = this.options.query ? Number.POSITIVE_INFINITY : this.discoverAt;
    const waitMs = Math.min(job ? dueAt(job) : discoverAt, discoverAt) - Date.now();
    if (waitMs > 0) {
      await sleep(waitMs, signal);
      return null;
    }
    if (!this.session?.isReady) {
      await this.disconnect();
      this.session = await connect(this.options.endpoint, signal);
    }
    const isDiscoveryDue = Date.now() >= discoverAt;
    if (isDiscoveryDue) await this.discover(this.session);
    this.health.succeed(true);
    // Tables are looked for again only after some reading, however short the interval.
    return job && dueAt(job) <= Date.now() && (!isDiscoveryDue || this.allJobs().includes(job)) ? job : null;
  }

  private async discover(session: Session): Promise<void> {
    const { log } = this.context;
    const { tables, warnings } = await discover(session, this.options);
    for (const warning of warnings) if (!this.warnings.includes(warning)) log.warn(warning);
    this.warnings = warnings;
    const present = new Map(tables.map((table) => [qualifiedName(table), table]));
    for (const [name, jobs] of this.jobs) {
      if (present.has(name)) continue;
      if (jobs.length > 0) log.warn(`The table ${name} is gone, and is no longer polled.`);
      this.jobs.delete(name);
    }
    const loadState = sharedStateLoader(this.context);
    for (const [name, table] of present) if (!this.jobs.has(name)) this.jobs.set(name, this.jobsFor(table, loadState));
    this.reschedule();
    this.discoverAt = Date.now() + this.options.settings['table.poll.interval.ms'];
  }

  private jobsFor(table: ListedTable | null, loadState: StateLoader): Job[] {
    const { options, context, assignment } = this;
    const subject = new Subject(table, options, this.throttle, context.log);
    const readers: Reader[] = [];
    if (!table || assignment.has(table)) {
      const isBulk = options.settings.mode === 'bulk';
      readers.push(
        isBulk ? new BulkReader(subject) : new TableReader(subject, context, assignment.taskCount, loadState),
      );
    }
    if (table && options.settings['snapshot.split.enabled']) {
      readers.push(new SliceReader(subject, context, assignment.has.bind(assignment, table)));
    }
    return readers.map((reader) => ({ reader, health: new Health(), round: null, notBefore: 0, records: 0 }));
  }

  /** A refused statement gets one more try with tables and columns looked up again, since they may have changed. */
  private async recover(error: unknown): Promise<void> {
    const { settings } = this.options;
    const job = this.current;
    const health = job?.health ?? this.health;
    const doing = job ? `Could not read ${subjectOf(job.reader.subject.table)}. ` : '';
    const message = doing + safeMessage(error, this.options);
    health.fail(message);
    await this.disconnect();
    if (error instanceof StatementError) {
      if (health.wasRefused) throw new ConnectError(message);
      health.wasRefused = true;
      this.discoverAt = 0;
      return;
    }
    if (!(error instanceof RetriableError)) throw error;
    const attempts = settings['query.retry.attempts'];
    if (attempts >= 0 && health.failures > attempts) {
      throw new ConnectError(`${message} Gave up after ${attempts} retries (query.retry.attempts).`);
    }
    const pauseMs = Math.min(
      FIRST_RETRY_MS * 2 ** Math.min(health.failures - 1, 30),
      settings['connection.backoff.ms'],
    );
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
