import { type Config, type Holding, type Metric, messageOf, type Problem, type TaskReport } from '../../api/index.js';
import type { SinkLag } from '../../api/report.js';
import { describeMisspelling, type MisspelledKey } from '../../config/validation/misspelled-keys.js';
import type { KafkaClient } from '../../kafka/index.js';
import type { ConnectorCall } from '../../runtime/calls/connector-calls.js';
import type { ConnectorState } from '../../storage/config-store.js';
import { CONNECTOR_INSTANCE } from '../../storage/status-records.js';
import type { TaskId } from '../../storage/task-id.js';
import { lagMsOf, problemOf } from '../../support/task-report.js';
import { Limiter, withTimeout } from '../../support/waiting.js';
import type { ClusterContext } from '../context.js';
import type { Herder } from '../herder/herder.js';
import { type JobId, jobId } from '../job-id.js';
import type { JobFailure } from '../jobs/job.js';
import { workerIdOf } from '../peer-client.js';
import { healthError } from './error-codes.js';
import { Probe, type Reading, type ReadOptions } from './probe.js';
import { failureProblem, taskProblems } from './task-problems.js';
import type { JobHealth, WorkerHealth } from './views.js';

const { codes } = healthError;

const ATTEMPT_TIMEOUT_MS = 10_000;
const MAX_CALLS_AT_ONCE = 16;
const DEAD_LETTER_READ_MS = 300;
const USABLE_FOR_MS = 60_000;
/** A task's thread answers between two batches, which takes long while the cores are full. */
const SCRAPE_WAITS_FOR_TASK_MS = 10;
/** With no earlier answer to show, a scrape waits longer, and then leaves the task's figures out. */
const FIRST_SCRAPE: ReadOptions = { maxAgeMs: 0, waitMs: 25 };
const MIB = 1024 ** 2;

/**
 * `quick` is for polling, and makes do with older answers of databases. `thorough` asks everything afresh, and waits.
 * `scrape` is for the metrics, and gives the last answer of anything outside the worker while it asks for the next.
 */
export type Pace = 'quick' | 'thorough' | 'scrape';

/** A scrape waits only for an answer that it has no earlier one to stand in for, and only briefly. */
export const IN_BACKGROUND: ReadOptions = { maxAgeMs: 250, waitMs: 10, usableForMs: 600_000 };

const QUICK_CALL: ReadOptions = { maxAgeMs: 15_000, waitMs: 1000, usableForMs: USABLE_FOR_MS };
const QUICK_REPLY: ReadOptions = { maxAgeMs: 250, waitMs: 1200 };
const AFRESH: ReadOptions = { maxAgeMs: 0, waitMs: 4000 };

/** What is asked: a task for its report, a broker for a sign of life, a sink's topics, or a connector's own code. */
const PACES: Readonly<Record<Pace, Record<'task' | 'broker' | 'topics' | 'connector', ReadOptions>>> = {
  quick: { task: QUICK_REPLY, broker: QUICK_REPLY, topics: QUICK_CALL, connector: QUICK_CALL },
  thorough: { task: AFRESH, broker: AFRESH, topics: AFRESH, connector: AFRESH },
  // A source logs in to its database to answer.
  scrape: {
    task: FIRST_SCRAPE,
    broker: IN_BACKGROUND,
    topics: IN_BACKGROUND,
    connector: { ...IN_BACKGROUND, maxAgeMs: 60_000 },
  },
};

/** What the tool that lists a sink's dead letters says of them. */
interface DeadLetterCount {
  readonly topic: string;
  readonly count: number;
  readonly isPartial: boolean;
  readonly oldestAt: string | null;
  readonly causes: readonly { readonly message: string }[];
}

type ListDeadLetters = (call: ConnectorCall, config: Config, limitMs: number) => Promise<DeadLetterCount>;

interface TaskSample {
  readonly report: TaskReport | null;
  /** The metrics that the connector declares itself. Only a scrape asks for them. */
  readonly metrics: readonly Metric[];
}

/** The questions about one job under one config. */
class JobProbes {
  readonly createdAt = Date.now();
  retainingSince: number | null = null;
  readonly report = new Probe<TaskSample>();
  readonly scraped = new Probe<TaskSample>();
  readonly holdings = new Probe<Holding[]>();
  readonly storedLag = new Probe<SinkLag>();
  readonly deadLetters = new Probe<DeadLetterCount>();
  readonly misspellings = new Probe<readonly MisspelledKey[]>();

  constructor(readonly config: Config) {}
}

export interface OwnJob extends JobHealth, TaskSample {}

export interface OwnReading extends WorkerHealth {
  readonly jobs: readonly OwnJob[];
}

export function deadLetterTopicOf(config: Config, isSink: boolean): string | null {
  return (isSink && config['errors.deadletterqueue.topic.name']?.trim()) || null;
}

const noAnswer = (): Error => new Error('No answer came.');

/** The health of this worker, and of the connector instances and tasks that it runs. */
export class OwnHealth {
  private readonly context: ClusterContext;
  private readonly kafka = new Probe<void>();
  private readonly calls = new Limiter(MAX_CALLS_AT_ONCE);
  private readonly probes = new Map<JobId, JobProbes>();

  constructor(
    private readonly herder: Herder,
    private readonly client: KafkaClient,
    private readonly stopping: AbortSignal,
  ) {
    this.context = herder.context;
  }

  /** `names` leaves out the jobs of other connectors. */
  async read(pace: Pace, names: ReadonlySet<string> | null): Promise<OwnReading> {
    const { configs, coordination } = this.context;
    const held = this.herder.ownJobs();
    const heldIds = new Set(held.map(({ id }) => jobId(id)));
    for (const id of this.probes.keys()) if (!heldIds.has(id)) this.probes.delete(id);
    const reading = held.flatMap(({ id, failure }) => {
      const connector = configs.connectors.get(id.connector);
      return connector && (names?.has(id.connector) ?? true) ? this.readJob(id, connector, failure, pace) : [];
    });
    const [problems, jobs] = await Promise.all([this.kafkaProblems(pace), Promise.all(reading)]);
    const { lastView } = coordination;
    const peers = (lastView?.peerUrls ?? []).map((url) => workerIdOf(new URL(url)));
    return { problems, leader: lastView?.isLeader ?? false, peers, jobs };
  }

  private async kafkaProblems(pace: Pace): Promise<Problem[]> {
    const ping = (): Promise<void> => this.attempt((signal) => this.client.ping(signal));
    const reading = await this.kafka.read(ping, PACES[pace].broker);
    if ('value' in reading || (pace === 'scrape' && reading.error === undefined)) return [];
    const reason = reading.error === undefined ? '' : ` ${messageOf(reading.error)}`;
    return [problemOf(codes.KAFKA_NOT_ANSWERING, `No Kafka broker answers.${reason}`, reading.since)];
  }

  private async readJob(
    id: TaskId,
    connector: ConnectorState,
    failure: JobFailure | null,
    pace: Pace,
  ): Promise<OwnJob> {
    const { config } = connector;
    const known = this.probes.get(jobId(id));
    const probes = known?.config === config ? known : new JobProbes(config);
    this.probes.set(jobId(id), probes);
    const kind = this.context.catalog.findConnector(config['connector.class'] ?? '')?.kind;
    const isInstance = id.task === CONNECTOR_INSTANCE;
    // An instance has no report of its own to show, but may have metrics.
    const sample = isInstance && pace !== 'scrape' ? null : this.sample(id, probes, pace);
    const readingTask = sample && !isInstance ? this.readTask(sample, probes, kind === 'sink') : null;
    const storedLag = async (): Promise<SinkLag | null> => {
      const report = (await readingTask)?.report ?? null;
      if (kind !== 'sink' || !this.measuresLag(id, connector, report)) return null;
      const ask = (signal: AbortSignal): Promise<SinkLag> => this.context.host.call('storedSinkLag', [config], signal);
      return (await this.call(probes.storedLag, ask, PACES[pace].topics)).value ?? null;
    };
    const [task, source, misspellings, lag, deadLetters] = await Promise.all([
      readingTask,
      isInstance && kind === 'source' ? this.readSource(probes, pace) : null,
      isInstance && kind ? this.misspellingProblems(probes, pace) : [],
      storedLag(),
      isInstance && deadLetterTopicOf(config, kind === 'sink') ? this.deadLetterProblems(probes, pace) : [],
    ]);
    const report = task?.report ?? null;
    return {
      ...id,
      report,
      metrics: (await sample)?.value?.metrics ?? [],
      problems: [
        ...(failure ? [failureProblem(failure.trace, failure.since)] : []),
        ...(task?.problems ?? []),
        ...(source?.problems ?? []),
        ...misspellings,
        ...deadLetters,
      ],
      activity: report?.activity?.state ?? null,
      phase: typeof report?.phase === 'string' ? report.phase : null,
      records: report?.recordsPolled ?? report?.recordsWritten ?? null,
      skipped: report?.recordsSkipped ?? null,
      sinkLag: report?.lag ?? lag,
      sourceLagMs: report && lagMsOf(report),
      holdings: source?.holdings ?? null,
    };
  }

  private sample(id: TaskId, probes: JobProbes, pace: Pace): Promise<Reading<TaskSample>> {
    const ask = (): Promise<TaskSample> =>
      this.attempt(async () => {
        const [report, metrics] = await Promise.all([
          id.task === CONNECTOR_INSTANCE ? null : this.herder.taskReport(id),
          // A fault in a connector's metrics must not hide its task's report.
          pace === 'scrape' ? this.context.runtime.tasks.metrics(id).catch(() => []) : [],
        ]);
        return { report, metrics };
      });
    return pace === 'scrape'
      ? probes.scraped.readPromptly(ask, SCRAPE_WAITS_FOR_TASK_MS, PACES.scrape.task.waitMs)
      : probes.report.read(ask, PACES[pace].task);
  }

  private async readTask(sample: Promise<Reading<TaskSample>>, probes: JobProbes, isSink: boolean) {
    const longAgo = Date.now() - this.context.settings['penstock.task.stalled.after.ms'];
    const { value, error, since } = await sample;
    const report = value?.report;
    if (report) return { report, problems: taskProblems(report, deadLetterTopicOf(probes.config, isSink), longAgo) };
    const isSilent = report === undefined && since <= longAgo;
    const message = `The task gives no report. ${messageOf(error ?? noAnswer())}`;
    return { report: null, problems: isSilent ? [problemOf(codes.TASK_STALLED, message, since)] : [] };
  }

  /** While no task of a sink reads, its first task, or else its instance, takes the lag from the group's offsets. */
  private measuresLag({ connector, task }: TaskId, { tasks }: ConnectorState, report: TaskReport | null): boolean {
    const { statuses } = this.context;
    const states = (tasks?.configs ?? []).map((_config, number) => statuses.get({ connector, task: number })?.state);
    if (task === CONNECTOR_INSTANCE)
      return states.length === 0 && statuses.get({ connector, task })?.state !== 'RUNNING';
    if (task !== 0 || report?.lag || states.slice(1).includes('RUNNING')) return false;
    return states[0] === 'FAILED' || report?.activity?.state === 'stalled' || report?.activity?.state === 'paused';
  }

  private async readSource(probes: JobProbes, pace: Pace) {
    const { runtime, settings } = this.context;
    const ask = (signal: AbortSignal): Promise<Holding[]> => runtime.holdings(probes.config, signal);
    const { value, error, since } = await this.call(probes.holdings, ask, PACES[pace].connector);
    const holdings = value?.map(({ name, retainedBytes, lagBytes }) => ({ name, retainedBytes, lagBytes })) ?? null;
    if (error !== undefined || (!holdings && pace === 'thorough')) {
      const message = `The source cannot be asked how much of its log it keeps: ${messageOf(error ?? noAnswer())}`;
      return { holdings, problems: [problemOf(codes.SOURCE_NOT_CHECKED, message, since)] };
    }
    const large = (holdings ?? []).filter((one) => one.retainedBytes > settings['penstock.health.retained.wal.bytes']);
    if (holdings) probes.retainingSince = large.length > 0 ? (probes.retainingSince ?? Date.now()) : null;
    const problems = large.map(({ name, retainedBytes }) => {
      const message = `The slot ${name} keeps ${Math.round(retainedBytes / MIB).toLocaleString('en-US')} MiB of WAL.`;
      return problemOf(codes.WAL_RETAINED, message, probes.retainingSince ?? since);
    });
    return { holdings, problems };
  }

  private async deadLetterProblems({ config, deadLetters }: JobProbes, pace: Pace): Promise<Problem[]> {
    const ask = (signal: AbortSignal): Promise<DeadLetterCount> =>
      this.context.host.callTool<ListDeadLetters>('listDeadLetters', [config, DEAD_LETTER_READ_MS], signal);
    const reading = await this.call(deadLetters, ask, PACES[pace].topics);
    // Nothing else shows that the sink drops records, so a late answer must not pass for a healthy one.
    const { value, error, since } = reading.value
      ? reading
      : await this.call(deadLetters, ask, { maxAgeMs: USABLE_FOR_MS, waitMs: 0 });
    if (error !== undefined || (!value && pace === 'thorough')) {
      const reason = error === undefined ? 'has not been read in time.' : `cannot be read: ${messageOf(error)}`;
      return [problemOf(codes.DEAD_LETTERS_NOT_CHECKED, `The dead-letter topic ${reason}`, since)];
    }
    if (!value?.oldestAt) return [];
    const { topic, count, isPartial, causes } = value;
    const records = `${isPartial ? 'At least ' : ''}${count.toLocaleString('en-US')} ${count === 1 ? 'record was' : 'records were'}`;
    const message = `${records} sent to the dead-letter topic ${topic}. The most frequent cause: ${causes[0]?.message}`;
    return [problemOf(codes.RECORDS_DEAD_LETTERED, message, Date.parse(value.oldestAt))];
  }

  /** A request with a misspelled key is refused, but a JVM worker or an earlier release may have stored one. */
  private async misspellingProblems({ config, misspellings, createdAt }: JobProbes, pace: Pace): Promise<Problem[]> {
    const ask = (signal: AbortSignal) => this.context.host.misspelledKeys(config, signal);
    const { value = [] } = await this.call(misspellings, ask, PACES[pace].connector);
    return value.map((key) => problemOf(codes.MISSPELLED_KEY, describeMisspelling(key), createdAt));
  }

  private call<T>(probe: Probe<T>, ask: (signal: AbortSignal) => Promise<T>, pace: ReadOptions): Promise<Reading<T>> {
    return probe.read(() => this.calls.run(() => this.attempt(ask)), pace);
  }

  private attempt<T>(ask: (signal: AbortSignal) => Promise<T>): Promise<T> {
    return withTimeout(ATTEMPT_TIMEOUT_MS, noAnswer, ask, this.stopping);
  }
}
