import type { ConnectorPlugin } from '../../api/index.js';
import { healthError } from '../../cluster/health/error-codes.js';
import type { OwnJob } from '../../cluster/health/own-health.js';
import type { PlacedProblem } from '../../cluster/health/views.js';
import { jobId } from '../../cluster/job-id.js';
import { CONNECTOR_INSTANCE } from '../../storage/status-records.js';
import { withTimeout } from '../../support/waiting.js';
import { type Call, loginHeader, type RestContext } from '../route.js';

/** No worker can say these of itself. */
const LEADERS_CODES = [healthError.codes.WORKER_NOT_ANSWERING.code, healthError.codes.NOT_ASSIGNED.code];

export interface ScrapedJob extends OwnJob {
  readonly plugin: ConnectorPlugin | undefined;
  /** In lower case. */
  readonly status: string;
  readonly restarts: number;
}

/** `connector` is empty for a problem of the cluster itself. */
export type ScrapedProblem = PlacedProblem & { readonly connector: string };

export interface ScrapedWorker {
  readonly connectors: readonly ScrapedJob[];
  readonly tasks: readonly ScrapedJob[];
  readonly problems: readonly ScrapedProblem[];
  readonly isRebalancing: boolean;
}

async function leadersProblems(call: Call, { health, coordination }: RestContext): Promise<ScrapedProblem[]> {
  if (!coordination.lastView?.isLeader) return [];
  const cluster = await health.read({ pace: 'scrape', names: null, headers: loginHeader(call) });
  return [{ name: '', problems: cluster.problems }, ...cluster.connectors].flatMap(({ name, problems }) =>
    problems.filter(({ code }) => LEADERS_CODES.includes(code)).map((problem) => ({ ...problem, connector: name })),
  );
}

/** As with JMX, a worker reports only its own jobs, so that sums over workers are right. */
export async function collect(call: Call, context: RestContext): Promise<ScrapedWorker> {
  const { herder, health, coordination, configs, statuses, catalog } = context;
  const restarts = new Map(herder.ownJobs().map((job) => [jobId(job.id), job.restarts]));
  const rebalancing = (): Error => new Error('The group is rebalancing');
  const [own, ofLeader, view] = await Promise.all([
    health.own.read('scrape', null),
    leadersProblems(call, context),
    withTimeout(1, rebalancing, (limit) => coordination.settled(limit), call.signal).catch(() => null),
  ]);
  const jobs = own.jobs.map((job) => ({
    ...job,
    restarts: restarts.get(jobId(job)) ?? 0,
    plugin: catalog.connectorFor(configs.connectors.get(job.connector)?.config ?? {}),
    status: statuses.get(job)?.state.toLowerCase() ?? 'unassigned',
  }));
  const ofJobs = jobs.flatMap(({ connector, problems }) => problems.map((problem) => ({ ...problem, connector })));
  return {
    connectors: jobs.filter(({ task }) => task === CONNECTOR_INSTANCE),
    tasks: jobs.filter(({ task }) => task !== CONNECTOR_INSTANCE),
    problems: [...own.problems.map((problem) => ({ ...problem, connector: '' })), ...ofJobs, ...ofLeader],
    isRebalancing: view === null,
  };
}
