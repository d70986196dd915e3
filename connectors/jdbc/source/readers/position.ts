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
  /** Null unless the offset is ours, and for the same mode and columns. */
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

export async function restore(subject: Subject, layout: Layout, context: SourceTaskContext): Promise<Restored> {
  const { options, name: table } = subject;
  const offset = await storedOffset(subject, context);
  const basis = [options.settings.mode, layout.time?.sql, layout.id?.sql].filter(Boolean).join(' ');
  const stored = readProgress(offset);
  const progress = stored?.basis === basis ? stored : null;
  const epoch = progress?.epoch ?? randomBytes(6).toString('hex');
  const state = new TableState(table, epoch, await context.storedState());
  const tracker = trackerFor({ table, options, layout, log: context.log, state, offset, saved: progress?.tracker });
  return { epoch, basis, progress, state, tracker };
}
