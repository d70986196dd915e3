import { type SnapshotTableProgress, sleep, type TaskReport } from '../../api/index.js';
import type { ClusterHealth, ConnectorSummary, PlacedProblem } from '../../cluster/health/views.js';
import type { ConnectorHealth, TaskHealth } from '../../rest/views.js';
import { lagMsOf, snapshotTables } from '../../support/task-report.js';
import { connectorPath, type WorkerApi } from '../client/worker-api.js';
import { count, duration, indented, progressBar, table } from '../terminal/output.js';

const CHECK_INTERVAL_MS = 200;
/** The status of the run before a change may linger, and a task may fail at its first record. */
const STEADY_MS = 1000;

export const NEVER: AbortSignal = new AbortController().signal;

/** Null until the connector has a status. A JVM worker gives one with no reports. */
export async function readHealth(api: WorkerApi, name: string): Promise<ConnectorHealth | null> {
  return (
    (await api.find<ConnectorHealth>(`/penstock${connectorPath(name)}`)) ??
    api.find<ConnectorHealth>(connectorPath(name, '/status'))
  );
}

export const recordsOf = (report?: TaskReport | null): number | undefined =>
  report?.recordsPolled ?? report?.recordsWritten;

function progressRow({ table: name, state, rowsDone, estimatedRows }: SnapshotTableProgress): string[] {
  if (state === 'finished') return [name, progressBar(1), `${count(rowsDone)} rows`];
  if (!estimatedRows && rowsDone > 0) return [name, 'total unknown', `${count(rowsDone)} rows`];
  // The total is an estimate, so only the end of the table is 100%.
  const fraction = estimatedRows ? Math.min(rowsDone / estimatedRows, 0.99) : 0;
  return [
    name,
    progressBar(fraction),
    `${count(rowsDone)}${estimatedRows ? ` of about ${count(estimatedRows)}` : ''} rows`,
  ];
}

export function problemLines({ code, since, message, remedy, task }: PlacedProblem, now: number): string[] {
  const place = task === undefined ? '' : ` in task ${task}`;
  return [
    `! ${code}${place}, for ${duration(now - Date.parse(since))} (since ${since.replace(/\.\d+/, '')})`,
    ...indented(message, '  '),
    ...(remedy ? [`  Remedy: ${remedy}`] : []),
  ];
}

/** What the list of problems adds to a status. A JVM worker has no such list. */
export interface Diagnosis {
  readonly summary: ConnectorSummary;
  /** The worker's clock. */
  readonly now: number;
}

function lagText({ records, seconds }: { records: number | null; seconds: number | null }): string | false {
  if (records === null) return false;
  return `lag ${count(records)} records${seconds ? ` (${duration(1000 * seconds)})` : ''}`;
}

function taskLines(task: TaskHealth, diagnosis?: Diagnosis, rate?: number): string[] {
  const { id, worker_id: worker, trace, report, report_error: noReport } = task;
  const [records, lagMs, activity] = [recordsOf(report), report ? lagMsOf(report) : null, report?.activity];
  const facts = [
    activity?.state,
    report?.phase,
    records !== undefined && `${count(records)} records`,
    report?.recordsSkipped && `${count(report.recordsSkipped)} skipped`,
    rate !== undefined && `${count(Math.round(rate))}/s`,
    lagMs !== null && `lag ${duration(lagMs)}`,
    report?.lag && lagText(report.lag),
  ].filter(Boolean);
  const state = diagnosis?.summary.tasks[id]?.state ?? task.state;
  const waited = activity?.waitingSince && duration(Date.now() - Date.parse(activity.waitingSince));
  const progress = report?.snapshot?.state === 'running' ? snapshotTables(report).map(progressRow) : [];
  const pending = Array.isArray(report?.pendingTables) && report.pendingTables.join(', ');
  // The problems tell of stalls and failures.
  const details = [
    waited && !(diagnosis && activity.state === 'stalled') && `Has waited ${waited} for ${activity.waitingFor}`,
    pending && `Still to be sent: ${pending}`,
    !diagnosis && trace,
    state === task.state && noReport,
    ...table(progress),
  ];
  return [
    [`  task ${id}`, state, `on ${worker}`, facts.join(', ')].join('  ').trimEnd(),
    ...details.flatMap((text) => (text ? indented(text, '    ') : [])),
  ];
}

export function healthLines(
  { name, type, connector, tasks }: ConnectorHealth,
  diagnosis?: Diagnosis,
  rateOf?: (task: number) => number | undefined,
): string[] {
  const { state = connector.state, problems = [], lag } = diagnosis?.summary ?? {};
  const verdict = problems.length === 0 ? 'healthy' : `${problems.length} problem${problems.length > 1 ? 's' : ''}`;
  const facts = [diagnosis && verdict, lag && !tasks.some(({ report }) => report?.lag) && lagText(lag)].filter(Boolean);
  return [
    [name, state, `${type} on ${connector.worker_id}`, facts.join(', ')].join('  ').trimEnd(),
    ...(connector.trace && !diagnosis ? indented(connector.trace, '  ') : []),
    ...tasks.flatMap((task) => taskLines(task, diagnosis, rateOf?.(task.id))),
    ...problems.flatMap((problem) => problemLines(problem, diagnosis?.now ?? 0)).map((line) => `  ${line}`),
  ];
}

/** Null from a JVM worker, and if a named connector does not exist. */
export function readProblems(
  api: WorkerApi,
  names: readonly string[],
  thorough: boolean,
): Promise<ClusterHealth | null> {
  const query = new URLSearchParams({ thorough: String(thorough) });
  for (const name of names) query.append('connector', name);
  return api.find<ClusterHealth>(`/penstock/health?${query}`);
}

export function diagnosisOf(cluster: ClusterHealth | null, name: string): Diagnosis | undefined {
  const summary = cluster?.connectors.find((connector) => connector.name === name);
  return cluster && summary ? { summary, now: Date.parse(cluster.time) } : undefined;
}

export type WaitOutcome = 'reached' | 'failed' | 'timed out';

function outcomeOf(health: ConnectorHealth | null, taskCount: number, wanted: readonly string[]): WaitOutcome | null {
  if (!health) return null;
  const { connector, tasks } = health;
  if (connector.state === 'FAILED' || tasks.some(({ state, report }) => state === 'FAILED' && !report)) return 'failed';
  const hasItsTasks = tasks.length === taskCount && (taskCount > 0 || connector.state !== 'RUNNING');
  const isReady = ({ state, report }: TaskHealth): boolean =>
    state === connector.state && report?.activity?.state !== 'starting' && report?.activity?.state !== 'stalled';
  return wanted.includes(connector.state) && hasItsTasks && tasks.every(isReady) ? 'reached' : null;
}

/** Waits until the connector and all its tasks have stayed in one of the wanted states, or one has stayed failed. */
export async function awaitStates(
  api: WorkerApi,
  name: string,
  wanted: readonly string[],
  timeoutMs: number,
): Promise<{ outcome: WaitOutcome; status: ConnectorHealth | null }> {
  const deadline = performance.now() + timeoutMs;
  for (let last: WaitOutcome | null = null, since = 0; ; await sleep(CHECK_INTERVAL_MS, NEVER)) {
    const { tasks } = await api.json<{ tasks: readonly unknown[] }>('GET', connectorPath(name));
    const status = await readHealth(api, name);
    const [outcome, now] = [outcomeOf(status, tasks.length, wanted), performance.now()];
    if (outcome !== last) [last, since] = [outcome, now];
    if (outcome && now - since >= STEADY_MS) return { outcome, status };
    if (now >= deadline) return { outcome: outcome ?? 'timed out', status };
  }
}
