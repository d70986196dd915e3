import { setImmediate as nextTurn } from 'node:timers/promises';
import type { SourceBatch, SourceTask, SourceTaskContext } from '../../api/index.js';
import { abortable } from '../../support/waiting.js';

/**
 * The loop that drives a source task, for the worker, previews and the acceptance checks alike. The task is polled
 * again once the caller asks for the next batch and `untilResumed` has resolved. Throws when the signal aborts.
 */
export async function* pollBatches(
  task: Pick<SourceTask, 'poll'>,
  signal: AbortSignal,
  untilResumed = async (): Promise<void> => signal.throwIfAborted(),
): AsyncGenerator<SourceBatch, never> {
  for (;;) {
    await untilResumed();
    yield await abortable(task.poll(), signal);
    // A source that always has data ready must not starve the sockets and timers.
    await nextTurn();
  }
}

/** The context of a task in a preview or an acceptance check, which starts with nothing stored and follows no topic. */
export const DETACHED_TASK_CONTEXT = {
  taskId: 0,
  retries: 0,
  exactlyOnce: false,
  storedOffset: async () => null,
  storedState: async () => new Map(),
  followTopic: () => ({ close: async () => {} }),
} satisfies Partial<SourceTaskContext>;
