import type { Logger, OffsetMap, Report } from 'penstock/api';
import type { Layout } from '../layout.js';
import type { Options } from '../options.js';
import type { TableState } from '../progress.js';
import type { Row } from '../row.js';
import type { Scanner, Turns } from '../scanner.js';

export interface TrackerInput<Saved> {
  readonly table: string;
  readonly options: Options;
  readonly layout: Layout;
  readonly log: Logger;
  readonly state: TableState;
  readonly offset: OffsetMap | null;
  /** What `save` gave, unless the offset is from a JVM connector or was edited. */
  readonly saved: Saved | undefined;
}

/** Which rows belong to the first pass. Polls send all the others. */
export interface PassRules {
  readonly where: readonly string[];
  sift(rows: Row[]): Row[];
}

/** For a row that reconciliation finds: send it, leave it until its time, or know it as older than the start. */
export type Verdict = 'due' | 'early' | 'beforeStart';

/** How one mode finds the rows not yet sent. Whenever it yields, its state accounts for exactly the rows so far. */
export interface Tracker {
  /** Whether the offset tells it where to go on. Otherwise `begin` comes first. */
  readonly hasStarted: boolean;
  /** Whether its position no longer applies to this server, so that `begin` must come again. */
  isLost?(scanner: Scanner): Promise<boolean>;
  /** With `beforePass`, also moves past what a first pass of the whole table is about to send. */
  begin(scanner: Scanner, beforePass: boolean): Promise<void>;
  /** A pass that is `shared` among tasks must leave this tracker as it is. */
  passRules(scanner: Scanner, shared: boolean): Promise<PassRules>;
  poll(scanner: Scanner): Turns<Row[]>;
  judge(scanner: Scanner): Promise<(row: Row) => Verdict>;
  /** Puts its changes into the table's state, and gives its part of the offset. */
  save(): { readonly members: OffsetMap; readonly saved: object };
  report(): Report;
}
