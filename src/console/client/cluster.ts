// What every page knows: who is signed in, the cluster's health, and how each connector's figures have moved.
import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { ClusterHealth, ConnectorSummary } from '../../cluster/health/views.js';

const MAX_SAMPLES = 200;
/** A rate over a longer time than this would hide an outage. */
const MAX_SAMPLE_GAP_MS = 8000;

export interface Sample {
  readonly at: number;
  readonly rate: number | null;
  readonly lagSeconds: number | null;
}

/** A connector with its samples since the console was opened, oldest first. */
export interface WatchedConnector extends ConnectorSummary {
  readonly samples: readonly Sample[];
}

export interface WatchedCluster extends ClusterHealth {
  readonly connectors: readonly WatchedConnector[];
}

/** Null unless some task has answered both times. A restarted task counts from zero again. */
function recordsSince(before: ConnectorSummary, now: ConnectorSummary): number | null {
  const moved = now.tasks.flatMap(({ records }, index) => {
    const earlier = before.tasks[index]?.records ?? null;
    return records === null || earlier === null ? [] : records - (records < earlier ? 0 : earlier);
  });
  return moved.length > 0 ? moved.reduce((sum, records) => sum + records) : null;
}

export function withSamples(health: ClusterHealth, earlier: WatchedCluster | undefined): WatchedCluster {
  const at = Date.parse(health.time);
  const byName = new Map(earlier?.connectors.map((connector) => [connector.name, connector]));
  const connectors = health.connectors.map((now): WatchedConnector => {
    const before = byName.get(now.name);
    const elapsedMs = at - (before?.samples.at(-1)?.at ?? 0);
    const isGap = !before || elapsedMs <= 0 || elapsedMs > MAX_SAMPLE_GAP_MS;
    const moved = isGap ? null : recordsSince(before, now);
    const sample = {
      at,
      rate: moved && (1000 * moved) / elapsedMs,
      lagSeconds: isGap && before ? null : now.lag.seconds,
    };
    return { ...now, samples: [...(before?.samples.slice(1 - MAX_SAMPLES) ?? []), sample] };
  });
  return { ...health, connectors };
}

export const rateOf = ({ samples }: WatchedConnector): number | null => samples.at(-1)?.rate ?? null;

export interface ClusterState extends WatchedCluster {
  /** False while the worker does not answer, so that all the rest is old. */
  readonly isLive: boolean;
  readonly mayChange: boolean;
  refresh(): void;
}

export const ClusterContext = createContext<ClusterState | null>(null);

export const useCluster = (): ClusterState => useContext(ClusterContext) as ClusterState;
