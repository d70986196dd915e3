import type { Progress } from '../runtime/calls/operations.js';

export type { Progress };

/** An operation that a worker runs in the background, as its routes show it. */
export interface OperationView<Request, Result> {
  readonly id: string;
  /** `finished` means that it ran to its end, whatever it found. */
  readonly state: 'running' | 'finished' | 'failed' | 'cancelled';
  readonly request: Request;
  readonly startedAt: string;
  readonly endedAt: string | null;
  readonly progress: Progress;
  /** Set once it has finished. */
  readonly result: Result | null;
  /** Set once it has failed. */
  readonly error: string | null;
}
