import type { ClusterContext } from '../cluster/context.js';
import { RequestError } from '../cluster/error-codes.js';
import type { HealthMonitor } from '../cluster/health/cluster-health.js';
import type { Herder } from '../cluster/herder/herder.js';
import { requireConnector } from '../cluster/herder/leadership.js';
import type { ConnectorState } from '../storage/config-store.js';
import type { TaskId } from '../storage/task-id.js';
import type { Logging } from '../support/logging.js';

/** What routes know of the worker. */
export interface RestContext extends ClusterContext {
  readonly herder: Herder;
  readonly health: HealthMonitor;
  readonly logging: Logging;
  /** Penstock's own version. */
  readonly version: string;
  /** Where other workers reach this one. */
  readonly url: URL;
  /** Resolves with Kafka's cluster id once the worker has started. */
  readonly started: Promise<string>;
}

/** Who is calling. */
export interface Session {
  /** Null where no login is needed. */
  readonly name: string | null;
  readonly role: 'admin' | 'readonly';
}

export interface Call {
  /** A decoded segment of the path. */
  param(name: string): string;
  header(name: string): string | undefined;
  readonly query: URLSearchParams;
  /** The body as it was sent, since that is what is signed and forwarded. */
  readonly body: Buffer;
  /** The name of the user or token. Null where no login is needed. */
  readonly callerName: string | null;
  /** Whether the caller has the read-only role. */
  readonly isReadOnly: boolean;
  /** Aborts when the request has taken too long, or the worker stops. */
  readonly signal: AbortSignal;
}

export interface Reply {
  readonly status: number;
  /** Sent as JSON. A Buffer is JSON already. */
  readonly body?: unknown;
  /** A path on this worker. */
  readonly location?: string;
}

export interface Route {
  readonly method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** In Express's syntax. */
  readonly path: string;
  /** Served while the worker is still starting. Other requests wait. */
  readonly early?: boolean;
  /** Open to the read-only role whatever its method, since it changes nothing. */
  readonly onlyReads?: boolean;
  /** The media type of a successful reply's Buffer, if it is not JSON. */
  readonly produces?: string;
  readonly maxBodyBytes?: number;
  handle(call: Call, context: RestContext): Reply | Promise<Reply>;
}

export function route(method: Route['method'], path: string, handle: Route['handle']): Route {
  return { method, path, handle };
}

export const ok = (body: unknown): Reply => ({ status: 200, body });

/** Clients write `True` too. As in Java, any other text is false. */
export function flag({ query }: Call, name: string, fallback = false): boolean {
  const value = query.get(name);
  return value === null ? fallback : value.toLowerCase() === 'true';
}

/** The header that passes the caller's login on to another worker. */
export function loginHeader({ header }: Call): Record<string, string> {
  const authorization = header('authorization');
  return authorization === undefined ? {} : { authorization };
}

export function connectorOf({ param }: Call, { configs }: RestContext): ConnectorState {
  return requireConnector(configs, param('name'));
}

export function requireTopicTracking({ settings }: RestContext): void {
  if (!settings['topic.tracking.enable']) throw new RequestError(403, 'Topic tracking is disabled.');
}

export function taskOf({ param }: Call): TaskId {
  if (!/^-?\d{1,9}$/.test(param('task'))) throw new RequestError(404, 'HTTP 404 Not Found');
  return { connector: param('name'), task: Number(param('task')) };
}
