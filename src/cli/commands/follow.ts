import { sleep } from '../../api/index.js';
import type { OperationView, Progress } from '../../tools/operation.js';
import { RefusedError, UnreachableError, type WorkerApi } from '../client/worker-api.js';
import { cliError } from '../terminal/error-codes.js';
import { ProgressLine } from '../terminal/progress-line.js';

const NEVER = new AbortController().signal;
const POLL_INTERVAL_MS = 200;
/** How long a worker or a task may be away, as in a restart. */
const PATIENCE_MS = 120_000;

/** Shows the progress of something that a worker runs, and gives its last view. */
export async function follow<View extends { readonly state: string }>(
  api: WorkerApi,
  path: string,
  first: View,
  progressOf: (view: View) => Progress,
): Promise<View> {
  const line = new ProgressLine();
  let [view, seenAt] = [first, performance.now()];
  try {
    while (view.state === 'running') {
      await sleep(POLL_INTERVAL_MS, NEVER);
      try {
        [view, seenAt] = [await api.json<View>('GET', path), performance.now()];
        if (view.state === 'running') line.show(progressOf(view));
      } catch (error) {
        const isAway =
          error instanceof UnreachableError ||
          (error instanceof RefusedError && (error.status === 409 || error.status >= 500));
        if (!isAway || performance.now() - seenAt > PATIENCE_MS) throw error;
        line.show({ step: `Waiting: ${error.message.replace(/\.$/, '')}`, done: 0, total: null });
      }
    }
    return view;
  } finally {
    line.clear();
  }
}

/** Starts an operation on the worker and gives its result. Ctrl-C cancels it. */
export async function runOnWorker<Result>(api: WorkerApi, path: string, request: object): Promise<Result> {
  const started = await api.json<OperationView<unknown, Result>>('POST', path, request);
  const cancel = (): void => void api.text('DELETE', path).catch(() => {});
  process.once('SIGINT', cancel);
  const { id, result, error } = await follow(api, path, started, ({ progress }) => progress).finally(() =>
    process.off('SIGINT', cancel),
  );
  if (id !== started.id)
    throw cliError.REQUEST_REFUSED('Another one has begun since, so the outcome is no longer known.');
  if (result === null) throw cliError.REQUEST_REFUSED(error ?? 'It was cancelled.');
  return result;
}
