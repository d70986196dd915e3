import { randomBytes } from 'node:crypto';
import type { OffsetMap, Report, SourceBatch, SourceTaskContext } from 'penstock/api';
import type { JdbcSession } from '../../db/session.js';
import type { SelectLayout } from '../scan/layout.js';
import type { PolledTable } from '../scan/polled-table.js';
import type { ReadSteps } from '../scan/scanner.js';
import { IdTracker } from '../tracking/ids.js';
import { type PollingProgress, PollingTableState, readProgress, TRACKED_AS_TEXT } from '../tracking/progress.js';
import { TextTracker } from '../tracking/texts.js';
import { TimestampTracker } from '../tracking/timestamps.js';
import type { ChangeTracker } from '../tracking/tracker.js';
import { XminTracker } from '../tracking/xmin.js';

/** How far a table has been read, as restored from its offset and its state. */
export interface RestoredProgress {
  readonly epoch: string;
  readonly basis: string;
  readonly progress: PollingProgress | null;
  readonly state: PollingTableState;
  readonly tracker: ChangeTracker;
}

export async function storedOffset({ partitions }: PolledTable, context: SourceTaskContext): Promise<OffsetMap | null> {
  for (const partition of partitions) {
    const offset = await context.storedOffset(partition);
    if (offset) return offset;
  }
  return null;
}

export type StateLoader = () => Promise<ReadonlyMap<string, Uint8Array>>;

/** Reading the state topic is costly, so tables that start together share one reading of it. */
export function sharedStateLoader(context: SourceTaskContext): StateLoader {
  let state: ReadonlyMap<string, Uint8Array> | undefined;
  return async () => {
    state ??= await context.storedState();
    return state;
  };
}

/** Names the mode and the tracked columns. Stored progress applies only while they stay the same. */
const basisOf = ({ options }: PolledTable, { time, id, tracksText }: SelectLayout): string =>
  [options.settings.mode, time?.sql, id?.sql, tracksText && TRACKED_AS_TEXT].filter(Boolean).join(' ');

/** Null unless Penstock wrote the offset, for the same mode and tracked columns. */
export function progressIn(
  offset: OffsetMap | null,
  polled: PolledTable,
  layout: SelectLayout,
): PollingProgress | null {
  const stored = readProgress(offset);
  return stored?.basis === basisOf(polled, layout) ? stored : null;
}

export async function restore(
  polled: PolledTable,
  layout: SelectLayout,
  context: SourceTaskContext,
  loadState: StateLoader,
): Promise<RestoredProgress> {
  const { options, name: table, tableCount } = polled;
  const offset = await storedOffset(polled, context);
  const progress = progressIn(offset, polled, layout);
  const epoch = progress?.epoch ?? randomBytes(6).toString('hex');
  const state = new PollingTableState(table, epoch, await loadState());
  // `basis` includes the mode, so the saved state is from a tracker of this class.
  const ModeTracker = layout.tracksText
    ? TextTracker
    : layout.time
      ? TimestampTracker
      : layout.id
        ? IdTracker
        : XminTracker;
  const saved = progress?.tracker as never;
  const tracker = new ModeTracker({ table, options, layout, log: context.log, state, tableCount, offset, saved });
  return { epoch, basis: basisOf(polled, layout), progress, state, tracker };
}

/** Reads one table. The readers of a task take turns on its session. */
export interface PollingReader {
  readonly polled: PolledTable;
  /** When the next round is due, in epoch milliseconds. */
  readonly dueAt: number;
  /** Whether it is reading the whole table, rather than its changes. */
  readonly isInPass: boolean;
  /** A round may fail, or be abandoned at any yield. The next round goes on after the last batch that was yielded. */
  round(session: JdbcSession): ReadSteps<SourceBatch>;
  /** Null if the reader has nothing to report. */
  report(): Report | null;
}
