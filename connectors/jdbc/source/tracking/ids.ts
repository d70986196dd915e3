import type { OffsetMap, Report } from 'penstock/api';
import { jdbcError } from '../../common/error-codes.js';
import type { SelectTerm } from '../scan/layout.js';
import type { JdbcRow } from '../scan/row.js';
import { type ReadSteps, type ScanChunk, type ScanRequest, SESSION_IDLE, type TableScanner } from '../scan/scanner.js';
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
/** The limit is what fits in one entry of the stored state. */
const MAX_GAPS = 20_000;
const GAPS_PER_STATEMENT = 250;

export function idOf(row: JdbcRow, { column }: SelectTerm, cell: number): bigint {
  const text = row.text(cell) ?? 'NULL';
  const id = /^-?\d+$/.test(text) ? BigInt(text) : null;
  if (id !== null && BigInt.asIntN(64, id) === id) return id;
  throw jdbcError.JDBC_UNREADABLE_VALUE(
    `Column ${column.name} holds ${text}, which cannot be tracked as an int64. Track another column.`,
  );
}

interface Saved {
  /** Ids up to this one are skipped, by `incrementing.initial`. */
  readonly start?: string;
  /** The highest id read. It is kept here too, since the offset has no `incrementing` during a first pass. */
  readonly cursor?: string;
  readonly lowestGap?: string;
  readonly expired: number;
  readonly expiredEarly: number;
}

const optionalId = (text: string | undefined): bigint | null => (text === undefined ? null : BigInt(text));
const describeGap = ({ low, high }: Gap): string =>
  low === high ? `${low}` : low === MIN_ID ? `up to ${high}` : `${low} to ${high}`;

/** `mode=incrementing`: reads past the highest id, and keeps asking for each lower one that has not come. */
export class IdTracker implements ChangeTracker {
  readonly hasStarted: boolean;
  private readonly start: bigint | null;
  private cursor: bigint | null;
  private gaps = new GapList();
  private gapsChanged = false;
  private expired: number;
  private expiredEarly: number;
  private lastExpired: string | null = null;
  private lateRows = 0;

  constructor(private readonly input: TrackerInput<Saved>) {
    const { saved, offset, options, state, log, table } = input;
    const stored = optionalId(saved?.cursor) ?? integerMember(offset, 'incrementing');
    this.hasStarted = saved !== undefined || stored !== null;
    this.start = saved ? optionalId(saved.start) : options.settings['incrementing.initial'];
    this.cursor = stored ?? this.start;
    this.expired = saved?.expired ?? 0;
    this.expiredEarly = saved?.expiredEarly ?? 0;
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
  }

  async begin(scanner: TableScanner, beforePass: boolean): Promise<void> {
    if (!beforePass) return;
    // A pass in another order cannot see the gaps, so the ids are read ahead of it.
    for await (const _ of this.advance(scanner, true));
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
    const id = scanner.layout.id as SelectTerm;
    const { now, replayed } = await scanner.clock();
    const asked = this.gaps.all.slice();
    for (let from = 0; from < asked.length; from += GAPS_PER_STATEMENT) {
      const ranges = asked.slice(from, from + GAPS_PER_STATEMENT).map(({ low, high }) => `BETWEEN ${low} AND ${high}`);
      for await (const chunk of scanner.scan(scanOf(scanner, `(${id.sql} ${ranges.join(` OR ${id.sql} `)})`))) {
        if (chunk !== SESSION_IDLE) this.fill(chunk, id);
        yield chunk === SESSION_IDLE ? chunk : chunk.rows;
      }
    }
    const deadline = (replayed ?? now) - this.input.options.settings['gap.max.age.ms'];
    this.expire(this.gaps.dropOldest(({ noticedAt }) => noticedAt < deadline));
    yield* this.advance(scanner, false);
  }

  async eligibilityTest({ layout }: TableScanner): Promise<(row: JdbcRow) => Eligibility> {
    const id = layout.id as SelectTerm;
    const { start } = this;
    return (row) =>
      start !== null && (row.isNull(id.cell) || idOf(row, id, id.cell) <= start) ? 'beforeStart' : 'due';
  }

  save(): { members: OffsetMap; saved: Saved } {
    const { cursor, expired, expiredEarly } = this;
    if (this.gapsChanged && cursor !== null) this.input.state.set('gaps', 'all', this.gaps.snapshot(cursor));
    this.gapsChanged = false;
    const lowestGap = this.gaps.all[0]?.low.toString();
    return {
      members: cursor === null ? {} : { incrementing: cursor },
      saved: { start: this.start?.toString(), cursor: cursor?.toString(), lowestGap, expired, expiredEarly },
    };
  }

  report(): Report {
    const { all } = this.gaps;
    return {
      proven: 'Every inserted row is sent, in whatever order ids commit. Updates and deletes are not seen by polls.',
      reliesOn:
        `A row commits within ${this.input.options.settings['gap.max.age.ms']} ms (gap.max.age.ms) of a higher id, ` +
        `and before ${MAX_GAPS} newer gaps are open.`,
      cursor: this.cursor?.toString() ?? null,
      lateRows: this.lateRows,
      gaps: {
        open: all.length,
        oldest: all[0] ? describeGap(all[0]) : null,
        expired: this.expired,
        expiredEarly: this.expiredEarly,
        lastExpired: this.lastExpired,
      },
    };
  }

  private async *advance(scanner: TableScanner, positionsOnly: boolean): ReadSteps<JdbcRow[]> {
    const id = scanner.layout.id as SelectTerm;
    const cell = positionsOnly ? 0 : id.cell;
    const { now } = await scanner.clock();
    const skew = now - Date.now();
    const beyond = this.cursor === null ? `${id.sql} IS NOT NULL` : `${id.sql} > ${this.cursor}`;
    for await (const chunk of scanner.scan({ ...scanOf(scanner, beyond), positionsOnly })) {
      if (chunk !== SESSION_IDLE && chunk.position) {
        const { rows } = chunk;
        const [first, last] = [idOf(rows[0] as JdbcRow, id, cell), idOf(rows.at(-1) as JdbcRow, id, cell)];
        const noticedAt = Date.now() + skew;
        this.moveCursorTo(first, noticedAt);
        const isDense = scanner.layout.pollOrder.unique && last - first === BigInt(rows.length - 1);
        if (isDense) this.cursor = last;
        else for (const row of rows) this.moveCursorTo(idOf(row, id, cell), noticedAt);
        this.dropExcessGaps();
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

  private fill({ rows, position }: ScanChunk, id: SelectTerm): void {
    this.lateRows += rows.length;
    if (!position) return;
    for (const row of rows) this.gaps.fill(idOf(row, id, id.cell));
    this.gapsChanged = true;
    this.dropExcessGaps();
  }

  private dropExcessGaps(): void {
    const dropped = this.gaps.dropOldest((_gap, remaining) => remaining > MAX_GAPS);
    if (dropped.length > 0 && this.expiredEarly === 0) {
      this.input.log.warn(
        `${this.input.table} has over ${MAX_GAPS} gaps in its ids, so the oldest are given up before gap.max.age.ms.`,
      );
    }
    this.expiredEarly += dropped.length;
  }

  private expire(gaps: readonly Gap[]): void {
    const last = gaps.at(-1);
    if (!last) return;
    this.gapsChanged = true;
    this.expired += gaps.length;
    this.lastExpired = describeGap(last);
    this.input.log.info(
      `${gaps.length} gaps in the ids of ${this.input.table} are older than gap.max.age.ms, and are taken for ` +
        `rollbacks or deletes. The last is ${this.lastExpired}.`,
    );
  }
}

/** `condition` must rule out NULL ids. */
function scanOf({ layout }: TableScanner, condition: string): ScanRequest {
  const terms = layout.pollOrder.terms.map((term) => ({ ...term, nullable: false }));
  return { where: [condition], order: { ...layout.pollOrder, terms } };
}
