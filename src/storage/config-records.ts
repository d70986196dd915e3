import type { Config } from '../api/index.js';
import { isJsonObject, type JsonObject, parseObject } from '../support/json.js';
import type { LogRecord } from './record-log.js';
import { formatTaskId, parseTaskId, type TaskId } from './task-id.js';

export type TargetState = 'STARTED' | 'PAUSED' | 'STOPPED';

export interface SessionKey {
  readonly key: Buffer;
  readonly algorithm: string;
  readonly createdAt: number;
}

export interface RestartRequest {
  readonly connector: string;
  readonly includeTasks: boolean;
  readonly onlyFailed: boolean;
}

/** A record of the config topic. A null config or state is a tombstone. */
export type ConfigRecord =
  | { readonly kind: 'connector'; readonly connector: string; readonly config: Config | null }
  | { readonly kind: 'task'; readonly id: TaskId; readonly config: Config }
  | { readonly kind: 'commit' | 'task-count'; readonly connector: string; readonly tasks: number }
  | { readonly kind: 'target-state'; readonly connector: string; readonly state: TargetState | null }
  | ({ readonly kind: 'restart' } & RestartRequest)
  | ({ readonly kind: 'session-key' } & SessionKey)
  | { readonly kind: 'logger'; readonly namespace: string; readonly level: string };

const TARGET_STATES: readonly TargetState[] = ['STARTED', 'PAUSED', 'STOPPED'];

export function formatConfigRecord(record: ConfigRecord): LogRecord {
  const json = (key: string, value: object | null): LogRecord => ({ key, value: value && JSON.stringify(value) });
  switch (record.kind) {
    case 'connector':
      return json(`connector-${record.connector}`, record.config && { properties: record.config });
    case 'task':
      return json(`task-${formatTaskId(record.id)}`, { properties: record.config });
    case 'commit':
      return json(`commit-${record.connector}`, { tasks: record.tasks });
    case 'task-count':
      return json(`tasks-fencing-${record.connector}`, { 'task-count': record.tasks });
    case 'target-state': {
      // Workers older than 3.5 read only `state`, and do not know STOPPED.
      const { state } = record;
      const value = state && { state: state === 'STOPPED' ? 'PAUSED' : state, 'state.v2': state };
      return json(`target-state-${record.connector}`, value);
    }
    case 'restart':
      return json(`restart-connector-${record.connector}`, {
        'include-tasks': record.includeTasks,
        'only-failed': record.onlyFailed,
      });
    case 'session-key':
      return json('session-key', {
        key: record.key.toString('base64'),
        algorithm: record.algorithm,
        'creation-timestamp': record.createdAt,
      });
    case 'logger':
      return json(`logger-cluster-${record.namespace}`, { level: record.level });
  }
}

function propertiesOf(value: JsonObject | null): Config | null {
  if (!isJsonObject(value?.properties)) return null;
  // Older workers stored null values, which mean "unset".
  const set = Object.entries(value.properties).filter(([, text]) => text !== null);
  return Object.fromEntries(set.map(([key, text]) => [key, String(text)]));
}

function isCount(value: unknown): value is number {
  return typeof value === 'number' && Number.isInteger(value) && value >= 0;
}

type Parser = (suffix: string, value: JsonObject | null) => ConfigRecord | null;

const PARSERS: Readonly<Record<string, Parser>> = {
  'connector-': (connector, value) => {
    const config = propertiesOf(value);
    return value && !config ? null : { kind: 'connector', connector, config };
  },
  'task-': (suffix, value) => {
    const [id, config] = [parseTaskId(suffix), propertiesOf(value)];
    return id && config && { kind: 'task', id, config };
  },
  'commit-': (connector, value) => (isCount(value?.tasks) ? { kind: 'commit', connector, tasks: value.tasks } : null),
  'tasks-fencing-': (connector, value) => {
    const tasks = value?.['task-count'];
    return isCount(tasks) ? { kind: 'task-count', connector, tasks } : null;
  },
  'target-state-': (connector, value) => {
    const known = (state: unknown): TargetState | undefined => TARGET_STATES.find((name) => name === state);
    const state = value && (known(value['state.v2']) ?? known(value.state));
    return state === undefined ? null : { kind: 'target-state', connector, state };
  },
  'restart-connector-': (connector, value) =>
    value && {
      kind: 'restart',
      connector,
      includeTasks: value['include-tasks'] === true,
      onlyFailed: value['only-failed'] === true,
    },
  'session-key': (_suffix, value) => {
    const { key, algorithm, 'creation-timestamp': createdAt } = value ?? {};
    if (typeof key !== 'string' || typeof algorithm !== 'string' || typeof createdAt !== 'number') return null;
    return { kind: 'session-key', key: Buffer.from(key, 'base64'), algorithm, createdAt };
  },
  'logger-cluster-': (namespace, value) =>
    typeof value?.level === 'string' ? { kind: 'logger', namespace, level: value.level } : null,
};

/** Null for a record that has no meaning to this worker. */
export function parseConfigRecord({ key, value }: LogRecord): ConfigRecord | null {
  const parsed = value === null ? null : parseObject(value);
  if (value !== null && parsed === null) return null;
  const [prefix, parser] = Object.entries(PARSERS).find(([start]) => key.startsWith(start)) ?? [];
  return parser?.(key.slice(prefix?.length), parsed) ?? null;
}
