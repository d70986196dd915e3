import { isResumable, type ScanOrder, type SelectLayout, type SelectTerm } from '../scan/layout.js';
import type { JdbcRow } from '../scan/row.js';
import { type KeysetPosition, type ReadSteps, SESSION_IDLE, type TableScanner } from '../scan/scanner.js';
import type { PollingTableState } from '../tracking/progress.js';
import { type ComparisonStep, cellsOf, digestOf, type KeyComparison, UNKNOWN_DIGEST } from './comparison.js';
import { storedIntegerKeys } from './sent-digests.js';
import { SentKeys } from './sent-keys.js';

/** A change of a column's scale adds zeros, which must not make its keys look new. */
function cellText(row: JdbcRow, { column }: SelectTerm, cell: number): string | null {
  const text = row.text(cell, 'latin1');
  const hasFraction = /^(decimal|datetime|instant|time)$/.test(column.kind) && text?.includes('.');
  return hasFraction ? (text as string).replace(/\.?0*(\+00)?$/, '$1') : text;
}

const keyOf = ({ key }: SelectLayout, row: JdbcRow, isListed = false): string =>
  JSON.stringify(key.map((term, index) => cellText(row, term, isListed ? index : term.cell)));

/** For any key: has the server list the keys and digests, and reads the stretches in which one differs. */
export class ListingComparison implements KeyComparison {
  private readonly sent: SentKeys;
  private position: KeysetPosition | null = null;

  constructor(state: PollingTableState, form: string) {
    this.sent = new SentKeys(state, form);
    if (form !== 'number') return;
    for (const [key, digest] of storedIntegerKeys(state)) this.sent.record(JSON.stringify([String(key)]), digest);
  }

  get size(): number {
    return this.sent.size;
  }

  keyOf(layout: SelectLayout, row: JdbcRow): string {
    return keyOf(layout, row);
  }

  doubt(key: string): void {
    this.sent.record(key, UNKNOWN_DIGEST);
  }

  has(layout: SelectLayout, row: JdbcRow): boolean {
    return this.sent.has(keyOf(layout, row));
  }

  record(layout: SelectLayout, row: JdbcRow): boolean {
    return this.sent.record(keyOf(layout, row), digestOf(layout, row));
  }

  async *step(scanner: TableScanner): ReadSteps<ComparisonStep> {
    if (!this.position) this.sent.beginRound();
    const order = { terms: scanner.layout.key, unique: true };
    const isDone = isResumable(order) ? yield* this.comparePage(scanner, order) : yield* this.compareAll(scanner);
    if (!isDone) return;
    for (const gone of this.sent.takeUnseen()) yield { deleted: gone.map(cellsOf) };
    this.position = null;
    yield 'finished';
  }

  save(): void {
    this.sent.save();
  }

  discard(): void {
    this.sent.clear();
  }

  /** Returns whether the page was the last. */
  private async *comparePage(
    scanner: TableScanner,
    order: ScanOrder,
  ): AsyncGenerator<ComparisonStep | typeof SESSION_IDLE, boolean> {
    const { layout } = scanner;
    const select = [...layout.key, layout.digest as SelectTerm];
    const stretches: (readonly [after: KeysetPosition | null, upTo: KeysetPosition | null])[] = [];
    let [position, isLast] = [this.position, true];
    for await (const chunk of scanner.scan({ where: [], order, after: position, select })) {
      if (chunk === SESSION_IDLE) {
        isLast = false;
        break;
      }
      const differing = chunk.rows.filter(
        (row) => !this.sent.see(keyOf(layout, row, true), row.naturalNumber(layout.key.length)),
      );
      if (differing.length > 0) stretches.push([position, chunk.position]);
      position = chunk.position;
    }
    for (const [after, upTo] of stretches)
      yield* scanner.scan({ where: scanner.between(order.terms, after, upTo), order });
    this.position = position;
    return isLast;
  }

  /** A key that cannot be paged, such as an enum, leaves only one statement for the whole table. */
  private async *compareAll(scanner: TableScanner): AsyncGenerator<ComparisonStep | typeof SESSION_IDLE, boolean> {
    const { layout } = scanner;
    for await (const chunk of scanner.scan({ where: [], order: { terms: [], unique: false } })) {
      if (chunk !== SESSION_IDLE)
        for (const row of chunk.rows) this.sent.see(keyOf(layout, row), digestOf(layout, row));
      yield chunk;
    }
    return true;
  }
}
