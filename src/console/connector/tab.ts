import type { TaskReport } from '../../api/report.js';
import type { ConnectorHealth } from '../../rest/views.js';
import { call, nullIfMissing, penstockPath } from '../client/api.js';
import type { WatchedConnector } from '../client/cluster.js';

export interface TabProps {
  readonly connector: WatchedConnector;
}

/** The tasks' traces and reports. Null until the connector has a status. */
export function readDetails(name: string, signal: AbortSignal): Promise<ConnectorHealth | null> {
  return call<ConnectorHealth>('GET', penstockPath(name), { signal }).catch(nullIfMissing);
}

export const reportsOf = (details: ConnectorHealth | null | undefined): TaskReport[] =>
  details?.tasks.flatMap(({ report }) => (report ? [report] : [])) ?? [];
