import { randomUUID } from 'node:crypto';
import { messageOf } from '../../api/index.js';
import { RequestError } from '../../cluster/error-codes.js';
import type { OperationOptions } from '../../runtime/threads/operation-run.js';
import { withTimeout } from '../../support/waiting.js';
import { toolError } from '../../tools/error-codes.js';
import type { OperationView } from '../../tools/operation.js';
import { type Call, connectorOf, loginHeader, ok, type Reply, type RestContext, type Route, route } from '../route.js';
import { askTasks } from './task-requests.js';

/** Each has a thread, and connections to the databases. */
const MAX_RUNNING = 4;
/** Above the tasks' own limit, so that their explanation arrives. */
const TASK_TIMEOUT_MS = 85_000;

interface Running<Request> {
  view: OperationView<Request, unknown>;
  readonly cancel: AbortController;
  ended: Promise<void>;
}

export interface OperationKind<Request> {
  /** The name under which the threads know it, and the word for it in messages. */
  readonly name: 'verify' | 'replay';
  readonly noun: string;
  /** Follows `/penstock/connectors/:name`. */
  readonly path: string;
  /** Checks the request, and gives it with the operation's arguments after the connector's config. */
  prepare(call: Call, context: RestContext): Promise<{ readonly request: Request; readonly args: readonly unknown[] }>;
}

function servicesFor(call: Call, context: RestContext, running: Running<unknown>): OperationOptions {
  const login = loginHeader(call);
  const name = call.param('name');
  const silent = (): Error => toolError.TASK_UNAVAILABLE('The tasks did not answer.');
  const within = <T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> =>
    withTimeout(TASK_TIMEOUT_MS, silent, work);
  return {
    signal: running.cancel.signal,
    onProgress: (progress) => {
      running.view = { ...running.view, progress };
    },
    askTasks: (connector, request, task) =>
      within((signal) => askTasks(context, connector, request, { login, signal, task })).catch((error: unknown) => {
        const mayPass = error instanceof RequestError && (error.status === 409 || error.status >= 500);
        throw mayPass ? toolError.TASK_UNAVAILABLE(error.message) : error;
      }),
    storeOffsets: (offsets) => within((signal) => context.offsets.write(name, offsets, signal)),
  };
}

/**
 * The routes that start, follow and cancel one kind of operation. The leader runs it and keeps its outcome in memory, one
 * for each connector, and other workers forward to it.
 */
export function operationRoutes<Request>(kind: OperationKind<Request>): Route[] {
  const byWorker = new WeakMap<RestContext, Map<string, Running<Request>>>();

  const operationsOf = async (call: Call, context: RestContext): Promise<Map<string, Running<Request>>> => {
    const operations = byWorker.get(context) ?? new Map<string, Running<Request>>();
    byWorker.set(context, operations);
    // One that began here is still served here after the leader has changed.
    if (operations.get(call.param('name'))?.view.state !== 'running')
      await context.herder.leadership.requireLeader(call.signal);
    for (const [name, { view }] of operations) {
      if (view.state !== 'running' && !context.configs.connectors.has(name)) operations.delete(name);
    }
    return operations;
  };

  const find = async (call: Call, context: RestContext): Promise<Running<Request>> => {
    const running = (await operationsOf(call, context)).get(call.param('name'));
    if (running) return running;
    throw new RequestError(
      404,
      `No ${kind.noun} of ${connectorOf(call, context).name} has run since this worker became the leader.`,
    );
  };

  const start = async (call: Call, context: RestContext): Promise<Reply> => {
    const operations = await operationsOf(call, context);
    await context.configs.refresh(call.signal);
    const { name, config } = connectorOf(call, context);
    const { request, args } = await kind.prepare(call, context);
    const busy = [...operations].flatMap(([other, { view }]) => (view.state === 'running' ? other : []));
    if (busy.includes(name))
      throw new RequestError(409, `A ${kind.noun} of ${name} is running. Wait for it, or cancel it.`);
    if (busy.length >= MAX_RUNNING)
      throw new RequestError(409, `A ${kind.noun} is running for each of ${busy.join(', ')}. Wait for one.`);
    const progress = { step: 'Starting', done: 0, total: null };
    const view = {
      id: randomUUID(),
      state: 'running',
      request,
      startedAt: new Date().toISOString(),
      endedAt: null,
      progress,
      result: null,
      error: null,
    } as const;
    const running: Running<Request> = { view, cancel: new AbortController(), ended: Promise.resolve() };
    const end = (outcome: Partial<OperationView<Request, unknown>>): void => {
      running.view = { ...running.view, ...outcome, endedAt: new Date().toISOString() };
    };
    running.ended = context.runtime
      .runOperation(kind.name, [{ ...config, name }, ...args], servicesFor(call, context, running))
      .then(
        (result) => end({ state: 'finished', result }),
        (error: unknown) =>
          end(running.cancel.signal.aborted ? { state: 'cancelled' } : { state: 'failed', error: messageOf(error) }),
      );
    operations.set(name, running);
    return { status: 202, body: view };
  };

  const path = `/penstock/connectors/:name${kind.path}`;
  return [
    route('POST', path, start),
    route('GET', path, async (call, context) => ok((await find(call, context)).view)),
    route('DELETE', path, async (call, context) => {
      const running = await find(call, context);
      running.cancel.abort();
      await running.ended;
      return { status: 204 };
    }),
  ];
}
