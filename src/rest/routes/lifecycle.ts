import { RequestError } from '../../cluster/error-codes.js';
import { isChosenForRestart } from '../../cluster/jobs/supervisor.js';
import type { RestartRequest, TargetState } from '../../storage/config-records.js';
import { CONNECTOR_INSTANCE, type JobStatus } from '../../storage/status-records.js';
import { formatTaskId } from '../../storage/task-id.js';
import {
  type Call,
  flag,
  ok,
  type Reply,
  type RestContext,
  type Route,
  requireTopicTracking,
  route,
  taskOf,
} from '../route.js';
import { requireStatus, statusView } from '../views.js';

function targetRoute(verb: string, state: TargetState, status: number): Route {
  return route('PUT', `/connectors/:name/${verb}`, async ({ param, signal }, { herder }) => {
    await herder.connectors.setTarget(param('name'), state, signal);
    return { status };
  });
}

async function restartConnector(call: Call, context: RestContext): Promise<Reply> {
  const { connectors } = context.herder;
  const connector = call.param('name');
  const request: RestartRequest = {
    connector,
    includeTasks: flag(call, 'includeTasks'),
    onlyFailed: flag(call, 'onlyFailed'),
  };
  if (!request.includeTasks && !request.onlyFailed) {
    await connectors.restartJob({ connector, task: CONNECTOR_INSTANCE }, call.signal);
    return { status: 204 };
  }
  const planned = (task: number, status: JobStatus): JobStatus =>
    isChosenForRestart(request, task === CONNECTOR_INSTANCE, status) ? { ...status, state: 'RESTARTING' } : status;
  const plan = () => requireStatus(connector, context, planned);
  return { status: 202, body: await connectors.requestRestart(request, plan, call.signal) };
}

/** States, restarts, and the topics that a connector has used. */
export const lifecycleRoutes: readonly Route[] = [
  route('GET', '/connectors/:name/status', ({ param }, context) => ok(requireStatus(param('name'), context))),
  route('GET', '/connectors/:name/tasks/:task/status', (call, context) => {
    const id = taskOf(call);
    const status = statusView(id.connector, context)?.tasks.find((task) => task.id === id.task);
    if (!status) throw new RequestError(404, `No status found for task ${formatTaskId(id)}`);
    return ok(status);
  }),
  targetRoute('pause', 'PAUSED', 202),
  targetRoute('resume', 'STARTED', 202),
  targetRoute('stop', 'STOPPED', 204),
  route('POST', '/connectors/:name/restart', restartConnector),
  route('POST', '/connectors/:name/tasks/:task/restart', async (call, { herder }) => {
    const id = taskOf(call);
    if (id.task === CONNECTOR_INSTANCE) throw new RequestError(404, `Unknown task: ${formatTaskId(id)}`);
    await herder.connectors.restartJob(id, call.signal);
    return { status: 204 };
  }),
  route('GET', '/connectors/:name/topics', ({ param }, context) => {
    requireTopicTracking(context);
    return ok({ [param('name')]: { topics: context.statuses.topics(param('name')) } });
  }),
  route('PUT', '/connectors/:name/topics/reset', async ({ param, signal }, context) => {
    requireTopicTracking(context);
    if (!context.settings['topic.tracking.allow.reset'])
      throw new RequestError(403, 'Topic tracking reset is disabled.');
    const { statuses } = context;
    statuses.forgetTopics(param('name'));
    await statuses.refresh(signal);
    return { status: 202 };
  }),
];
