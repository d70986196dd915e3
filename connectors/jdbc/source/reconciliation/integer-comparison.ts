import type { SelectLayout, SelectTerm } from '../scan/layout.js';
import type { JdbcRow } from '../scan/row.js';
import { type ReadSteps, SESSION_IDLE, type TableScanner } from '../scan/scanner.js';
import { idOf, MIN_ID } from '../tracking/ids.js';
import type { PollingTableState } from '../tracking/progress.js';
import { type ComparisonStep, cellsOf, digestOf, type KeyComparison, UNKNOWN_DIGEST } from './comparison.js';
import { SentDigests } from './sent-digests.js';

const keyOf = ({ key: [key] }: SelectLayout, row: JdbcRow): bigint =>
  idOf(row, key as SelectTerm, (key as SelectTerm).cell);

/** For a key of one int64: compares each range by a count and a sum of digests, and reads only those that differ. */
export class IntegerComparison implements KeyComparison {
  private readonly sent: SentDigests;
  private next = MIN_ID;

  constructor(state: PollingTableState) {
    this.sent = new SentDigests(state);
  }

  get size(): number {
    return this.sent.size;
  }

  keyOf(layout: SelectLayout, row: JdbcRow): string {
    return `["${keyOf(layout, row)}"]`;
  }

  doubt(key: string): void {
    this.sent.record(BigInt(String(cellsOf(key)[0])), UNKNOWN_DIGEST);
  }

  has(layout: SelectLayout, row: JdbcRow): boolean {
    return this.sent.has(keyOf(layout, row));
  }

  record(layout: SelectLayout, row: JdbcRow): boolean {
    return this.sent.record(keyOf(layout, row), digestOf(layout, row));
  }

  async *step(scanner: TableScanner): ReadSteps<ComparisonStep> {
    const { layout } = scanner;
    const key = { ...(layout.key[0] as SelectTerm), nullable: false };
    const { low, end, keys, sum } = this.sent.summary(this.next);
    const where = [`${key.sql} >= ${low}`, ...(end === null ? [] : [`${key.sql} < ${end}`])];
    const [count, total] = await scanner.first(`COUNT(*), SUM(${layout.digest?.sql})`, where);
    await scanner.throttle.spend(keys.length);
    if (Number(count) !== keys.length || BigInt(total ?? 0) !== sum) {
      const gone = new Set(keys);
      for await (const chunk of scanner.scan({ where, order: { terms: [key], unique: true } })) {
        if (chunk !== SESSION_IDLE) for (const row of chunk.rows) gone.delete(keyOf(layout, row));
        yield chunk;
      }
      for (const id of gone) this.sent.remove(id);
      yield { deleted: [...gone].map((id) => [Buffer.from(String(id))]) };
    }
    this.next = end ?? MIN_ID;
    if (end === null) yield 'finished';
  }

  save(): void {
    this.sent.save();
  }

  discard(): void {
    this.sent.clear();
  }
}
