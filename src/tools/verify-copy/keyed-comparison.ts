import { DataError, type LiveRow, messageOf, type RowCells, type RowKey } from '../../api/index.js';
import { fingerprint } from '../../support/value-text.js';
import { addDifference, type DifferenceKind, newTally } from '../verify/findings.js';
import { Repairs } from '../verify/repairs.js';
import { findReadable, lookupBatches } from '../verify/row-keys.js';
import { SpilledList } from '../verify/spilled-list.js';
import { type ColumnPair, textAt } from './column-pair.js';
import { Comparison } from './comparison.js';
import { MAX_WATCHES, type RowStates, type WatchedRow, watchHotRows } from './hot-rows.js';
import { type CopiedTable, copyColumnsOf } from './plan.js';
import { RowDigest } from './row-digest.js';
import { groupOf, partsOf, RowMatcher, type UnmatchedKey } from './row-matcher.js';
import { blockedRows } from './unique-values.js';

/** After this many checks, a row that the source keeps writing is watched. */
const MAX_CHECKS = 4;
/** Each check catches a row that comes and goes in the same two states with a chance of one in four at most. */
const CHECKS_WHILE_BUSY = 10;
/** The causes are looked for in this many of a table's differences. */
const DIAGNOSED_ROWS = 20;

/** A key whose rows differed when they were last read. */
interface Suspect extends WatchedRow {
  /** In the spelling that both sides share. */
  readonly key: string;
  sourceKey: RowKey | null;
  copyKey: RowKey | null;
  bytes: number;
  /** What each check saw on either side. */
  readonly inSource: string[];
  readonly inCopy: string[];
}

interface SourceRow {
  readonly copied: CopiedTable;
  readonly row: LiveRow;
  readonly digest: number;
}

/** What one lookup of a suspect found on both sides. */
interface Reading extends RowStates<Suspect> {
  readonly source: SourceRow | undefined;
  readonly copies: readonly RowCells[];
}

const unchecked = (): Pick<Suspect, 'inSource' | 'inCopy' | keyof WatchedRow> => ({
  inSource: [],
  inCopy: [],
  watches: 0,
  lastingMismatches: null,
});

const whole = (parts: readonly (string | null | undefined)[]): RowKey | null =>
  parts.includes(undefined) ? null : (parts as RowKey);

/** Compares rows by their keys. Suspects are looked up again on both sides, a batch at a time. */
export class KeyedComparison extends Comparison {
  private suspects = new SpilledList<Suspect>();
  private differences = new SpilledList<Suspect>();
  private repairs = new Repairs();
  private diagnosed = 0;

  get hasSuspects(): boolean {
    return this.suspects.length > 0;
  }

  async findSuspects(): Promise<void> {
    const { meter, signal } = this.context;
    const matcher = new RowMatcher();
    try {
      await this.readCopy(matcher.copyTaker(this.sources[0]));
      this.tally.rows = await this.readSources((copied) => matcher.sourceTaker(copied));
      meter.begin(`Comparing ${this.sources[0].copy.name}`, this.tally.rows);
      await matcher.findUnmatched(
        (unmatched) => this.suspect(unmatched),
        (keys) => {
          signal.throwIfAborted();
          meter.add(keys);
        },
      );
    } finally {
      matcher.close();
    }
    await this.recheck(false);
  }

  async recheck(isBehind: boolean): Promise<void> {
    const { suspects, context } = this;
    if (suspects.length === 0) return;
    this.suspects = new SpilledList();
    context.meter.begin(`Checking rows of ${this.sources[0].copy.name} again`, suspects.length);
    try {
      for (const batch of lookupBatches(suspects.items())) {
        await this.check(batch, isBehind);
        context.meter.add(batch.length);
      }
    } finally {
      suspects.close();
    }
  }

  repair(): Promise<number> {
    return this.repairs.send(
      this.sources.map(({ table }) => table),
      this.context,
    );
  }

  async doubtDifferences(): Promise<void> {
    for (const suspect of this.differences.items()) this.suspects.add({ ...suspect, ...unchecked() });
    this.differences.close();
    this.repairs.close();
    [this.differences, this.repairs] = [new SpilledList(), new Repairs()];
    this.tally = { ...newTally(), rows: this.tally.rows, undecided: this.tally.undecided };
    this.blocked = 0;
    await this.recheck(false);
  }

  close(): void {
    for (const list of [this.suspects, this.differences, this.repairs]) list.close();
  }

  private keyPairsOf({ pairs, keyCount }: CopiedTable): readonly ColumnPair[] {
    return pairs.slice(0, keyCount);
  }

  private suspect({ key, sourceKey: ownKey, copyKey, bytes }: UnmatchedKey): void {
    if (!ownKey && this.hasForeignRows) return;
    const parts = partsOf(key);
    const sourceKey =
      ownKey ?? whole(this.keyPairsOf(this.sources[0]).map((pair, at) => pair.keyInSource(parts[at] ?? null)));
    this.suspects.add({ key, sourceKey, copyKey, bytes, ...unchecked() });
  }

  /** The first check reads the source first, to learn the copy's keys. Later ones read it last, to see that it has not moved. */
  private async check(batch: readonly Suspect[], isBehind: boolean): Promise<void> {
    const isBusy = this.sources.some(({ topic }) => this.context.busyTopics.has(topic));
    const settled: Reading[] = [];
    const hot: Suspect[] = [];
    for (const reading of await this.lookUp(batch, batch[0]?.inSource.length ? 'copy' : 'source')) {
      const { suspect, source, inSource, inCopy } = reading;
      if (inCopy === inSource || inCopy === suspect.inSource.at(-1)?.split(' ')[0]) continue;
      suspect.inSource.push(`${inSource} ${source?.row.version ?? ''}`);
      suspect.inCopy.push(inCopy);
      const needed = source?.row.version !== undefined ? 2 : isBusy ? CHECKS_WHILE_BUSY : 3;
      const steady = steadyChecks(suspect);
      if (isBehind || steady >= needed || isCopyStuck(suspect)) settled.push(reading);
      else if (steady > 1 || suspect.inSource.length <= MAX_CHECKS) this.suspects.add(suspect);
      else hot.push(suspect);
    }
    const lookUp = (suspects: readonly Suspect[]): Promise<Reading[]> => this.lookUp(suspects, 'source');
    for (const reading of await watchHotRows(hot, lookUp, mismatchesIn, this.context)) {
      const { suspect } = reading;
      if (suspect.watches < MAX_WATCHES) this.suspects.add(suspect);
      else if (suspect.lastingMismatches?.length) settled.push(reading);
      else addDifference(this.tally, 'undecided', this.shownKey(suspect));
    }
    const blocked = new Set<LiveRow | undefined>();
    for (const copied of this.context.request.repair ? this.sources : []) {
      const rows = settled.flatMap(({ source }) => (source?.copied === copied ? [source.row] : []));
      for (const row of await blockedRows(copied, rows)) blocked.add(row);
    }
    for (const reading of settled) await this.count(reading, blocked.has(reading.source?.row));
  }

  /** Leaves out the rows that are another source's. */
  private async lookUp(batch: readonly Suspect[], first: 'source' | 'copy'): Promise<Reading[]> {
    const earlyCopies = first === 'copy' ? await this.findInCopy(batch) : null;
    const sourceRows = await this.findInSource(batch);
    const copyRows = earlyCopies ?? (await this.findInCopy(batch));
    const digest = new RowDigest(this.sources[0].pairs);
    return batch.flatMap((suspect) => {
      const [source, twin] = sourceRows.get(suspect.key) ?? [];
      if (twin)
        this.obstacle ??= `Several rows have the key ${this.shownKey(suspect)}, so a copy cannot have them all.`;
      if (!source && this.hasForeignRows) return [];
      const copies = copyRows.get(suspect.key) ?? [];
      const digests = copies.map((row) => digest.ofCopy(row));
      return { suspect, source, copies, inSource: String(source?.digest ?? ''), inCopy: digests.sort().join() };
    });
  }

  private async findInSource(batch: readonly Suspect[]): Promise<Map<string, SourceRow[]>> {
    const found = new Map<string, SourceRow[]>();
    const unreadable = new Set<RowKey | null>();
    for (const copied of this.sources) {
      const [pairs, digest] = [this.keyPairsOf(copied), new RowDigest(copied.pairs)];
      const keys = batch.flatMap(({ sourceKey }) => (sourceKey ? [sourceKey] : []));
      const seen = new Set<string>();
      for (const row of await this.context.source.find(copied.table, keys, (key) => unreadable.add(key))) {
        const key = groupOf(pairs.map((pair) => pair.ofSource(row)));
        const each = { copied, row, digest: digest.ofSource(row) };
        // Two spellings of a key that the source takes for one give its row twice.
        if (seen.has(`${each.digest} ${key}`)) continue;
        seen.add(`${each.digest} ${key}`);
        found.set(key, [...(found.get(key) ?? []), each]);
      }
    }
    for (const suspect of batch) {
      const [source] = found.get(suspect.key) ?? [];
      if (source) suspect.copyKey ??= whole(this.keyPairsOf(source.copied).map((pair) => pair.keyInCopy(source.row)));
      else if (unreadable.has(suspect.sourceKey)) suspect.sourceKey = null;
    }
    return found;
  }

  private async findInCopy(batch: readonly Suspect[]): Promise<Map<string, RowCells[]>> {
    const [first] = this.sources;
    const found = new Map<string, RowCells[]>();
    if (!first.copy.exists) return found;
    const keys = batch.flatMap(({ copyKey }) => (copyKey ? [copyKey] : []));
    const pairs = this.keyPairsOf(first);
    for (const row of await findReadable(keys, (some) => first.copy.find(copyColumnsOf(first), some))) {
      const key = groupOf(pairs.map((pair, cell) => pair.ofCopy(textAt(row, cell))));
      if (!found.get(key)?.push(row)) found.set(key, [row]);
    }
    return found;
  }

  private async count({ suspect, source, copies }: Reading, isBlocked: boolean): Promise<void> {
    const [copy, ...doubles] = copies;
    const kind: DifferenceKind = !source || doubles.length > 0 ? 'extra' : copy ? 'different' : 'missing';
    const pairs =
      source && copy && kind === 'different' ? differingColumns(source, copy).map(({ pair }) => pair) : undefined;
    addDifference(
      this.tally,
      kind,
      this.shownKey(suspect),
      pairs?.map((pair) => pair.source.name),
    );
    this.differences.add(suspect);
    if (source && kind !== 'extra' && this.diagnosed++ < DIAGNOSED_ROWS) await this.diagnose(source, pairs ?? []);
    if (doubles.length > 0)
      this.notes.add('The copy has several rows with one key. Only a person can tell which to delete.');
    else if (isBlocked) this.blocked++;
    else if (this.context.request.repair) this.planRepair(suspect, kind, source?.copied ?? this.sources[0]);
  }

  private planRepair(
    { sourceKey: key, bytes }: Suspect,
    kind: DifferenceKind,
    { table, action, takesDeletes }: CopiedTable,
  ): void {
    if (kind === 'extra') {
      // A key of a shared table could be any of its sources'.
      if (key && takesDeletes && this.sources.length === 1) this.repairs.addDeletion(table, key);
      else this.notes.add('No delete from the source can reach some of the extra rows. Delete them in the copy.');
    } else if (key && action !== (kind === 'missing' ? 'update' : 'insert')) {
      this.repairs.addRow(table, { key, bytes });
    } else {
      this.notes.add(`The sink only ${action}s, so sending the ${kind} rows again would not put them right.`);
    }
  }

  /** Sends the row the whole way, to see whether the connectors would get it wrong again. */
  private async diagnose({ copied, row }: SourceRow, pairs: readonly ColumnPair[]): Promise<void> {
    const { notes } = this;
    const culprits = new Map<string, string>();
    try {
      const placed = await this.context.path.place(row.record, (field, culprit) =>
        culprits.set(field, culprits.get(field) ?? culprit),
      );
      if (!placed) notes.add('A transform drops some of these rows.');
      else if (placed.table.name !== copied.copy.name)
        notes.add('A transform sends some of these rows to another table.');
      for (const { name, schema, value, column } of placed?.fields ?? []) {
        const pair = pairs.find(({ copy }) => copy?.name === column?.name);
        const written = column && value !== null ? column.encoder(schema)(value) : null;
        if (!pair?.copy || pair.wouldMatch(written, row)) continue;
        const culprit = culprits.get(pair.source.field) ?? culprits.get(name);
        if (culprit) notes.add(`${culprit} changes ${pair.source.name}, so sending it again cannot help.`);
        else if (pair.source.kind !== 'other')
          notes.add(`The connectors' settings change ${pair.source.name}, so sending it again cannot help.`);
      }
    } catch (error) {
      if (!(error instanceof DataError)) throw error;
      notes.add(`Some of these rows cannot be written as the copy now is: ${messageOf(error).replace(/\.$/, '')}.`);
    }
  }

  private shownKey({ key }: Suspect): string {
    const parts = partsOf(key);
    const members = this.keyPairsOf(this.sources[0]).map((pair, at) => {
      const text = pair.isByText ? (pair.keyInSource(parts[at] ?? null) ?? parts[at]) : parts[at];
      const isNumber = /^(integer|decimal)$/.test(pair.source.kind) && /^-?\d+(\.\d+)?$/.test(text ?? '');
      return `${JSON.stringify(pair.source.name)}:${isNumber ? text : JSON.stringify(text)}`;
    });
    return `{${members.join()}}`;
  }
}

/**
 * For how many of the last checks neither side has moved. A row with no version, such as one that is absent, could have
 * changed and changed back unseen, unless its topic got no record meanwhile.
 */
function steadyChecks({ inSource, inCopy }: Suspect): number {
  const lastMove = inSource.findLastIndex((state, at) => state !== inSource.at(-1) || inCopy[at] !== inCopy.at(-1));
  return inSource.length - 1 - lastMove;
}

/** Whether the source had a new value at each check, and the copy followed none. */
function isCopyStuck({ inSource, inCopy }: Suspect): boolean {
  const values = new Set(inSource.map((state) => state.split(' ')[0]));
  return values.size > MAX_CHECKS && values.size === inSource.length && !values.has('') && new Set(inCopy).size === 1;
}

function differingColumns({ copied, row }: SourceRow, copy: RowCells): { pair: ColumnPair; texts: RowKey }[] {
  let cell = 0;
  return copied.pairs
    .map((pair) => ({ pair, texts: [pair.ofSource(row), pair.copy && pair.ofCopy(textAt(copy, cell++))] }))
    .filter(({ texts }) => texts[0] !== texts[1]);
}

function mismatchesIn({ source, copies }: Reading): string[] {
  if (!source || copies.length !== 1) return [`${source ? 1 : 0} in the source and ${copies.length} in the copy`];
  return differingColumns(source, copies[0] as RowCells).map(({ pair, texts }) =>
    fingerprint([pair.source.name, ...texts]),
  );
}
