/** How far a long operation has come. */
export interface Progress {
  /** What it is doing, as a sentence without its full stop. */
  readonly step: string;
  /** The rows or records of this step. */
  readonly done: number;
  readonly total: number | null;
}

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
