import type { ConnectorState } from '../storage/config-store.js';
import { CONNECTOR_INSTANCE } from '../storage/status-records.js';
import type { TaskId } from '../storage/task-id.js';

/**
 * A unit of work that the group assigns: a connector's instance, or one of its tasks. It is text, so that sets can hold
 * it.
 */
export type JobId = `${number}:${string}`;

export function jobId({ connector, task }: TaskId): JobId {
  return `${task}:${connector}`;
}

export function parseJobId(job: JobId): TaskId {
  const colon = job.indexOf(':');
  return { connector: job.slice(colon + 1), task: Number(job.slice(0, colon)) };
}

export function isConnectorJob(job: JobId): boolean {
  return job.startsWith(`${CONNECTOR_INSTANCE}:`);
}

/** By connector name, then task number. */
export function sortJobs(jobs: Iterable<JobId>): JobId[] {
  const order = (a: TaskId, b: TaskId): number =>
    a.connector === b.connector ? a.task - b.task : a.connector < b.connector ? -1 : 1;
  return [...jobs].map(parseJobId).sort(order).map(jobId);
}

function jobsOf({ name, tasks }: ConnectorState): JobId[] {
  const numbers = [CONNECTOR_INSTANCE, ...(tasks?.configs.keys() ?? [])];
  return numbers.map((task) => jobId({ connector: name, task }));
}

export function configuredJobs(connectors: ReadonlyMap<string, ConnectorState>): Set<JobId> {
  return new Set([...connectors.values()].flatMap(jobsOf));
}
