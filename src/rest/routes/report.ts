import { messageOf, type Report } from '../../api/index.js';
import { RequestError, WrongWorkerError } from '../../cluster/error-codes.js';
import { workerIdOf, workerUrl } from '../../cluster/peer-client.js';
import { formatTaskId } from '../../storage/task-id.js';
import { connectorPath } from '../../support/connector-path.js';
import { parseObject } from '../../support/json.js';
import { withTimeout } from '../../support/waiting.js';
import { restError } from '../error-codes.js';
import { type Call, loginHeader, ok, type Reply, type RestContext, type Route, route, taskOf } from '../route.js';
import { type ConnectorHealth, requireStatus, type TaskStateView } from '../views.js';

const REPORT_TIMEOUT_MS = 3000;

export interface WorkerView {
  readonly worker_id: string;
  readonly url: string;
  readonly leader: boolean;
}

async function askOwner(call: Call, task: TaskStateView, context: RestContext, signal: AbortSignal): Promise<Report> {
  const { worker_id: owner } = task;
  const get = (path: string) =>
    context.peers.request(workerUrl(context.url, owner, path), { headers: loginHeader(call), signal });
  const notRunning = restError.REPORT_UNAVAILABLE(`The task is starting or stopping on ${owner}.`);
  if (owner === workerIdOf(context.url)) throw notRunning;
  const { status, body } = await get(`/penstock${connectorPath(call.param('name'), `/tasks/${task.id}`)}`);
  if (status === 200) return JSON.parse(body.toString()) as Report;
  if (status !== 404) throw restError.REPORT_UNAVAILABLE(`${owner} answered ${status}.`);
  const { commit } = parseObject((await get('/')).body.toString()) ?? {};
  if (String(commit).startsWith('penstock')) throw notRunning;
  throw restError.REPORT_UNAVAILABLE(`${owner} answered 404. A JVM worker gives no report.`);
}

/**
 * A request with a misspelled key is refused, but a stored config may have come from a JVM worker or an earlier
 * release.
 */
async function misspelledKeys(
  { param, signal }: Call,
  { configs, host }: RestContext,
): Promise<Partial<ConnectorHealth>> {
  const config = configs.connectors.get(param('name'))?.config ?? {};
  const timedOut = (): Error =>
    restError.REPORT_UNAVAILABLE(`The config's keys were not checked within ${REPORT_TIMEOUT_MS} ms.`);
  return withTimeout(REPORT_TIMEOUT_MS, timedOut, (limit) => host.misspelledKeys(config, limit), signal).then(
    (keys) => (keys.length > 0 ? { misspelled_keys: keys } : {}),
    (error: unknown) => ({ misspelled_keys_error: messageOf(error) }),
  );
}

async function connectorReport(call: Call, context: RestContext): Promise<Reply> {
  const name = call.param('name');
  const status = requireStatus(name, context);
  const timedOut = (): Error => restError.REPORT_UNAVAILABLE(`No report came within ${REPORT_TIMEOUT_MS} ms.`);
  const withReport = async (task: TaskStateView): Promise<object> => {
    const mustHaveReport = task.state === 'RUNNING' || task.state === 'PAUSED';
    const ask = async (signal: AbortSignal): Promise<Report> =>
      (await context.herder.taskReport({ connector: name, task: task.id })) ?? askOwner(call, task, context, signal);
    return withTimeout(REPORT_TIMEOUT_MS, timedOut, ask, call.signal).then(
      (report) => ({ ...task, report }),
      (error: unknown) => ({ ...task, report: null, ...(mustHaveReport && { report_error: messageOf(error) }) }),
    );
  };
  const [tasks, keys] = await Promise.all([Promise.all(status.tasks.map(withReport)), misspelledKeys(call, context)]);
  return ok({ ...status, tasks, ...keys });
}

/** Only the leader knows every member of the group, so the others forward. */
async function workers({ signal }: Call, { coordination }: RestContext): Promise<Reply> {
  const rebalancing = (): Error => new WrongWorkerError(null);
  const settled = (limit: AbortSignal) => coordination.settled(limit);
  const { isLeader, leaderUrl, peerUrls } = await withTimeout(REPORT_TIMEOUT_MS, rebalancing, settled, signal);
  if (!isLeader) throw new WrongWorkerError(leaderUrl);
  const urls = [...new Set([leaderUrl, ...peerUrls])];
  const views = urls.map(
    (url): WorkerView => ({ worker_id: workerIdOf(new URL(url)), url, leader: url === leaderUrl }),
  );
  return ok(views.sort((a, b) => a.worker_id.localeCompare(b.worker_id)));
}

/** Penstock's own routes for workers and task reports, which Connect's routes have no fields for. */
export const reportRoutes: readonly Route[] = [
  route('GET', '/penstock/workers', workers),
  route('GET', '/penstock/connectors/:name', connectorReport),
  route('GET', '/penstock/connectors/:name/tasks/:task', async (call, { herder }) => {
    const id = taskOf(call);
    const report = await herder.taskReport(id);
    if (!report) throw new RequestError(404, `The task ${formatTaskId(id)} is not running on this worker`);
    return ok(report);
  }),
];
