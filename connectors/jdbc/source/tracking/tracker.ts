import type { Logger, OffsetMap, Report } from 'penstock/api';
import type { PollingOptions } from '../config/options.js';
import type { SelectLayout } from '../scan/layout.js';
import type { JdbcRow } from '../scan/row.js';
import type { ReadSteps, TableScanner } from '../scan/scanner.js';
import type { PollingTableState } from './progress.js';

export interface TrackerInput<Saved> {
  readonly table: string;
  readonly options: PollingOptions;
  readonly layout: SelectLayout;
  readonly log: Logger;
  readonly state: PollingTableState;
  /** How many tables the task reads now. They share its time and memory. */
  readonly tableCount: () => number;
  readonly offset: OffsetMap | null;
  /** What `save` gave, unless the offset is from a JVM connector or was edited. */
  readonly saved: Saved | undefined;
}

/** Which rows belong to the first pass. Polls send all the others. */
export interface PassRules {
  readonly where: readonly string[];
  filterRows(rows: JdbcRow[]): JdbcRow[];
}

/**
 * What reconciliation does with a row: send it (`due`), leave it until its time (`early`), or only record it
 * (`beforeStart`).
 */
export type Eligibility = 'due' | 'early' | 'beforeStart';

/**
 * How one mode finds the rows that are not yet sent. At every yield, a tracker's state covers exactly the rows yielded
 * so far.
 */
export interface ChangeTracker {
  /** Whether the offset says where to go on. If not, `begin` must be called first. */
  readonly hasStarted: boolean;
  /** Whether the position no longer applies to this server, so that `begin` must be called again. */
  isLost?(scanner: TableScanner): Promise<boolean>;
  /** With `beforePass`, also moves past what a first pass of the whole table is about to send. */
  begin(scanner: TableScanner, beforePass: boolean): Promise<void>;
  /** A pass that is `shared` among tasks must leave this tracker as it is. */
  passRules(scanner: TableScanner, shared: boolean): Promise<PassRules>;
  poll(scanner: TableScanner): ReadSteps<JdbcRow[]>;
  eligibilityTest(scanner: TableScanner): Promise<(row: JdbcRow) => Eligibility>;
  /** Puts the tracker's changes into the table's state, and returns its part of the offset. */
  save(): { readonly members: OffsetMap; readonly saved: object };
  report(): Report;
}
