import { type Properties, startPenstock, type Worker } from '../../scripts/stack/index.js';
import type { Verdict } from '../figures.js';
import { type Rig, withLog } from './rig.js';

export interface Stage {
  readonly rig: Rig;
  /** The fraction of the full size to run at. */
  readonly size: number;
  readonly profileDirectory: string | undefined;
}

export interface Outcome {
  /** A table, with its header first. */
  readonly figures: readonly (readonly string[])[];
  readonly verdicts: readonly Verdict[];
}

export interface Case {
  readonly name: string;
  readonly title: string;
  run(stage: Stage): Promise<Outcome>;
}

export async function withWorker<T>(
  { rig, profileDirectory }: Stage,
  work: (worker: Worker) => Promise<T>,
  properties?: Properties,
): Promise<T> {
  const runtimeFlags = profileDirectory ? ['--cpu-prof', `--cpu-prof-dir=${profileDirectory}`] : [];
  const worker = await startPenstock(properties ?? (await rig.workerProperties()), { runtimeFlags });
  try {
    return await work(worker);
  } catch (error) {
    throw withLog(error, worker);
  } finally {
    await worker.stop();
  }
}
