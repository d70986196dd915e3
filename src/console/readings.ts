import type { ConnectorHealth, InfoView } from '../rest/views.js';
import { call, connectorPath } from './api.js';
import { CHART_POINTS } from './chart.js';

export interface ConnectorReading {
  readonly health: ConnectorHealth;
  readonly className: string;
  readonly at: number;
  /** Since the page was opened, oldest first. */
  readonly rates: readonly number[];
  /** In milliseconds for a source, and in records for a sink. */
  readonly lags: readonly number[];
}

function recordsOf({ tasks }: ConnectorHealth, task: number): number {
  const report = tasks.find(({ id }) => id === task)?.report;
  return report?.recordsPolled ?? report?.recordsWritten ?? Number.NaN;
}

function lagOf({ type, tasks }: ConnectorHealth): number | null {
  if (type === 'sink') {
    const backlogs = tasks.flatMap(({ report }) => report?.lag?.records ?? []);
    return backlogs.length > 0 ? backlogs.reduce((sum, records) => sum + records) : null;
  }
  const parts = tasks.flatMap(({ report }) => [report?.stream, ...(report?.tables ?? [])]);
  const lags = parts.flatMap((part) => part?.lagMs ?? []);
  return lags.length > 0 ? Math.max(...lags) : null;
}

function nextReading(
  health: ConnectorHealth,
  className: string,
  before: ConnectorReading | undefined,
): ConnectorReading {
  const [at, lag] = [performance.now(), lagOf(health)];
  const lags = lag === null ? [] : [...(before?.lags ?? []), lag].slice(-CHART_POINTS);
  if (!before) return { health, className, at, rates: [], lags };
  // A restarted task counts from zero again.
  const moved = health.tasks.reduce(
    (sum, { id }) => sum + Math.max(0, recordsOf(health, id) - recordsOf(before.health, id) || 0),
    0,
  );
  const rates = [...before.rates, (1000 * moved) / (at - before.at)].slice(-CHART_POINTS);
  return { health, className, at, rates, lags };
}

interface Listed {
  readonly status: ConnectorHealth;
  readonly info?: InfoView;
}

export async function readAll(earlier: readonly ConnectorReading[]): Promise<ConnectorReading[]> {
  const listed = await call<Record<string, Listed>>('GET', '/connectors?expand=status&expand=info');
  const read = async ({ status, info }: Listed): Promise<ConnectorReading> =>
    nextReading(
      await call<ConnectorHealth>('GET', `/penstock${connectorPath(status.name)}`).catch(() => status),
      info?.config['connector.class'] ?? '',
      earlier.find((reading) => reading.health.name === status.name),
    );
  const readings = await Promise.all(Object.values(listed).map(read));
  return readings.sort((a, b) => a.health.name.localeCompare(b.health.name));
}
