import { newTally } from '../verify/findings.js';
import { Spill, type SpillEntry, SpillKey } from '../verify/spill.js';
import { Comparison } from './comparison.js';
import { RowDigest } from './row-digest.js';

/** The first reading, and two that each follow a catching up. */
const READINGS = 3;

/** Rows with no key cannot be looked up, so both sides are read again, and equal rows are counted. */
export class KeylessComparison extends Comparison {
  /** Has an entry for each row of each reading, under the row's digest. */
  private spill = new Spill();
  private readings = 0;
  private suspects = 0;

  get hasSuspects(): boolean {
    return this.suspects > 0;
  }

  findSuspects(): Promise<void> {
    return this.recheck(false);
  }

  async recheck(isBehind: boolean): Promise<void> {
    // The copy's readings have the even places, and the source's follow each.
    const place = 2 * this.readings++;
    const [ofCopy, addCopy] = [new RowDigest(this.sources[0].pairs), this.adderAt(place)];
    await this.readCopy((row) => addCopy(ofCopy.ofCopy(row)));
    const rows = await this.readSources(({ pairs }) => {
      const [digest, add] = [new RowDigest(pairs), this.adderAt(place + 1)];
      return (row) => add(digest.ofSource(row));
    });
    this.tally = { ...newTally(), rows };
    this.suspects = 0;
    const counts = new Array<number>(place + 2).fill(0);
    await this.spill.read({
      take: (entry: SpillEntry) => {
        counts[entry.number(0)] = (counts[entry.number(0)] as number) + 1;
      },
      finish: () => {
        if (counts[place] !== counts[place + 1]) this.judge(counts, isBehind);
        counts.fill(0);
      },
      pause: () => this.context.signal.throwIfAborted(),
    });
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
    [this.spill, this.readings] = [new Spill(), 0];
    await this.findSuspects();
  }

  close(): void {
    this.spill.close();
  }

  private adderAt(place: number): (digest: number) => void {
    const [key, numbers, digests] = [new SpillKey(), Float64Array.of(place), new Float64Array(1)];
    const digestBytes = new Uint8Array(digests.buffer);
    return (digest) => {
      digests[0] = digest;
      this.spill.add(key.clear().addBytes(digestBytes), numbers);
    };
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
