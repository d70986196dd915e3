// What operators' commands ask of a running task. Requests and answers cross threads and workers as JSON.
import type { RowKey, SnapshotRequest } from '../../api/index.js';

/** A dead letter's record as it was read from its topic, with its bytes in Base64. */
export interface LetterToReplay {
  readonly topic: string;
  readonly partition: number;
  readonly offset: string;
  readonly timestamp: number;
  readonly key: string | null;
  readonly value: string | null;
  readonly headers: readonly (readonly [name: string, value: string | null])[];
  /** As in `ReplayedRecord`. */
  readonly position: number;
  readonly fields?: readonly string[] | undefined;
}

export type TaskRequest =
  | { readonly kind: 'startSnapshot'; readonly snapshot: SnapshotRequest }
  | { readonly kind: 'cancelSnapshot'; readonly id: string }
  | { readonly kind: 'resendRows'; readonly table: string; readonly keys: readonly RowKey[] }
  /** A source sends what it has, and a source or a sink stores its offsets. */
  | { readonly kind: 'flush' }
  /** A sink writes nothing but replayed letters until `release`. It answers with `HeldPosition[]`. */
  | { readonly kind: 'hold'; readonly hold: string }
  /** Answered with the number of letters that failed again. */
  | {
      readonly kind: 'replay';
      readonly hold: string;
      readonly batchId: string;
      readonly letters: readonly LetterToReplay[];
    }
  | { readonly kind: 'release'; readonly hold: string };

/** One of a task's partitions, and the offset before which it has written or skipped every record. */
export interface HeldPosition {
  readonly topic: string;
  readonly partition: number;
  readonly offset: string;
}
