import type { Report, StateEntry } from 'penstock/api';
import { isInteger } from '../../db/dialect.js';
import type { SelectLayout } from '../scan/layout.js';
import type { JdbcRow } from '../scan/row.js';
import { formOf, type ReadSteps, SESSION_IDLE, type TableScanner } from '../scan/scanner.js';
import type { PollingTableState } from '../tracking/progress.js';
import type { Eligibility } from '../tracking/tracker.js';
import { type ComparisonStep, type KeyCells, type KeyComparison, keyText } from './comparison.js';
import { IntegerComparison } from './integer-comparison.js';
import { ListingComparison } from './listing-comparison.js';

/** How long reconciliation may keep the table's polls waiting. */
const TURN_MS = 500;
const INT64_KEY = 'int64';
/** Keeps an entry of the stored state under half a megabyte. */
const MAX_INTENT_CHARS = 100_000;

/** Rows and tombstones to send. */
export type Repair = Exclude<ComparisonStep, 'finished'>;

/** What the stored keys look like. Keys of another form cannot be compared with them. */
function keyFormOf({ key, recordKey }: SelectLayout): string {
  const [{ column } = { column: null }, ...others] = key;
  const isWide =
    column?.kind === 'decimal'
      ? column.precision === 0 || column.precision > 18
      : recordKey?.codecs[0]?.schema.type === 'bytes';
  if (column && others.length === 0 && isInteger(column) && !column.nullable && !isWide) return INT64_KEY;
  return key.map((term) => formOf(term.column)).join();
}

/** Compares a table with digests of what was sent, and finds the rows and tombstones that make the two equal. */
export class Reconciler {
  private keyForm: string;
  private comparison: KeyComparison;
  /** The stored intents that the next `save` makes needless. */
  private intents: string[] = [];
  private nextIntent = 0;
  private repairedRows = 0;
  private deletedRows = 0;
  private roundsBegun = 0;
  private roundsEnded = 0;

  constructor(
    private readonly state: PollingTableState,
    layout: SelectLayout,
    private readonly intervalMs: number,
    /** When the last comparison of the whole table ended. */
    public finishedAt: number,
  ) {
    this.keyForm = keyFormOf(layout);
    this.comparison = this.newComparison();
    for (const [name, bytes] of state.take('intent')) {
      const { form, keys } = JSON.parse(bytes.toString()) as { form: string; keys: string[] };
      if (form === this.keyForm) for (const key of keys) this.comparison.doubt(key);
      this.intents.push(name);
      this.nextIntent = Math.max(this.nextIntent, Number(name) + 1);
    }
  }

  get dueAt(): number {
    return this.finishedAt + this.intervalMs;
  }

  /** Starts afresh if the table's key has changed its form. */
  follow(layout: SelectLayout): void {
    if (keyFormOf(layout) === this.keyForm) return;
    this.comparison.discard();
    this.keyForm = keyFormOf(layout);
    this.comparison = this.newComparison();
  }

  /** Records the rows that are about to be sent, and drops those whose version was already sent. */
  filterRows(layout: SelectLayout, rows: JdbcRow[]): JdbcRow[] {
    return rows.filter((row) => this.comparison.record(layout, row));
  }

  /** Records that tombstones are about to be sent for these keys, so that a row which comes back is sent again. */
  doubt(keys: readonly KeyCells[]): void {
    for (const key of keys) this.comparison.doubt(keyText(key));
  }

  /** Gives a test of whether a round that begins after this call has ended. */
  nextWholeRound(): () => boolean {
    const wanted = this.roundsBegun + 1;
    return () => this.roundsEnded >= wanted;
  }

  /** Continues the comparison for up to `TURN_MS`. */
  async *turn(scanner: TableScanner, eligibilityTest: (row: JdbcRow) => Eligibility): ReadSteps<Repair> {
    const { layout } = scanner;
    const isDue = (row: JdbcRow): boolean => {
      const eligibility = eligibilityTest(row);
      if (eligibility === 'beforeStart' && !this.comparison.has(layout, row)) this.comparison.record(layout, row);
      return eligibility !== 'early';
    };
    this.roundsBegun = this.roundsEnded + 1;
    for (const until = performance.now() + TURN_MS; performance.now() < until; yield SESSION_IDLE) {
      for await (const step of this.comparison.step(scanner)) {
        if (step === 'finished') {
          this.finishedAt = Date.now();
          this.roundsEnded++;
          return;
        }
        if (step === SESSION_IDLE) yield step;
        else if ('deleted' in step) {
          this.deletedRows += step.deleted.length;
          yield step;
        } else {
          const rows = this.filterRows(layout, step.rows.filter(isDue));
          this.repairedRows += rows.length;
          yield { rows };
        }
      }
    }
  }

  /**
   * Entries that name the keys which are about to be sent, to be stored before them. Without a transaction, a crash can
   * lose the digests of records that were sent, and a row that is then deleted would never get its tombstone.
   */
  intentsFor(layout: SelectLayout, repair: Repair): StateEntry[] {
    const all =
      'rows' in repair ? repair.rows.map((row) => this.comparison.keyOf(layout, row)) : repair.deleted.map(keyText);
    const groups: string[][] = [];
    let room = 0;
    for (const key of all) {
      if (room <= 0) {
        groups.push([]);
        room = MAX_INTENT_CHARS;
      }
      groups.at(-1)?.push(key);
      room -= key.length;
    }
    return groups.map((keys) => {
      const [name, text] = [String(this.nextIntent++), JSON.stringify({ form: this.keyForm, keys })];
      this.intents.push(name);
      return this.state.entry('intent', name, () => Buffer.from(text));
    });
  }

  save(): void {
    this.comparison.save();
    for (const name of this.intents) this.state.set('intent', name, null);
    this.intents = [];
  }

  report(): Report {
    return {
      proven: 'Each round also sends deletes, and updates that left the tracked columns alone.',
      knownRows: this.comparison.size,
      repairedRows: this.repairedRows,
      deletedRows: this.deletedRows,
      nextRoundAt: new Date(Math.min(this.dueAt, 8.64e15)).toISOString(),
    };
  }

  private newComparison(): KeyComparison {
    const { state, keyForm } = this;
    return keyForm === INT64_KEY ? new IntegerComparison(state) : new ListingComparison(state, keyForm);
  }
}
