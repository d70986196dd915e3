import type { ConnectRecord, OffsetMap, Report, SourceBatch, SourceTaskContext } from 'penstock/api';
import { isInteger } from '../../db/dialect.js';
import type { JdbcSession } from '../../db/session.js';
import type { SelectLayout } from '../scan/layout.js';
import type { PolledTable } from '../scan/polled-table.js';
import { type ReadSteps, SESSION_IDLE, type TableScanner } from '../scan/scanner.js';
import { type Bookmark, bookmark, OWN_MEMBER, positionIn } from '../tracking/progress.js';
import { type PollingReader, progressIn, restore, storedOffset } from './reader.js';

/** The offset of one slice of a split first pass. */
interface SliceProgress {
  readonly epoch: string;
  readonly bookmark?: Bookmark;
  readonly done?: boolean;
}

const slicePartition = ({ partitions }: PolledTable, slice: number): OffsetMap => ({
  ...partitions[0],
  slice: String(slice),
});

const sliceOffset = (progress: SliceProgress): OffsetMap => ({
  [OWN_MEMBER.name]: JSON.stringify({ ...progress, version: OWN_MEMBER.version }),
});

export async function sliceProgress(
  polled: PolledTable,
  slice: number,
  epoch: string,
  context: SourceTaskContext,
): Promise<SliceProgress> {
  const offset = await context.storedOffset(slicePartition(polled, slice));
  // An offset without a version, which Penstock 0.1 wrote, has the first format.
  const progress = OWN_MEMBER.readJson<SliceProgress>(offset);
  return progress?.epoch === epoch ? progress : { epoch };
}

/**
 * Divides the range of the first key column evenly. Undefined if the column is not an integer, or has too few values.
 */
export async function planSliceBounds(scanner: TableScanner, slices: number): Promise<string[] | undefined> {
  const [key] = scanner.layout.key;
  if (!key || key.nullable || !isInteger(key.column) || slices < 2) return undefined;
  const [least, most] = await scanner.first(`MIN(${key.sql}), MAX(${key.sql})`, []);
  const width = (BigInt(most ?? 0) - BigInt(least ?? 0) + 1n) / BigInt(slices);
  if (width === 0n) return undefined;
  return Array.from({ length: slices - 1 }, (_, index) => String(BigInt(least ?? 0) + width * BigInt(index + 1)));
}

function sliceConditions({ key: [key] }: SelectLayout, cuts: readonly string[], slice: number): string[] {
  const [from, to] = [cuts[slice - 1], cuts[slice]];
  return [from && `${key?.sql} >= ${BigInt(from)}`, to && `${key?.sql} < ${BigInt(to)}`].flatMap((sql) => sql || []);
}

const MAX_WAIT_MS = 500;

/** This task's slices of a table's first pass. The task that owns the table plans them, in the table's offset. */
export class SliceReader implements PollingReader {
  readonly isInPass = true;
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
