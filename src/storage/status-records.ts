import { parseObject } from '../support/json.js';
import { formatTaskId, parseTaskId } from './task-id.js';

const STATES = ['UNASSIGNED', 'RUNNING', 'PAUSED', 'FAILED', 'RESTARTING', 'STOPPED'] as const;

export type JobState = (typeof STATES)[number];

export interface JobStatus {
  readonly state: JobState;
  readonly trace: string | null;
  readonly workerId: string;
  readonly generation: number;
  readonly version: string | null;
}

/** In place of a task number, this stands for the connector itself, as it does in the group protocol. */
export const CONNECTOR_INSTANCE = -1;

export type StatusKey =
  { readonly connector: string; readonly task: number } | { readonly connector: string; readonly topic: string };

export function formatStatusKey(key: StatusKey): string {
  if ('topic' in key) return `status-topic-${key.topic}:connector-${key.connector}`;
  return key.task === CONNECTOR_INSTANCE ? `status-connector-${key.connector}` : `status-task-${formatTaskId(key)}`;
}

export function parseStatusKey(key: string): StatusKey | null {
  const [, kind, rest = ''] = /^status-(connector|task|topic)-(.*)$/s.exec(key) ?? [];
  if (kind === 'connector') return { connector: rest, task: CONNECTOR_INSTANCE };
  if (kind === 'task') return parseTaskId(rest);
  const [, topic, connector] = /^([^:]+):connector-(.*)$/s.exec(rest) ?? [];
  return topic === undefined || connector === undefined ? null : { connector, topic };
}

export function formatStatus({ state, trace, workerId, generation, version }: JobStatus): string {
  return JSON.stringify({ state, trace, worker_id: workerId, generation, version });
}

export function parseStatus(text: string): JobStatus | null {
  const { state: stored, trace, worker_id: workerId, generation, version } = parseObject(text) ?? {};
  const state = STATES.find((name) => name === stored);
  if (!state || typeof workerId !== 'string' || typeof generation !== 'number') return null;
  const textOrNull = (value: unknown): string | null => (typeof value === 'string' && value !== '' ? value : null);
  return { state, trace: textOrNull(trace), workerId, generation, version: textOrNull(version) };
}
