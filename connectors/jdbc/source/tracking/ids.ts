import type { OffsetMap, Report } from 'penstock/api';
import type { SelectTerm } from '../scan/layout.js';
import { type JdbcRow, parseId } from '../scan/row.js';
import {
  type KeysetPosition,
  type ReadSteps,
  type ScanRequest,
  SESSION_IDLE,
  type TableScanner,
} from '../scan/scanner.js';
import { IdSample } from './id-sample.js';
import { LookBack } from './look-back.js';
import { integerMember } from './progress.js';
import type { ChangeTracker, Eligibility, PassRules, TrackerInput } from './tracker.js';

const GAP_BYTES = 24;

/** Ids from `low` to `high` inclusive that were missing at `noticedAt`, though a higher one was there. */
interface Gap {
  readonly low: bigint;
  readonly high: bigint;
  readonly noticedAt: number;
}

/** Disjoint gaps in ascending order, which is also the order in which they were noticed. */
export class GapList {
  constructor(private readonly gaps: Gap[] = []) {}

  static decode(bytes: Buffer): { cursor: bigint; list: GapList } {
    const gaps: Gap[] = [];
    for (let at = 8; at + GAP_BYTES <= bytes.length; at += GAP_BYTES) {
      gaps.push({
        low: bytes.readBigInt64LE(at),
        high: bytes.readBigInt64LE(at + 8),
        noticedAt: bytes.readDoubleLE(at + 16),
      });
    }
    return { cursor: bytes.readBigInt64LE(0), list: new GapList(gaps) };
  }

  get all(): readonly Gap[] {
    return this.gaps;
  }

  /** Returns a function that encodes the list as it is now. `cursor` is the id up to which the list is complete. */
  snapshot(cursor: bigint): () => Buffer {
    const gaps = this.gaps.slice();
    return () => {
      const bytes = Buffer.alloc(8 + GAP_BYTES * gaps.length);
      let at = bytes.writeBigInt64LE(cursor);
      for (const { low, high, noticedAt } of gaps) {
        at = bytes.writeDoubleLE(noticedAt, bytes.writeBigInt64LE(high, bytes.writeBigInt64LE(low, at)));
      }
      return bytes;
    };
  }

  /** The gap must lie above all the others. */
  add(gap: Gap): void {
    this.gaps.push(gap);
  }

  has(id: bigint): boolean {
    return this.indexOf(id) >= 0;
  }

  fill(id: bigint): void {
    const index = this.indexOf(id);
    const gap = this.gaps[index];
    if (!gap) return;
    const parts = [
      { ...gap, high: id - 1n },
      { ...gap, low: id + 1n },
    ];
    this.gaps.splice(index, 1, ...parts.filter(({ low, high }) => low <= high));
  }

  /** Removes and returns the oldest gaps, up to the first that is not `isOver`. */
  dropOldest(isOver: (gap: Gap, remaining: number) => boolean): Gap[] {
    const kept = this.gaps.findIndex((gap, index) => !isOver(gap, this.gaps.length - index));
    return this.gaps.splice(0, kept < 0 ? this.gaps.length : kept);
  }

  dropAbove(id: bigint): void {
    const kept = this.gaps.filter(({ low }) => low <= id).map((gap) => (gap.high > id ? { ...gap, high: id } : gap));
    this.gaps.splice(0, this.gaps.length, ...kept);
  }

  private indexOf(id: bigint): number {
    let from = 0;
    let to = this.gaps.length;
    while (from < to) {
      const middle = (from + to) >> 1;
      const { low, high } = this.gaps[middle] as Gap;
      if (id < low) to = middle;
      else if (id > high) from = middle + 1;
      else return middle;
    }
    return -1;
  }
}

export const MIN_ID = -(2n ** 63n);
/** Each poll asks for every gap, so the older ones are left to the look-back. */
const MAX_GAPS = 500;
/** While the look-back cannot yet tell which rows were sent, the limit is what fits in one entry of the stored state. */
const MAX_STORED_GAPS = 20_000;
/** In a query, or with `table.where`, a gap may be full of rows that the server has to read and pass over. */
const MAX_FILTERED_IDS = 20_000n;
const GAPS_PER_STATEMENT = 250;

export const idOf = (row: JdbcRow, { column }: SelectTerm, cell: number): bigint => parseId(row.text(cell), column);

interface Saved {
  /** Ids up to this one are skipped, by `incrementing.initial`. */
  readonly start?: string;
  /** The highest id read. It is kept here too, since the offset has no `incrementing` during a first pass. */
  readonly cursor?: string;
  readonly lowestGap?: string;
  readonly expired: number;
}

const optionalId = (text: string | null | undefined): bigint | null => (typeof text === 'string' ? BigInt(text) : null);
const describeGap = ({ low, high }: Gap): string =>
  low === high ? `${low}` : low === MIN_ID ? `up to ${high}` : `${low} to ${high}`;
const isAtOrBefore = (id: bigint) => (position: KeysetPosition) => id <= BigInt(position[0] as string);

/**
 * `mode=incrementing`: reads past the highest id, and asks at each poll for the lower ones that were missing lately.
 * The look-back finds the rest.
 */
export class IdTracker implements ChangeTracker {
  readonly hasStarted: boolean;
  private start: bigint | null;
  private cursor: bigint | null;
  private gaps = new GapList();
  private gapsChanged = false;
  private expired: number;
  private lateRows = 0;
  private restarts = 0;
  private readonly lookBack: LookBack;
  private readonly sample: IdSample;

  constructor(private readonly input: TrackerInput<Saved>) {
    const { saved, offset, options, state, log, table } = input;
    const stored = optionalId(saved?.cursor) ?? integerMember(offset, 'incrementing');
    this.hasStarted = saved !== undefined || stored !== null;
    this.start = optionalId(saved ? saved.start : options.settings['incrementing.initial']);
    // An offset that was stored by hand overrides the setting.
    if (stored !== null && this.start !== null && stored < this.start) this.start = stored;
    this.cursor = stored ?? this.start;
    this.expired = saved?.expired ?? 0;
    const [[, bytes] = []] = state.take('gaps');
    if (bytes) {
      // The stored state may be newer than the offset, and then its cursor is the right one.
      const { cursor, list } = GapList.decode(bytes);
      this.gaps = list;
      if (this.cursor === null || cursor > this.cursor) this.cursor = cursor;
    } else if (saved?.lowestGap !== undefined) {
      log.warn(`The stored gap list of ${table} is missing, so rows are read again from the lowest gap.`);
      const lowest = BigInt(saved.lowestGap);
      this.cursor = lowest === MIN_ID ? null : lowest - 1n;
    }
    this.lookBack = new LookBack(input, this.hasStarted && this.cursor !== null ? [String(this.cursor)] : null);
    this.sample = new IdSample(state);
  }

  async begin(scanner: TableScanner, beforePass: boolean): Promise<void> {
    if (!beforePass || (await this.sample.survey(scanner)).highest === null) return;
    // A pass in another order cannot see the gaps, so the ids are read ahead of it.
    for await (const _ of this.advance(scanner, await scanner.clock(), true));
  }

  async passRules({ layout }: TableScanner): Promise<PassRules> {
    const id = layout.id as SelectTerm;
    const { start, cursor, gaps } = this;
    const known = cursor === null ? '1 = 0' : `${id.sql} <= ${cursor}`;
    const orNull = id.nullable ? ` OR ${id.sql} IS NULL` : '';
    return {
      where: [start === null ? `(${known}${orNull})` : `${id.sql} > ${start} AND ${known}`],
      filterRows: (rows) => rows.filter((row) => row.isNull(id.cell) || !gaps.has(idOf(row, id, id.cell))),
    };
  }

  async *poll(scanner: TableScanner): ReadSteps<JdbcRow[]> {
    const { layout, throttle } = scanner;
    const id = layout.id as SelectTerm;
    const began = throttle.activeMs;
    const now = await scanner.clock();
    if (!(await this.followTable(scanner))) return;
    const asked = this.gaps.all.slice();
    for (let from = 0; from < asked.length; from += GAPS_PER_STATEMENT) {
      const ranges = asked.slice(from, from + GAPS_PER_STATEMENT).map(({ low, high }) => `BETWEEN ${low} AND ${high}`);
      for await (const chunk of scanner.scan(scanOf(scanner, `(${id.sql} ${ranges.join(` OR ${id.sql} `)})`))) {
        if (chunk !== SESSION_IDLE) {
          this.lateRows += chunk.rows.length;
          for (const row of chunk.rows) this.lookBack.insert(layout, row, isAtOrBefore(idOf(row, id, id.cell)));
          if (chunk.position) this.fill(chunk.rows, id);
        }
        yield chunk === SESSION_IDLE ? chunk : chunk.rows;
      }
    }
    this.dropOldGaps(scanner, now);
    const before = this.cursor;
    yield* this.advance(scanner, now, false);
    // The fewer rows a sample has, the likelier it is that updates change them all.
    if (this.cursor !== before && this.sample.isSmall) await this.followTable(scanner);
    if (this.cursor === null) return;
    const passed = {
      where: this.start === null ? [] : [`${id.sql} > ${this.start}`],
      upTo: [String(this.cursor)],
      isUnsent: (row: JdbcRow) => this.gaps.has(idOf(row, id, 0)),
    };
    for await (const rows of this.lookBack.look(scanner, passed, throttle.activeMs - began)) {
      if (rows !== SESSION_IDLE) this.fill(rows, id);
      yield rows;
    }
  }

  async eligibilityTest({ layout }: TableScanner): Promise<(row: JdbcRow) => Eligibility> {
    const id = layout.id as SelectTerm;
    const { start } = this;
    return (row) =>
      start !== null && (row.isNull(id.cell) || idOf(row, id, id.cell) <= start) ? 'beforeStart' : 'due';
  }

  save(): { members: OffsetMap; saved: Saved } {
    const { cursor, expired } = this;
    if (this.gapsChanged) this.input.state.set('gaps', 'all', cursor === null ? null : this.gaps.snapshot(cursor));
    this.gapsChanged = false;
    this.lookBack.save();
    const lowestGap = this.gaps.all[0]?.low.toString();
    return {
      members: cursor === null ? {} : { incrementing: cursor },
      saved: { start: this.start?.toString(), cursor: cursor?.toString(), lowestGap, expired },
    };
  }

  report(): Report {
    const { all } = this.gaps;
    return {
      proven: 'Every inserted row is sent, however late it commits. Updates and deletes are not seen by polls.',
      reliesOn: 'No bound on time. A row whose gap has expired waits for the look-back.',
      cursor: this.cursor?.toString() ?? null,
      lateRows: this.lateRows,
      restarts: this.restarts,
      gaps: { open: all.length, oldest: all[0] ? describeGap(all[0]) : null, expired: this.expired },
      lookBack: this.lookBack.report(),
    };
  }

  /** Moves the cursor back if ids may be used again. False if the table is empty. */
  private async followTable(scanner: TableScanner): Promise<boolean> {
    const { highest, hasRestarted } = await this.sample.survey(scanner);
    if (hasRestarted) {
      this.input.log.warn(`The ids of ${this.input.table} have started again, so it is read from its first row.`);
      this.restarts++;
      this.start = null;
    }
    const top = hasRestarted ? null : optionalId(highest);
    const { start, cursor } = this;
    const lowered = top === null || (start !== null && top < start) ? start : top;
    if (cursor !== null && (lowered === null || lowered < cursor)) {
      this.cursor = lowered;
      if (lowered === null) this.gaps = new GapList();
      else this.gaps.dropAbove(lowered);
      this.gapsChanged = true;
      const to = lowered === null ? null : { at: [String(lowered)], isAtOrBefore: isAtOrBefore(lowered) };
      this.lookBack.rewind(scanner.layout, to);
    }
    return highest !== null;
  }

  private async *advance(scanner: TableScanner, now: number, idsOnly: boolean): ReadSteps<JdbcRow[]> {
    const { layout } = scanner;
    const id = layout.id as SelectTerm;
    const select = idsOnly ? [id] : undefined;
    const cell = idsOnly ? 0 : id.cell;
    const beyond = this.cursor === null ? `${id.sql} IS NOT NULL` : `${id.sql} > ${this.cursor}`;
    for await (const chunk of scanner.scan({ ...scanOf(scanner, beyond), select })) {
      if (chunk !== SESSION_IDLE)
        this.lookBack.appendSelected(layout, chunk.rows, chunk.position, select ?? layout.selected);
      if (chunk !== SESSION_IDLE && chunk.position) {
        const { rows } = chunk;
        const [first, last] = [idOf(rows[0] as JdbcRow, id, cell), idOf(rows.at(-1) as JdbcRow, id, cell)];
        this.moveCursorTo(first, now);
        const isDense = layout.pollOrder.unique && last - first === BigInt(rows.length - 1);
        if (isDense) this.cursor = last;
        else for (const row of rows) this.moveCursorTo(idOf(row, id, cell), now);
        this.dropOldGaps(scanner, now);
      }
      yield chunk === SESSION_IDLE ? chunk : chunk.rows;
    }
  }

  private moveCursorTo(id: bigint, noticedAt: number): void {
    const low = this.cursor === null ? MIN_ID : this.cursor + 1n;
    if (id > low) {
      this.gaps.add({ low, high: id - 1n, noticedAt });
      this.gapsChanged = true;
    }
    this.cursor = id;
  }

  private fill(rows: readonly JdbcRow[], id: SelectTerm): void {
    for (const row of rows) this.gaps.fill(idOf(row, id, id.cell));
    this.gapsChanged ||= rows.length > 0;
  }

  private dropOldGaps({ layout }: TableScanner, now: number): void {
    const deadline = now - this.input.options.settings['gap.max.age.ms'];
    const isFiltered = !layout.isStored || layout.filter.length > 0;
    const reach = (this.cursor ?? 0n) - MAX_FILTERED_IDS;
    const isOld = ({ noticedAt, low }: Gap, remaining: number): boolean =>
      noticedAt < deadline || remaining > MAX_GAPS || (isFiltered && reach > 0n && low < reach);
    const isExcess = (_gap: Gap, remaining: number): boolean => remaining > MAX_STORED_GAPS;
    const { length } = this.gaps.dropOldest(this.lookBack.isAssuming ? isExcess : isOld);
    this.expired += length;
    this.gapsChanged ||= length > 0;
  }
}

/** `condition` must rule out NULL ids. */
function scanOf({ layout }: TableScanner, condition: string): ScanRequest {
  return { where: [condition], order: layout.trackedOrder };
}
