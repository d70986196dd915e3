import { ConnectError, messageOf, type Report, withTimeout } from '../api/index.js';
import { RequestError } from '../cluster/errors.js';
import { requestPeer } from '../cluster/peer-request.js';
import { formatTaskId } from '../storage/task-id.js';
import { type Call, ok, type Reply, type RestContext, type Route, taskOf } from './route.js';
import { requireStatus, statusView, type TaskStateView } from './views.js';

const REPORT_TIMEOUT_MS = 3000;

async function askOwner(name: string, task: TaskStateView, signal: AbortSignal): Promise<Report> {
  const url = new URL(`http://${task.worker_id}/penstock/connectors/${encodeURIComponent(name)}/tasks/${task.id}`);
  const { status, body } = await requestPeer({ method: 'GET', url, headers: {}, body: Buffer.alloc(0) }, signal);
  if (status !== 200) throw new ConnectError(`${task.worker_id} answered ${status}. A JVM worker gives no report.`);
  return JSON.parse(body.toString()) as Report;
}

async function connectorReport({ param, signal: parent }: Call, context: RestContext): Promise<Reply> {
  const name = param('name');
  const status = requireStatus(name, statusView(name, context));
  const tooSlow = (): Error => new ConnectError(`No report came within ${REPORT_TIMEOUT_MS} ms.`);
  const withReport = async (task: TaskStateView): Promise<object> => {
    const mustHaveReport = task.state === 'RUNNING' || task.state === 'PAUSED';
    const ask = async (signal: AbortSignal): Promise<Report> =>
      (await context.herder.taskReport({ connector: name, task: task.id })) ?? askOwner(name, task, signal);
    return withTimeout(REPORT_TIMEOUT_MS, tooSlow, ask, parent).then(
      (report) => ({ ...task, report }),
      (error: unknown) => ({ ...task, report: null, ...(mustHaveReport && { report_error: messageOf(error) }) }),
    );
  };
  return ok({ ...status, tasks: await Promise.all(status.tasks.map(withReport)) });
}

/** What Connect's own routes have no field for. */
export const reportRoutes: readonly Route[] = [
  { method: 'GET', path: '/penstock/connectors/:name', handle: connectorReport },
  {
    method: 'GET',
    path: '/penstock/connectors/:name/tasks/:task',
    handle: async (call, { herder }) => {
      const id = taskOf(call);
      const report = await herder.taskReport(id);
      if (!report) throw new RequestError(404, `The task ${formatTaskId(id)} is not running on this worker`);
      return ok(report);
    },
  },
];
