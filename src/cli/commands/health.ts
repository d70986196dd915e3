import { type SnapshotTableProgress, sleep, type TaskReport } from '../../api/index.js';
import { describeMisspelling } from '../../config/validation/misspelled-keys.js';
import type { ConnectorHealth, TaskHealth } from '../../rest/views.js';
import { describeGap, lagMsOf, snapshotTables } from '../../support/task-report.js';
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

export function isUnhealthy({ connector, tasks }: ConnectorHealth): boolean {
  return (
    [connector, ...tasks].some(({ state }) => state === 'FAILED') ||
    tasks.some(({ report }) => report?.activity?.state === 'stalled')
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

function taskLines(
  { id, state, worker_id: worker, trace, report, report_error: noReport }: TaskHealth,
  rate?: number,
): string[] {
  const [records, lagMs, activity] = [recordsOf(report), report ? lagMsOf(report) : null, report?.activity];
  const facts = [
    activity?.state,
    report?.phase,
    records !== undefined && `${count(records)} records`,
    rate !== undefined && `${count(Math.round(rate))}/s`,
    lagMs !== null && `lag ${duration(lagMs)}`,
    report?.lag && `lag ${count(report.lag.records)} records`,
  ].filter(Boolean);
  const waited = activity?.waitingSince && duration(Date.now() - Date.parse(activity.waitingSince));
  const progress = report?.snapshot?.state === 'running' ? snapshotTables(report).map(progressRow) : [];
  const pending = Array.isArray(report?.pendingTables) && report.pendingTables.join(', ');
  const details = [
    waited && `Has waited ${waited} for ${activity.waitingFor}`,
    ...(report?.heldTopics ?? []).map(
      ({ topic, partition, message }) => `${topic}-${partition} is held up: ${message}`,
    ),
    pending && `Still to be sent: ${pending}`,
    ...(report?.gaps ?? []).map((gap) => `${gap.time} ${describeGap(gap)}`),
    trace,
    noReport,
    ...table(progress),
  ];
  return [
    [`  task ${id}`, state, `on ${worker}`, facts.join(', ')].join('  ').trimEnd(),
    ...details.flatMap((text) => (text ? indented(text, '    ') : [])),
  ];
}

export function healthLines(
  { name, type, connector, tasks, misspelled_keys: misspelled = [], misspelled_keys_error: unchecked }: ConnectorHealth,
  rateOf?: (task: number) => number | undefined,
): string[] {
  return [
    `${name}  ${connector.state}  ${type} on ${connector.worker_id}`,
    ...(connector.trace ? indented(connector.trace, '  ') : []),
    ...misspelled.map((key) => `  ${describeMisspelling(key)}`),
    ...(unchecked ? indented(unchecked, '  ') : []),
    ...tasks.flatMap((task) => taskLines(task, rateOf?.(task.id))),
  ];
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
