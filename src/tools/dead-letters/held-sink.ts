import { randomUUID } from 'node:crypto';
import { sleep } from '../../api/index.js';
import { partitionName } from '../../kafka/index.js';
import type { OperationCall } from '../../runtime/calls/operations.js';
import type { HeldPosition, LetterToReplay } from '../../runtime/task/task-requests.js';
import { commonError, isRetriable } from '../../support/error-codes.js';

const RETRY_MS = 1000;
/** The tasks are given this long to come back, as after a rebalance. */
const PATIENCE_MS = 30_000;

/** A sink's tasks while they write nothing of their topics. */
export interface HeldSink {
  /** By partition name. */
  readonly positions: ReadonlyMap<string, HeldPosition & { readonly task: number }>;
  /** Resolves to how many of the letters failed again. */
  replay(task: number, batchId: string, letters: readonly LetterToReplay[]): Promise<number>;
}

/** Runs `work` while the tasks are held, and again from its start if one of them has had to go on. */
export async function whileHeld<T>(call: OperationCall, work: (sink: HeldSink) => Promise<T>): Promise<T> {
  const { connectorName: name, signal } = call.context;
  for (const deadline = performance.now() + PATIENCE_MS; ; await sleep(RETRY_MS, signal)) {
    const hold = randomUUID();
    try {
      const byTask = (await call.askTasks(name, { kind: 'hold', hold })) as HeldPosition[][];
      const positions = new Map(
        byTask.flatMap((own, task) => own.map((each) => [partitionName(each), { ...each, task }] as const)),
      );
      if (positions.size === 0) throw commonError.TASK_NOT_READY('The sink reads no partition now.');
      const replay: HeldSink['replay'] = async (task, batchId, letters) =>
        (await call.askTasks(name, { kind: 'replay', hold, batchId, letters }, task))[0] as number;
      return await work({ positions, replay });
    } catch (error) {
      if (!isRetriable(error) || performance.now() > deadline) throw error;
    } finally {
      // A task that does not hear this goes on by itself.
      await call.askTasks(name, { kind: 'release', hold }).catch(() => {});
    }
  }
}
