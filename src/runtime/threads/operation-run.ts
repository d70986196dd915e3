import type { SourceOffset } from '../../api/index.js';
import type { OperationServices } from '../calls/operations.js';
import { PluginThread, type ThreadOptions } from './plugin-thread.js';
import { resultOf, unwrap } from './remote-error.js';

/** A cancelled operation has this long to finish what it must not leave half done. */
const CANCEL_TIMEOUT_MS = 30_000;

export interface OperationOptions extends OperationServices {
  storeOffsets(offsets: readonly SourceOffset[]): Promise<void>;
  /** Cancels the operation. */
  readonly signal: AbortSignal;
}

/** Runs the `Operation` of this name on a thread of its own, where it can hold up neither a task nor a request. */
export async function runOperation(
  threads: ThreadOptions,
  name: string,
  args: readonly unknown[],
  options: OperationOptions,
): Promise<unknown> {
  const { signal } = options;
  signal.throwIfAborted();
  const thread = new PluginThread({
    ...threads,
    mainCalls: {
      ...threads.mainCalls,
      operationProgress: (progress) => options.onProgress(progress),
      askTasks: (connector, request, task) => resultOf(() => options.askTasks(connector, request, task)),
      storeOperationOffsets: (offsets) => resultOf(() => options.storeOffsets(offsets)),
    },
  });
  let timer: NodeJS.Timeout | undefined;
  const cancel = (): void => {
    thread.calls.cancelOperation().catch(() => {});
    timer = setTimeout(() => void thread.end('it was cancelled'), CANCEL_TIMEOUT_MS);
  };
  signal.addEventListener('abort', cancel);
  try {
    return unwrap(await thread.calls.runOperation(name, args));
  } finally {
    signal.removeEventListener('abort', cancel);
    clearTimeout(timer);
    await thread.end();
  }
}
