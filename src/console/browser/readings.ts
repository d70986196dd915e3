import type { Health } from '../../rest/views.js';
import { call, connectorPath } from './api.js';
import { CHART_POINTS } from './chart.js';

export interface Reading {
  readonly health: Health;
  readonly at: number;
  /** Since the page was opened, oldest first. */
  readonly rates: readonly number[];
  readonly lagsMs: readonly number[];
}

function recordsOf({ tasks }: Health, task: number): number {
  const report = tasks.find(({ id }) => id === task)?.report;
  return report?.recordsPolled ?? report?.recordsWritten ?? Number.NaN;
}

function nextReading(health: Health, before: Reading | undefined): Reading {
  const at = performance.now();
  const parts = health.tasks.flatMap(({ report }) => [report?.stream, ...(report?.tables ?? [])]);
  const lags = parts.flatMap((part) => part?.lagMs ?? []);
  const lagsMs = lags.length > 0 ? [...(before?.lagsMs ?? []), Math.max(...lags)].slice(-CHART_POINTS) : [];
  if (!before) return { health, at, rates: [], lagsMs };
  // A restarted task counts from zero again.
  const moved = health.tasks.reduce(
    (sum, { id }) => sum + Math.max(0, recordsOf(health, id) - recordsOf(before.health, id) || 0),
    0,
  );
  return { health, at, rates: [...before.rates, (1000 * moved) / (at - before.at)].slice(-CHART_POINTS), lagsMs };
}

export async function readAll(earlier: readonly Reading[]): Promise<Reading[]> {
  const listed = await call<Record<string, { status: Health }>>('GET', '/connectors?expand=status');
  const read = async ({ status }: { status: Health }): Promise<Reading> => {
    const health = await call<Health>('GET', `/penstock${connectorPath(status.name)}`).catch(() => status);
    return nextReading(
      health,
      earlier.find((reading) => reading.health.name === status.name),
    );
  };
  const readings = await Promise.all(Object.values(listed).map(read));
  return readings.sort((a, b) => a.health.name.localeCompare(b.health.name));
}
