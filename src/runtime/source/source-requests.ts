import type { SourceTask } from '../../api/index.js';
import { runtimeError } from '../error-codes.js';
import type { TaskRequest } from '../task/task-requests.js';

function pass(task: SourceTask, request: TaskRequest, signal: AbortSignal): Promise<void> | undefined {
  switch (request.kind) {
    case 'startSnapshot':
      return task.startSnapshot?.(request.snapshot, signal);
    case 'cancelSnapshot':
      return task.cancelSnapshot?.(request.id, signal);
    case 'resendRows':
      return task.resendRows?.(request.table, request.keys, signal);
    case 'flush':
      return task.flush?.(signal);
    default:
      return undefined;
  }
}

export async function serveSourceRequest(task: SourceTask, request: TaskRequest, signal: AbortSignal): Promise<void> {
  const answer = pass(task, request, signal);
  if (!answer) throw runtimeError.REQUEST_UNSUPPORTED("The connector's plugin cannot send rows again on request.");
  await answer;
}
