import { DataError, type OffsetMap, type Report } from 'penstock/api';
import type { Term } from '../layout.js';
import { integerMember } from '../progress.js';
import type { Row } from '../row.js';
import { FREE, type Piece, type Scan, type Scanner, type Turns } from '../scanner.js';
import { type Gap, GapList } from './gaps.js';
import type { PassRules, Tracker, TrackerInput, Verdict } from './tracker.js';

export const LOWEST_ID = -(2n ** 63n);
/** As many as fit in one entry of the state. */
const MOST_GAPS = 20_000;
const GAPS_PER_STATEMENT = 250;

export function idOf(row: Row, { column }: Term, cell: number): bigint {
  const text = row.text(cell) ?? 'NULL';
  const id = /^-?\d+$/.test(text) ? BigInt(text) : null;
  if (id !== null && BigInt.asIntN(64, id) === id) return id;
  throw new DataError(
    `Column ${column.name} holds ${text}, which cannot be tracked as an int64. Track another column.`,
  );
}

interface Saved {
  /** Ids up to this one were never wanted. */
  readonly start?: string;
  /** The cursor, while a first pass keeps it out of the JVM's member. */
  readonly cursor?: string;
  readonly lowestGap?: string;
  readonly expired: number;
  readonly expiredEarly: number;
}

const optionalId = (text: string | undefined): bigint | null => (text === undefined ? null : BigInt(text));
const spell = ({ low, high }: Gap): string =>
  low === high ? `${low}` : low === LOWEST_ID ? `up to ${high}` : `${low} to ${high}`;

/** `mode=incrementing`: reads past the highest id, and keeps asking for each lower one that has not come. */
export class IdTracker implements Tracker {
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
      // The state may be ahead of the offset, and then it is right.
      const { cursor, list } = GapList.decode(bytes);
      this.gaps = list;
      if (this.cursor === null || cursor > this.cursor) this.cursor = cursor;
    } else if (saved?.lowestGap !== undefined) {
      log.warn(`The stored gap list of ${table} is missing, so rows are read again from the lowest gap.`);
      const lowest = BigInt(saved.lowestGap);
      this.cursor = lowest === LOWEST_ID ? null : lowest - 1n;
    }
  }

  async begin(scanner: Scanner, beforePass: boolean): Promise<void> {
    if (!beforePass) return;
    // A pass in another order cannot see the gaps, so the ids are read ahead of it.
    for await (const _ of this.advance(scanner, true));
  }

  async passRules({ layout }: Scanner): Promise<PassRules> {
    const id = layout.id as Term;
    const { start, cursor, gaps } = this;
    const known = cursor === null ? '1 = 0' : `${id.sql} <= ${cursor}`;
    const orNull = id.nullable ? ` OR ${id.sql} IS NULL` : '';
    return {
      where: [start === null ? `(${known}${orNull})` : `${id.sql} > ${start} AND ${known}`],
      sift: (rows) => rows.filter((row) => row.isNull(id.cell) || !gaps.has(idOf(row, id, id.cell))),
    };
  }

  async *poll(scanner: Scanner): Turns<Row[]> {
    const id = scanner.layout.id as Term;
    const { now, replayed } = await scanner.session.dialect.clock(scanner.session);
    const asked = this.gaps.all.slice();
    for (let from = 0; from < asked.length; from += GAPS_PER_STATEMENT) {
      const ranges = asked.slice(from, from + GAPS_PER_STATEMENT).map(({ low, high }) => `BETWEEN ${low} AND ${high}`);
      for await (const piece of scanner.scan(scanOf(scanner, `(${id.sql} ${ranges.join(` OR ${id.sql} `)})`))) {
        if (piece !== FREE) this.fill(piece, id);
        yield piece === FREE ? piece : piece.rows;
      }
    }
    const deadline = (replayed ?? now) - this.input.options.settings['gap.max.age.ms'];
    this.expire(this.gaps.dropOldest(({ noticedAt }) => noticedAt < deadline));
    yield* this.advance(scanner, false);
  }

  async judge({ layout }: Scanner): Promise<(row: Row) => Verdict> {
    const id = layout.id as Term;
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
        `and before ${MOST_GAPS} newer gaps are open.`,
      cursor: this.cursor?.toString() ?? null,
      lateRows: this.lateRows,
      gaps: {
        open: all.length,
        oldest: all[0] ? spell(all[0]) : null,
        expired: this.expired,
        expiredEarly: this.expiredEarly,
        lastExpired: this.lastExpired,
      },
    };
  }

  private async *advance(scanner: Scanner, positionsOnly: boolean): Turns<Row[]> {
    const id = scanner.layout.id as Term;
    const cell = positionsOnly ? 0 : id.cell;
    const { now } = await scanner.session.dialect.clock(scanner.session);
    const skew = now - Date.now();
    const beyond = this.cursor === null ? `${id.sql} IS NOT NULL` : `${id.sql} > ${this.cursor}`;
    for await (const piece of scanner.scan({ ...scanOf(scanner, beyond), positionsOnly })) {
      if (piece !== FREE && piece.position) {
        const { rows } = piece;
        const [first, last] = [idOf(rows[0] as Row, id, cell), idOf(rows.at(-1) as Row, id, cell)];
        const noticedAt = Date.now() + skew;
        this.reach(first, noticedAt);
        const isDense = scanner.layout.pollOrder.unique && last - first === BigInt(rows.length - 1);
        if (isDense) this.cursor = last;
        else for (const row of rows) this.reach(idOf(row, id, cell), noticedAt);
        this.makeRoom();
      }
      yield piece === FREE ? piece : piece.rows;
    }
  }

  private reach(id: bigint, noticedAt: number): void {
    const low = this.cursor === null ? LOWEST_ID : this.cursor + 1n;
    if (id > low) {
      this.gaps.add({ low, high: id - 1n, noticedAt });
      this.gapsChanged = true;
    }
    this.cursor = id;
  }

  private fill({ rows, position }: Piece, id: Term): void {
    this.lateRows += rows.length;
    if (!position) return;
    for (const row of rows) this.gaps.fill(idOf(row, id, id.cell));
    this.gapsChanged = true;
    this.makeRoom();
  }

  private makeRoom(): void {
    const dropped = this.gaps.dropOldest((_gap, remaining) => remaining > MOST_GAPS);
    if (dropped.length > 0 && this.expiredEarly === 0) {
      this.input.log.warn(
        `${this.input.table} has over ${MOST_GAPS} gaps in its ids, so the oldest are given up before gap.max.age.ms.`,
      );
    }
    this.expiredEarly += dropped.length;
  }

  private expire(gaps: readonly Gap[]): void {
    const last = gaps.at(-1);
    if (!last) return;
    this.gapsChanged = true;
    this.expired += gaps.length;
    this.lastExpired = spell(last);
    this.input.log.info(
      `${gaps.length} gaps in the ids of ${this.input.table} are older than gap.max.age.ms, and are taken for ` +
        `rollbacks or deletes. The last is ${this.lastExpired}.`,
    );
  }
}

/** `condition` must rule out NULL ids. */
function scanOf({ layout }: Scanner, condition: string): Scan {
  const terms = layout.pollOrder.terms.map((term) => ({ ...term, nullable: false }));
  return { where: [condition], order: { ...layout.pollOrder, terms } };
}
