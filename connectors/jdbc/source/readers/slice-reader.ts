import type { ConnectRecord, Report, SourceBatch, SourceTaskContext } from 'penstock/api';
import type { JdbcSession } from '../../db/session.js';
import type { PolledTable } from '../scan/polled-table.js';
import { type ReadSteps, SESSION_IDLE, type TableScanner } from '../scan/scanner.js';
import { bookmark, positionIn } from '../tracking/progress.js';
import type { PollingReader } from './reader.js';
import { progressIn, restore, storedOffset } from './reader.js';
import { type SliceProgress, sliceConditions, sliceOffset, slicePartition, sliceProgress } from './slices.js';

const MAX_WAIT_MS = 500;

/** This task's slices of a table's first pass. The task that owns the table plans them, in the table's offset. */
export class SliceReader implements PollingReader {
  dueAt = 0;
  private readonly slices = new Map<number, SliceProgress>();

  constructor(
    readonly polled: PolledTable,
    private readonly context: SourceTaskContext,
    private readonly isMine: (slice: number) => boolean,
  ) {}

  async *round(session: JdbcSession): ReadSteps<SourceBatch> {
    const { polled, context } = this;
    this.dueAt = Date.now() + Math.min(polled.options.settings['poll.interval.ms'], MAX_WAIT_MS);
    const offset = await storedOffset(polled, context);
    if (!offset) return;
    const scanner = await polled.open(session);
    const progress = progressIn(offset, polled, scanner.layout);
    // The owner has yet to replace an offset that is not of this config.
    if (!progress) return;
    if (progress.pass?.cuts) yield* this.readSlices(scanner, progress.pass.cuts);
    this.dueAt = Number.POSITIVE_INFINITY;
  }

  report(): Report | null {
    if (this.slices.size === 0) return null;
    return { slices: [...this.slices].map(([slice, { done = false }]) => ({ slice, done })) };
  }

  private async *readSlices(scanner: TableScanner, cuts: readonly string[]): ReadSteps<SourceBatch> {
    const { polled, context } = this;
    const { tracker, epoch } = await restore(polled, scanner.layout, context, () => context.storedState());
    for (let slice = 0; slice <= cuts.length; slice++) {
      if (!this.isMine(slice)) continue;
      const known = this.slices.get(slice) ?? (await sliceProgress(polled, slice, epoch, context));
      if (known.done) continue;
      const order = scanner.layout.passOrder;
      const rules = await tracker.passRules(scanner, true);
      const where = [...rules.where, ...sliceConditions(scanner.layout, cuts, slice)];
      for await (const chunk of scanner.scan({ where, order, after: positionIn(order, known.bookmark) })) {
        if (chunk === SESSION_IDLE) {
          yield SESSION_IDLE;
          continue;
        }
        const reached = chunk.position ? { epoch, bookmark: bookmark(order, chunk.position) } : known;
        yield this.batch(slice, polled.records(rules.filterRows(chunk.rows)), reached);
      }
      yield { ...this.batch(slice, [], { epoch, done: true }), storeNow: true };
    }
  }

  private batch(slice: number, records: readonly ConnectRecord[], progress: SliceProgress): SourceBatch {
    this.slices.set(slice, progress);
    return { records, offsets: [{ partition: slicePartition(this.polled, slice), offset: sliceOffset(progress) }] };
  }
}
