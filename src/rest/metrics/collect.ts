import { setMaxListeners } from 'node:events';
import type { Config, ConnectorPlugin, Holding, Metric, TaskReport } from '../../api/index.js';
import { CONNECTOR_INSTANCE } from '../../storage/status-records.js';
import type { TaskId } from '../../storage/task-id.js';
import { withTimeout } from '../../support/waiting.js';
import type { RestContext } from '../route.js';

/** Well within Prometheus's default of 10 s for a scrape. */
const ANSWER_TIMEOUT_MS = 4000;

interface ScrapedJob extends TaskId {
  readonly config: Config;
  readonly plugin: ConnectorPlugin | undefined;
  /** In lower case. */
  readonly status: string;
  readonly restarts: number;
  /** The metrics that the connector declares itself. */
  readonly metrics: readonly Metric[];
}

export interface ScrapedConnector extends ScrapedJob {
  /** Null if the source did not answer. */
  readonly holdings: readonly Holding[] | null;
}

export interface ScrapedTask extends ScrapedJob {
  readonly report: TaskReport | null;
}

export interface ScrapedWorker {
  readonly connectors: readonly ScrapedConnector[];
  readonly tasks: readonly ScrapedTask[];
  readonly isRebalancing: boolean;
}

/** As with JMX, a worker reports only its own jobs, so that sums over workers are right. */
export async function collect(
  { herder, runtime, coordination, configs, statuses, catalog }: RestContext,
  signal: AbortSignal,
): Promise<ScrapedWorker> {
  const orNull = <T>(ask: (signal: AbortSignal) => Promise<T>, timeoutMs = ANSWER_TIMEOUT_MS): Promise<T | null> =>
    withTimeout(timeoutMs, () => new Error('No answer'), ask, signal).catch(() => null);
  const jobs = herder.ownJobs().flatMap(({ id, restarts }): ScrapedJob[] => {
    const config = configs.connectors.get(id.connector)?.config;
    if (!config) return [];
    const status = statuses.get(id)?.state.toLowerCase() ?? 'unassigned';
    return [{ ...id, config, plugin: catalog.connectorFor(config), status, restarts, metrics: [] }];
  });
  const withHoldings = async (job: ScrapedJob): Promise<ScrapedConnector> => ({
    ...job,
    metrics: (await orNull(() => runtime.tasks.metrics(job))) ?? [],
    holdings: job.plugin?.kind === 'source' ? await orNull((limit) => runtime.holdings(job.config, limit)) : [],
  });
  const withReport = async (job: ScrapedJob): Promise<ScrapedTask> => {
    const [report, metrics] = await Promise.all([
      orNull(() => herder.taskReport(job)),
      orNull(() => runtime.tasks.metrics(job)),
    ]);
    return { ...job, report, metrics: metrics ?? [] };
  };
  setMaxListeners(0, signal);
  const [connectors, tasks, view] = await Promise.all([
    Promise.all(jobs.filter(({ task }) => task === CONNECTOR_INSTANCE).map(withHoldings)),
    Promise.all(jobs.filter(({ task }) => task !== CONNECTOR_INSTANCE).map(withReport)),
    orNull((limit) => coordination.settled(limit), 1),
  ]);
  return { connectors, tasks, isRebalancing: view === null };
}
