import { ConnectError } from '../../api/index.js';
import { RequestError, WrongWorkerError } from '../../cluster/error-codes.js';
import { requireConnector } from '../../cluster/herder/leadership.js';
import { workerIdOf, workerUrl } from '../../cluster/peer-client.js';
import type { TaskRequest } from '../../runtime/task/task-requests.js';
import { formatTaskId, type TaskId } from '../../storage/task-id.js';
import { connectorPath } from '../../support/connector-path.js';
import { isJsonObject, parseObject } from '../../support/json.js';
import { abortable } from '../../support/waiting.js';
import { asObject, readJson } from '../bodies.js';
import { ok, type RestContext, type Route, taskOf } from '../route.js';

/** A batch of dead letters may end with a record of any size, in Base64. */
const MAX_REQUEST_BYTES = 128 * 1024 * 1024;

/** The caller's login, which other workers want too. */
export type Login = Readonly<Record<string, string>>;

const isText = (value: unknown): boolean => typeof value === 'string';
const isTextOrNull = (value: unknown): boolean => value === null || isText(value);
const isListOf = (value: unknown, fits: (item: never) => boolean): boolean =>
  Array.isArray(value) && (value as never[]).every(fits);

type Members = Readonly<Record<string, unknown>>;

const isLetter = (letter: Members): boolean =>
  isJsonObject(letter) &&
  isText(letter.topic) &&
  [letter.partition, letter.timestamp, letter.position].every(Number.isSafeInteger) &&
  /^\d{1,19}$/.test(String(letter.offset)) &&
  [letter.key, letter.value].every(isTextOrNull) &&
  isListOf(
    letter.headers,
    (header: unknown[]) => isListOf(header, isTextOrNull) && header.length === 2 && isText(header[0]),
  ) &&
  isListOf(letter.fields ?? [], isText);

const FORMS: Readonly<Record<TaskRequest['kind'], (request: Members) => boolean>> = {
  startSnapshot: ({ snapshot }) =>
    isJsonObject(snapshot) && isText(snapshot.id) && isListOf(snapshot.tables, isText) && isTextOrNull(snapshot.where),
  cancelSnapshot: ({ id }) => isText(id),
  resendRows: ({ table, keys }) =>
    isText(table) &&
    isListOf(keys, (key) => isListOf(key, isTextOrNull)) &&
    (keys as unknown[]).length > 0 &&
    (keys as unknown[]).length <= 10_000,
  flush: () => true,
  hold: ({ hold }) => isText(hold),
  replay: ({ hold, batchId, letters }) => isText(hold) && isText(batchId) && isListOf(letters, isLetter),
  release: ({ hold }) => isText(hold),
};

function readRequest(body: Buffer): TaskRequest {
  const request = asObject(readJson(body, Number), 'A request to a task');
  const kind = String(request.kind) as TaskRequest['kind'];
  if (Object.hasOwn(FORMS, kind) && FORMS[kind](request)) return request as TaskRequest;
  throw new RequestError(400, 'The request to the task has no known kind, or lacks what its kind needs.');
}

/** 409 says that the same request may be taken later. */
async function askOwn(
  { herder }: RestContext,
  id: TaskId,
  request: TaskRequest,
  signal: AbortSignal,
): Promise<{ answer: unknown } | null> {
  try {
    const answered = await abortable(herder.askTask(id, request), signal);
    return answered && { answer: answered.answer ?? null };
  } catch (error) {
    if (!(error instanceof ConnectError) || error instanceof RequestError) throw error;
    throw new RequestError(error.policy === 'retry' ? 409 : 400, error.message);
  }
}

/** The worker that runs the task, if that is another one. */
export function ownerOf({ statuses, url }: RestContext, id: TaskId): string {
  const status = statuses.get(id);
  const isRunning = status?.state === 'RUNNING' || status?.state === 'PAUSED';
  if (isRunning && status.workerId !== workerIdOf(url)) return status.workerId;
  throw new RequestError(
    409,
    `The task ${formatTaskId(id)} ${status?.state === 'FAILED' ? 'has failed' : 'is not running'}.`,
  );
}

export function taskIdsOf({ configs }: RestContext, name: string): TaskId[] {
  const { tasks, target } = requireConnector(configs, name);
  if (target === 'STOPPED') throw new RequestError(409, `The connector ${name} is stopped. Resume it first.`);
  if (!tasks?.configs.length) throw new RequestError(409, `The connector ${name} has no tasks yet.`);
  return tasks.configs.map((_config, task) => ({ connector: name, task }));
}

/** Gives the body of the reply of the worker that runs the task. `rest` follows the task's path. */
export async function callOwner(
  context: RestContext,
  id: TaskId,
  rest: string,
  request: { readonly method?: string; readonly body?: string; readonly headers: Login; readonly signal: AbortSignal },
): Promise<Members> {
  const path = `/penstock${connectorPath(id.connector, `/tasks/${id.task}${rest}`)}`;
  const { status, body } = await context.peers.request(workerUrl(context.url, ownerOf(context, id), path), request);
  const reply = parseObject(body.toString());
  if (status === 200 && reply) return reply;
  if (status !== 404)
    throw new RequestError(
      status === 200 ? 500 : status,
      String(reply?.message ?? `The task's worker answered ${status}.`),
    );
  throw new RequestError(409, `The task ${formatTaskId(id)} is starting or stopping, or runs on a JVM worker.`);
}

/** Waits for every task, also after one has refused, so that none is still at work on return. */
export async function askTasks(
  context: RestContext,
  name: string,
  request: TaskRequest,
  { login, signal, task }: { readonly login: Login; readonly signal: AbortSignal; readonly task?: number | undefined },
): Promise<unknown[]> {
  const ask = async (id: TaskId): Promise<unknown> => {
    const own = await askOwn(context, id, request, signal);
    const forwarded = { method: 'POST', body: JSON.stringify(request), headers: login, signal };
    return (own ?? (await callOwner(context, id, '/requests?forward=false', forwarded))).answer;
  };
  const ids = task === undefined ? taskIdsOf(context, name) : [{ connector: name, task }];
  const outcomes = await Promise.allSettled(ids.map(ask));
  return outcomes.map((outcome) => {
    if (outcome.status === 'rejected') throw outcome.reason;
    return outcome.value;
  });
}

export const taskRequestRoute: Route = {
  method: 'POST',
  path: '/penstock/connectors/:name/tasks/:task/requests',
  maxBodyBytes: MAX_REQUEST_BYTES,
  async handle(call, context) {
    const id = taskOf(call);
    requireConnector(context.configs, id.connector);
    const own = await askOwn(context, id, readRequest(call.body), call.signal);
    if (own) return ok(own);
    throw new WrongWorkerError(workerUrl(context.url, ownerOf(context, id), '/').href);
  },
};
