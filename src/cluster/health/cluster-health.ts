import { messageOf, splitList } from '../../api/index.js';
import { hasPlaceholder } from '../../config/plugins/placeholders.js';
import type { ConnectorState } from '../../storage/config-store.js';
import { CONNECTOR_INSTANCE } from '../../storage/status-records.js';
import type { TaskId } from '../../storage/task-id.js';
import { problemOf } from '../../support/task-report.js';
import { withTimeout } from '../../support/waiting.js';
import type { ClusterContext } from '../context.js';
import { clusterError } from '../error-codes.js';
import { type JobId, jobId } from '../job-id.js';
import { workerIdOf, workerUrl } from '../peer-client.js';
import { healthError } from './error-codes.js';
import { deadLetterTopicOf, IN_BACKGROUND, type OwnHealth, type Pace } from './own-health.js';
import { Probe, type ReadOptions } from './probe.js';
import { failureProblem } from './task-problems.js';
import type {
  ClusterHealth,
  ConnectorSummary,
  JobHealth,
  ObservedState,
  PlacedProblem,
  WorkerHealth,
} from './views.js';

const { codes } = healthError;

const PEER_TIMEOUT_MS = 10_000;
/** Apart from a scrape's, each wait is longer than a worker waits for its own parts. */
const PEER_PACES: Readonly<Record<Pace, ReadOptions>> = {
  quick: { maxAgeMs: 250, waitMs: 2000 },
  thorough: { maxAgeMs: 0, waitMs: 6000 },
  scrape: { ...IN_BACKGROUND, usableForMs: 60_000 },
};

export interface HealthRequest {
  readonly pace: Pace;
  /** Null for all connectors. */
  readonly names: ReadonlySet<string> | null;
  /** The caller's login, which is passed on to the other workers. */
  readonly headers: Readonly<Record<string, string>>;
}

interface WorkerAnswer {
  /** Null if the worker did not answer, or has no such route, as a JVM worker has not. */
  readonly health: WorkerHealth | null;
  readonly jobs: ReadonlyMap<JobId, JobHealth>;
  readonly isReachable: boolean;
  readonly problems: readonly PlacedProblem[];
}

interface ObservedJob {
  readonly state: ObservedState;
  readonly workerId: string | null;
  readonly health: JobHealth | undefined;
  readonly problems: readonly PlacedProblem[];
}

function answerOf(id: string, health: WorkerHealth | null): WorkerAnswer {
  const jobs = new Map(health?.jobs.map((job) => [jobId(job), job]));
  return {
    health,
    jobs,
    isReachable: true,
    problems: health?.problems.map((one) => ({ ...one, worker_id: id })) ?? [],
  };
}

function reduceKnown(values: readonly (number | null | undefined)[], join: (a: number, b: number) => number) {
  const known = values.filter((value) => typeof value === 'number');
  return known.length > 0 ? known.reduce((a, b) => join(a, b)) : null;
}

const sum = (values: readonly (number | null | undefined)[]): number | null => reduceKnown(values, (a, b) => a + b);

/** Each task of a sink finds the same topic missing, and each worker the same Kafka away. */
function withoutRepeats(problems: readonly PlacedProblem[]): PlacedProblem[] {
  const unique = new Map<string, PlacedProblem>();
  for (const problem of problems) {
    const { code, message } = problem;
    const key = code === codes.KAFKA_NOT_ANSWERING.code ? code : `${code} ${message}`;
    if (!unique.has(key)) unique.set(key, problem);
  }
  return [...unique.values()];
}

/** Joins the stored statuses with what each worker says of itself. It waits for neither Kafka nor a rebalance. */
export class HealthMonitor {
  private readonly startedAt = Date.now();
  private readonly changedAt = new Map<string, number>();
  private readonly probes = new Map<string, Record<Pace, Probe<WorkerHealth | null>>>();

  constructor(
    readonly own: OwnHealth,
    private readonly context: ClusterContext,
    private readonly url: URL,
    private readonly stopping: AbortSignal,
  ) {
    const { configs } = context;
    configs.on('connector', (name) =>
      configs.connectors.has(name) ? this.changedAt.set(name, Date.now()) : this.changedAt.delete(name),
    );
  }

  async read(request: HealthRequest): Promise<ClusterHealth> {
    const answers = await this.askWorkers(request);
    const connectors = [...this.context.configs.connectors.values()]
      .filter(({ name }) => request.names?.has(name) ?? true)
      .sort((a, b) => (a.name < b.name ? -1 : 1));
    const workers = [...answers].map(([id, { health, isReachable }]) => ({
      worker_id: id,
      leader: health?.leader ?? false,
      reachable: isReachable,
    }));
    return {
      time: new Date().toISOString(),
      problems: withoutRepeats([...answers.values()].flatMap(({ problems }) => problems)),
      workers: workers.sort((a, b) => a.worker_id.localeCompare(b.worker_id)),
      connectors: connectors.map((connector) => this.summarize(connector, answers)),
    };
  }

  /** Asks the workers that the statuses name and the members of the group, which only the leader knows all of. */
  private async askWorkers(request: HealthRequest): Promise<Map<string, WorkerAnswer>> {
    const { statuses, coordination } = this.context;
    const self = workerIdOf(this.url);
    const members = new Set(coordination.lastView?.peerUrls.map((url) => workerIdOf(new URL(url))));
    const named = [...statuses.all.values()].flatMap((byTask) => [...byTask.values()]);
    // A worker that has stopped cleanly leaves its work UNASSIGNED, and is not missed.
    const owners = named.flatMap(({ state, workerId }) => (state === 'UNASSIGNED' ? [] : workerId));
    const asking = new Map<string, Promise<WorkerAnswer>>();
    const ask = (id: string): void => {
      if (!asking.has(id)) asking.set(id, this.askPeer(id, request));
    };
    const own = this.own.read(request.pace, request.names);
    asking.set(
      self,
      own.then((health) => answerOf(self, health)),
    );
    for (const id of [...members, ...owners]) ask(id);
    const answers = new Map<string, WorkerAnswer>();
    // The loop also reaches the workers that it adds.
    for (const [id, pending] of asking) {
      const answer = await pending;
      answers.set(id, answer);
      if (answer.health?.leader) for (const peer of answer.health.peers) ask(peer);
    }
    for (const id of this.probes.keys()) if (!answers.has(id)) this.probes.delete(id);
    return answers;
  }

  /** Callers share the answer, so a peer is always asked about all its jobs. */
  private async askPeer(id: string, { pace, headers }: HealthRequest): Promise<WorkerAnswer> {
    const probes = this.probes.get(id) ?? { quick: new Probe(), thorough: new Probe(), scrape: new Probe() };
    this.probes.set(id, probes);
    const get = async (signal: AbortSignal): Promise<WorkerHealth | null> => {
      const url = workerUrl(this.url, id, `/penstock/worker/health${pace === 'quick' ? '' : `?${pace}=true`}`);
      const { status, body } = await this.context.peers.request(url, { headers, signal });
      if (status === 404) return null;
      if (status !== 200) throw clusterError.PEER_UNAVAILABLE(`It answered with the status ${status}.`);
      return JSON.parse(body.toString()) as WorkerHealth;
    };
    const timedOut = (): Error => clusterError.PEER_UNAVAILABLE('It may be frozen, overloaded or cut off.');
    const attempt = (): Promise<WorkerHealth | null> => withTimeout(PEER_TIMEOUT_MS, timedOut, get, this.stopping);
    const { value, error, since } = await probes[pace].read(attempt, PEER_PACES[pace]);
    if (value !== undefined) return answerOf(id, value);
    // A scrape has not waited long enough to miss the worker, so the stored statuses stand.
    if (pace === 'scrape' && error === undefined) return answerOf(id, null);
    const problem = problemOf(
      codes.WORKER_NOT_ANSWERING,
      `The worker ${id} does not answer. ${messageOf(error ?? timedOut())}`,
      since,
    );
    return { health: null, jobs: new Map(), isReachable: false, problems: [{ ...problem, worker_id: id }] };
  }

  private observe(id: TaskId, answers: ReadonlyMap<string, WorkerAnswer>): ObservedJob {
    const { statuses, settings } = this.context;
    const status = statuses.get(id);
    const since = (status && statuses.readAt(status)) ?? this.changedAt.get(id.connector) ?? this.startedAt;
    const holder = [...answers].find(([, { jobs }]) => jobs.has(jobId(id)))?.[0];
    const workerId = holder ?? (status && status.state !== 'UNASSIGNED' ? status.workerId : null);
    const worker = workerId === null ? undefined : answers.get(workerId);
    const health = worker?.jobs.get(jobId(id));
    // A status outlives its job when the worker has lost its place in the group, or has been started again.
    const isCurrent = status?.workerId === workerId && (health !== undefined || !worker?.health);
    const state = worker?.isReachable === false ? 'UNREACHABLE' : isCurrent ? status.state : 'UNASSIGNED';
    const place = {
      ...(id.task !== CONNECTOR_INSTANCE && { task: id.task }),
      ...(workerId && { worker_id: workerId }),
    };
    const found = [...(health?.problems ?? [])];
    if (!health && isCurrent && status.state === 'FAILED') found.push(failureProblem(status.trace, since));
    if (!health && state === 'UNASSIGNED' && Date.now() - since >= settings['penstock.task.stalled.after.ms']) {
      const job = id.task === CONNECTOR_INSTANCE ? 'the connector' : `task ${id.task}`;
      found.push(problemOf(codes.NOT_ASSIGNED, `No worker runs ${job}.`, since));
    }
    const problems = [...(worker?.problems ?? []), ...found.map((problem) => ({ ...problem, ...place }))];
    return { state, workerId, health, problems };
  }

  private summarize(connector: ConnectorState, answers: ReadonlyMap<string, WorkerAnswer>): ConnectorSummary {
    const { name, config } = connector;
    const { catalog, statuses } = this.context;
    const plugin = catalog.findConnector(config['connector.class'] ?? '');
    const isSink = plugin?.kind === 'sink';
    const instance = this.observe({ connector: name, task: CONNECTOR_INSTANCE }, answers);
    const tasks = (connector.tasks?.configs ?? []).map((_, task) => this.observe({ connector: name, task }, answers));
    const jobs = [...tasks, instance].flatMap(({ health }) => health ?? []);
    const problems = withoutRepeats([...tasks, instance].flatMap((job) => job.problems));
    // A source that cannot be reached has its tasks' own problem, which names the cause.
    const isExplained = tasks.some((task) => task.problems.length > 0);
    const subscribed = splitList((isSink && config.topics) || '').filter((topic) => !hasPlaceholder(topic));
    const assigned = jobs.flatMap(({ sinkLag }) => sinkLag?.partitions.map(({ topic }) => topic) ?? []);
    const seconds = jobs.map(({ sinkLag, sourceLagMs }) => sinkLag?.seconds ?? (sourceLagMs && sourceLagMs / 1000));
    return {
      name,
      type: plugin?.kind ?? 'unknown',
      class: plugin?.className ?? config['connector.class'] ?? '',
      state: instance.state,
      worker_id: instance.workerId,
      tasks: tasks.map(({ state, workerId, health }, id) => ({
        id,
        state,
        worker_id: workerId,
        activity: health?.activity ?? null,
        phase: health?.phase ?? null,
        records: health?.records ?? null,
        skipped: health?.skipped ?? null,
      })),
      problems: problems.filter(({ code }) => !isExplained || code !== codes.SOURCE_NOT_CHECKED.code),
      records: sum(jobs.map(({ records }) => records)),
      skipped: sum(jobs.map(({ skipped }) => skipped)),
      lag: {
        records: sum(jobs.map(({ sinkLag }) => sinkLag?.records)),
        seconds: reduceKnown(seconds, Math.max),
        bytes: sum(instance.health?.holdings?.map(({ lagBytes }) => lagBytes) ?? []),
      },
      topics: [...new Set([...(subscribed.length > 0 ? subscribed : statuses.topics(name)), ...assigned])].sort(),
      dead_letter_topic: deadLetterTopicOf(config, isSink),
    };
  }
}
