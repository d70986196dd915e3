// Pausing, resuming, stopping, restarting and deleting one connector or many.
import { messageOf } from '../../api/errors.js';
import type { ClusterHealth, ConnectorSummary } from '../../cluster/health/views.js';
import { runAction } from './actions.js';
import { call, connectorPath } from './api.js';
import { counted } from './format.js';

const CALLS_AT_ONCE = 4;
const SETTLE_TIMEOUT_MS = 20_000;
const SETTLE_INTERVAL_MS = 400;

interface Change {
  readonly doing: string;
  readonly done: string;
  readonly method: string;
  readonly rest: string;
  /** Whether the connector should run afterwards. */
  readonly starts?: boolean;
  /** Whether the change has taken effect. The worker answers before it has. */
  isDone(connector: ConnectorSummary): boolean;
}

/** A job that has failed stays failed, whatever it is asked. */
const allJobsAre =
  (wanted: string) =>
  ({ state, tasks }: ConnectorSummary): boolean =>
    [{ state }, ...tasks].every((job) => job.state === wanted || job.state === 'FAILED');

const CHANGES = {
  pause: { doing: 'Pausing', done: 'Paused', method: 'PUT', rest: '/pause', isDone: allJobsAre('PAUSED') },
  resume: {
    doing: 'Resuming',
    done: 'Resumed',
    method: 'PUT',
    rest: '/resume',
    starts: true,
    isDone: allJobsAre('RUNNING'),
  },
  stop: { doing: 'Stopping', done: 'Stopped', method: 'PUT', rest: '/stop', isDone: allJobsAre('STOPPED') },
  restart: {
    doing: 'Restarting',
    done: 'Restarted',
    method: 'POST',
    rest: '/restart?includeTasks=true',
    starts: true,
    isDone: ({ state, tasks }) => ![{ state }, ...tasks].some((job) => /RESTARTING|UNASSIGNED/.test(job.state)),
  },
  delete: { doing: 'Deleting', done: 'Deleted', method: 'DELETE', rest: '', isDone: () => false },
} satisfies Record<string, Change>;

export type ChangeName = keyof typeof CHANGES;

export const subjectOf = (names: readonly string[]): string =>
  names.length === 1 ? (names[0] as string) : counted(names.length, 'connector');

/** Goes on after a refusal, and throws them all at the end. */
async function callForEach(names: readonly string[], { method, rest }: Change): Promise<void> {
  const refusals: string[] = [];
  const waiting = names.values();
  const work = async (): Promise<void> => {
    for (const name of waiting) {
      await call(method, connectorPath(name, rest)).catch((error: unknown) => {
        refusals.push(names.length > 1 ? `${name}: ${messageOf(error)}` : messageOf(error));
      });
    }
  };
  await Promise.all(Array.from({ length: CALLS_AT_ONCE }, work));
  if (refusals.length === 0) return;
  const succeeded = names.length - refusals.length;
  throw new Error(
    [...(succeeded > 0 ? [`It worked for ${succeeded}, but not for these.`] : []), ...refusals].join('\n'),
  );
}

/** Resolves to the connectors as they are once the change has taken effect. */
async function untilDone(names: readonly string[], change: Change): Promise<ConnectorSummary[]> {
  const [wanted, deadline] = [new Set(names), performance.now() + SETTLE_TIMEOUT_MS];
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, SETTLE_INTERVAL_MS));
    const health = await call<ClusterHealth>('GET', '/penstock/health');
    const connectors = health.connectors.filter(({ name }) => wanted.has(name));
    const pending = connectors.filter((connector) => !change.isDone(connector)).map(({ name }) => name);
    if (pending.length === 0) return connectors;
    if (performance.now() > deadline) {
      throw new Error(`The request is stored, but has not yet taken effect for ${subjectOf(pending)}.`);
    }
  }
}

export function changeConnectors(changeName: ChangeName, names: readonly string[]): Promise<boolean> {
  const change: Change = CHANGES[changeName];
  return runAction(`${change.doing} ${subjectOf(names)}`, async () => {
    await callForEach(names, change);
    const connectors = await untilDone(names, change);
    const failed = connectors.filter((connector) =>
      [connector, ...connector.tasks].some((job) => job.state === 'FAILED'),
    );
    if (change.starts && failed.length > 0) {
      throw new Error(`There is a failure in ${subjectOf(failed.map(({ name }) => name))}.`);
    }
    return `${change.done} ${subjectOf(names)}.`;
  });
}
