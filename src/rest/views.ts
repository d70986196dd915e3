import type { Config, TaskReport } from '../api/index.js';
import { RequestError } from '../cluster/error-codes.js';
import type { MisspelledKey } from '../config/validation/misspelled-keys.js';
import type { ConnectorState } from '../storage/config-store.js';
import { CONNECTOR_INSTANCE, type JobState, type JobStatus } from '../storage/status-records.js';
import type { TaskId } from '../storage/task-id.js';
import type { RestContext } from './route.js';

// These are Connect's REST shapes, with their fields in wire order. Tools break on an extra field or state.

interface StateView {
  readonly state: JobState;
  readonly worker_id: string;
  readonly version: string | null;
  readonly trace?: string;
}

export interface TaskStateView extends StateView {
  readonly id: number;
}

export interface StatusView {
  readonly name: string;
  readonly connector: StateView;
  readonly tasks: readonly TaskStateView[];
  readonly type: string;
}

/** What `/penstock/connectors/{name}` gives. */
export interface TaskHealth extends TaskStateView {
  readonly report?: TaskReport | null;
  readonly report_error?: string;
}

export interface ConnectorHealth extends StatusView {
  readonly tasks: readonly TaskHealth[];
  readonly misspelled_keys?: readonly MisspelledKey[];
  readonly misspelled_keys_error?: string;
}

export interface InfoView {
  readonly name: string;
  readonly config: Config;
  readonly tasks: readonly TaskId[];
  readonly type: string;
}

function typeOf({ config }: ConnectorState, { catalog }: RestContext): string {
  return catalog.findConnector(config['connector.class'] ?? '')?.kind ?? 'unknown';
}

function stateView({ state, workerId, version, trace }: JobStatus): StateView {
  return { state, worker_id: workerId, version, ...(trace === null ? {} : { trace }) };
}

export function infoView(connector: ConnectorState, context: RestContext): InfoView {
  const { name, config, tasks } = connector;
  const ids = (tasks?.configs ?? []).map((_config, task) => ({ connector: name, task }));
  return { name, config, tasks: ids, type: typeOf(connector, context) };
}

type AdjustStatus = (task: number, status: JobStatus) => JobStatus;

/** Null until the connector has a status. A status that outlives its connector or task for a moment is left out. */
export function statusView(
  name: string,
  context: RestContext,
  adjust: AdjustStatus = (_task, status) => status,
): StatusView | null {
  const { configs, statuses } = context;
  const connector = configs.connectors.get(name);
  const own = statuses.get({ connector: name, task: CONNECTOR_INSTANCE });
  if (!connector || !own) return null;
  const tasks = (connector.tasks?.configs ?? []).flatMap((_config, task) => {
    const status = statuses.get({ connector: name, task });
    return status ? [{ id: task, ...stateView(adjust(task, status)) }] : [];
  });
  return { name, connector: stateView(adjust(CONNECTOR_INSTANCE, own)), tasks, type: typeOf(connector, context) };
}

export function requireStatus(name: string, context: RestContext, adjust?: AdjustStatus): StatusView {
  const view = statusView(name, context, adjust);
  if (!view) throw new RequestError(404, `No status found for connector ${name}`);
  return view;
}
