import type { HealthRequest } from '../../cluster/health/cluster-health.js';
import { requireConnector } from '../../cluster/herder/leadership.js';
import { type Call, flag, loginHeader, ok, type Route, route } from '../route.js';

function requestOf(call: Call, names: readonly string[]): HealthRequest {
  const pace = flag(call, 'thorough') ? 'thorough' : 'quick';
  return { pace, names: names.length > 0 ? new Set(names) : null, headers: loginHeader(call) };
}

/** The problems of connectors and of the cluster. */
export const healthRoutes: readonly Route[] = [
  route('GET', '/penstock/health', async (call, { health, configs }) => {
    const names = call.query.getAll('connector');
    for (const name of names) requireConnector(configs, name);
    return ok(await health.read(requestOf(call, names)));
  }),
  route('GET', '/penstock/worker/health', async (call, { health }) => {
    const pace = flag(call, 'scrape') ? 'scrape' : requestOf(call, []).pace;
    const { jobs, ...worker } = await health.own.read(pace, null);
    return ok({ ...worker, jobs: jobs.map(({ report: _report, metrics: _metrics, ...job }) => job) });
  }),
];
