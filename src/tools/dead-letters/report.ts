// What a sink's dead-letter topic holds, and what a replay made of it.

export interface DeadLetterCause {
  /** The topic that the records were read from. It and `stage` are null for letters without context headers. */
  readonly topic: string | null;
  readonly stage: string | null;
  /** The latest letter's. Messages that differ only in their values are one cause. */
  readonly message: string;
  readonly count: number;
  /** The latest letter's record, in `topic`. */
  readonly example: { readonly partition: number; readonly offset: string } | null;
}

/** The letters that no replay has dealt with yet. */
export interface DeadLetterList {
  readonly topic: string;
  readonly count: number;
  /** The time of the oldest letter's record. */
  readonly oldestAt: string | null;
  /** The most frequent first. */
  readonly causes: readonly DeadLetterCause[];
  /** True if there were too many to read in time, so that the counts are too low. */
  readonly isPartial: boolean;
}

export interface ReplayRequest {
  /** Marks the letters as dealt with, and applies none. */
  readonly discard: boolean;
}

export interface ReplayReport {
  readonly applied: number;
  /** Left out, because the row has been written or deleted since. */
  readonly superseded: number;
  /** Failed again, or could not be replayed safely. They are listed again, with their present cause. */
  readonly failed: number;
  /** Also those without context headers whose records the sink's topics do not have. */
  readonly discarded: number;
}
