import { randomBytes } from 'node:crypto';
import type { OffsetMap, SourceTaskContext } from 'penstock/api';
import type { Layout } from '../layout.js';
import { type Progress, readProgress, TableState } from '../progress.js';
import type { Subject } from '../subject.js';
import { trackerFor } from '../tracking/choice.js';
import type { Tracker } from '../tracking/tracker.js';

/** What a task knows of where the reading of a table stands. */
export interface Restored {
  readonly epoch: string;
  readonly basis: string;
  readonly progress: Progress | null;
  readonly state: TableState;
  readonly tracker: Tracker;
}

export async function storedOffset({ partitions }: Subject, context: SourceTaskContext): Promise<OffsetMap | null> {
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

const basisOf = ({ options }: Subject, { time, id }: Layout): string =>
  [options.settings.mode, time?.sql, id?.sql].filter(Boolean).join(' ');

/** Null unless the offset is ours, and for the same mode and columns. */
export function progressIn(offset: OffsetMap | null, subject: Subject, layout: Layout): Progress | null {
  const stored = readProgress(offset);
  return stored?.basis === basisOf(subject, layout) ? stored : null;
}

export async function restore(
  subject: Subject,
  layout: Layout,
  context: SourceTaskContext,
  loadState: StateLoader,
): Promise<Restored> {
  const { options, name: table } = subject;
  const offset = await storedOffset(subject, context);
  const progress = progressIn(offset, subject, layout);
  const epoch = progress?.epoch ?? randomBytes(6).toString('hex');
  const state = new TableState(table, epoch, await loadState());
  const tracker = trackerFor({ table, options, layout, log: context.log, state, offset, saved: progress?.tracker });
  return { epoch, basis: basisOf(subject, layout), progress, state, tracker };
}
