import type { ConnectRecord, Report, SourceBatch, SourceTaskContext } from 'penstock/api';
import type { Session } from '../../db/session.js';
import { bookmark, positionIn } from '../progress.js';
import { FREE, type Scanner, type Turns } from '../scanner.js';
import type { Subject } from '../subject.js';
import { progressIn, restore, storedOffset } from './position.js';
import type { Reader } from './reader.js';
import { type SliceProgress, sliceConditions, sliceOffset, slicePartition, sliceProgress } from './slices.js';

const LONGEST_WAIT_MS = 500;

/** This task's slices of a table's first pass. The task that owns the table plans them, in the table's offset. */
export class SliceReader implements Reader {
  dueAt = 0;
  private readonly slices = new Map<number, SliceProgress>();

  constructor(
    readonly subject: Subject,
    private readonly context: SourceTaskContext,
    private readonly isMine: (slice: number) => boolean,
  ) {}

  async *round(session: Session): Turns<SourceBatch> {
    const { subject, context } = this;
    this.dueAt = Date.now() + Math.min(subject.options.settings['poll.interval.ms'], LONGEST_WAIT_MS);
    const offset = await storedOffset(subject, context);
    if (!offset) return;
    const scanner = await subject.open(session);
    const progress = progressIn(offset, subject, scanner.layout);
    // The owner has yet to replace an offset that is not of this config.
    if (!progress) return;
    if (progress.pass?.cuts) yield* this.readSlices(scanner, progress.pass.cuts);
    this.dueAt = Number.POSITIVE_INFINITY;
  }

  report(): Report | null {
    if (this.slices.size === 0) return null;
    return { slices: [...this.slices].map(([slice, { done = false }]) => ({ slice, done })) };
  }

  private async *readSlices(scanner: Scanner, cuts: readonly string[]): Turns<SourceBatch> {
    const { subject, context } = this;
    const { tracker, epoch } = await restore(subject, scanner.layout, context, () => context.storedState());
    for (let slice = 0; slice <= cuts.length; slice++) {
      if (!this.isMine(slice)) continue;
      const known = this.slices.get(slice) ?? (await sliceProgress(subject, slice, epoch, context));
      if (known.done) continue;
      const order = scanner.layout.passOrder;
      const rules = await tracker.passRules(scanner, true);
      const where = [...rules.where, ...sliceConditions(scanner.layout, cuts, slice)];
      for await (const piece of scanner.scan({ where, order, after: positionIn(order, known.bookmark) })) {
        if (piece === FREE) {
          yield FREE;
          continue;
        }
        const reached = piece.position ? { epoch, bookmark: bookmark(order, piece.position) } : known;
        yield this.batch(slice, subject.records(rules.sift(piece.rows)), reached);
      }
      yield { ...this.batch(slice, [], { epoch, done: true }), storeNow: true };
    }
  }

  private batch(slice: number, records: readonly ConnectRecord[], progress: SliceProgress): SourceBatch {
    this.slices.set(slice, progress);
    return { records, offsets: [{ partition: slicePartition(this.subject, slice), offset: sliceOffset(progress) }] };
  }
}
