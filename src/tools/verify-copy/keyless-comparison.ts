import { newTally } from '../verify/findings.js';
import { FOLD_LIMIT_BYTES, type Fold, Spill } from '../verify/spill.js';
import { Comparison } from './comparison.js';
import { RowDigest } from './row-digest.js';

const BYTES_PER_ROW = 200;
/** The first reading, and two that each follow a catching up. */
const READINGS = 3;

/** For each distinct row, how often each reading had it: the copy's at even places, and the source's after each. */
class CountFold implements Fold<number> {
  readonly counts = new Map<string | null, number[]>();

  get groups(): number {
    return this.counts.size;
  }

  get bytes(): number {
    return this.counts.size * BYTES_PER_ROW;
  }

  take(group: string | null, place: number): void {
    const counts = this.counts.get(group) ?? new Array<number>(2 * READINGS).fill(0);
    counts[place] = (counts[place] as number) + 1;
    this.counts.set(group, counts);
  }
}

/** Rows with no key cannot be looked up, so both sides are read again, and equal rows are counted. */
export class KeylessComparison extends Comparison {
  private spill = new Spill<number>(FOLD_LIMIT_BYTES);
  private readings = 0;
  private suspects = 0;

  get hasSuspects(): boolean {
    return this.suspects > 0;
  }

  findSuspects(): Promise<void> {
    return this.recheck(false);
  }

  async recheck(isBehind: boolean): Promise<void> {
    const { spill } = this;
    const place = 2 * this.readings++;
    const ofCopy = new RowDigest(this.sources[0].pairs);
    await this.readCopy((row) => spill.add(ofCopy.ofCopy(row).toString(36), place));
    const rows = await this.readSources(({ pairs }) => {
      const digest = new RowDigest(pairs);
      return (row) => spill.add(digest.ofSource(row).toString(36), place + 1);
    });
    this.tally = { ...newTally(), rows };
    this.suspects = 0;
    for await (const { counts } of spill.folds(() => new CountFold())) {
      for (const each of counts.values()) this.judge(each.slice(0, place + 2), isBehind);
    }
  }

  async repair(): Promise<number> {
    const [{ table, layout, copy }, ...others] = this.sources;
    if (!layout.resendsWithTruncate || !copy.takesTruncates || copy.isShared || others.length > 0) {
      this.notes.add('Rows with no key can be repaired only by a truncate, which these connectors cannot bring about.');
      return 0;
    }
    this.context.meter.begin(`Sending all of ${table.name}, which has no key`);
    await this.context.source.resendTable(table);
    return this.tally.rows;
  }

  async doubtDifferences(): Promise<void> {
    this.spill.close();
    [this.spill, this.readings] = [new Spill(FOLD_LIMIT_BYTES), 0];
    await this.findSuspects();
  }

  close(): void {
    this.spill.close();
  }

  private judge(counts: readonly number[], isBehind: boolean): void {
    const inCopy = counts.filter((_, place) => place % 2 === 0);
    const inSource = counts.filter((_, place) => place % 2 === 1);
    const surplus = (inCopy.at(-1) as number) - (inSource.at(-1) as number);
    const hasAgreed = inCopy.some((count, reading) => count === inSource[reading] || count === inSource[reading - 1]);
    if (hasAgreed || (surplus > 0 && this.hasForeignRows)) return;
    const isSteady = new Set(inSource).size === 1 && new Set(inCopy.slice(1)).size <= 1;
    if (!isBehind && this.readings < READINGS) this.suspects++;
    else if (isBehind || isSteady) this.tally[surplus > 0 ? 'extra' : 'missing'].count += Math.abs(surplus);
    else this.tally.undecided.count += Math.abs(surplus);
  }
}
