import { Random } from '../../faults/random.js';
import type { Engine } from '../copy/destination.js';
import type { Config } from '../lists.js';
import type { Interruption } from '../scenario.js';
import { type Column, type KeyKind, type StampKind, Table } from './table.js';

export interface ComparedTable {
  readonly name: string;
  readonly columns: readonly Column[];
  /** The uids of inserts that are still open, or were rolled back. */
  readonly uncommitted: readonly number[];
}

export type PollingStep =
  /** Session 0 commits each statement. The others hold transactions open. */
  | { readonly kind: 'sql'; readonly session: number; readonly sql: string }
  | { readonly kind: 'start' | 'thaw' }
  | { readonly kind: 'interrupt'; readonly how: Interruption }
  | { readonly kind: 'wait'; readonly ms: number }
  | { readonly kind: 'compare'; readonly tables: readonly ComparedTable[] };

/** All that a seed does, which depends on nothing but the seed and the engine. */
export interface PollingScenario {
  readonly seed: number;
  readonly engine: Engine;
  readonly onReplica: boolean;
  readonly isDistributed: boolean;
  readonly isExactlyOnce: boolean;
  /** Whether the seed does something after which the manual allows a record to be repeated. */
  readonly mayRepeat: boolean;
  readonly config: Readonly<Config>;
  readonly steps: readonly PollingStep[];
  readonly lateCommits: number;
}

interface OpenTransaction {
  readonly session: number;
  readonly table: Table;
  readonly inserted: readonly number[];
  readonly updated: readonly number[];
}

export const SESSIONS = 4;

class Workload {
  readonly steps: PollingStep[] = [];
  hasAltered = false;
  lateCommits = 0;
  private open: OpenTransaction[] = [];
  private readonly rolledBack: OpenTransaction[] = [];

  constructor(
    private readonly tables: readonly Table[],
    private readonly config: Config,
    private readonly random: Random,
  ) {}

  run(sql: string, session = 0): void {
    this.steps.push({ kind: 'sql', session, sql });
  }

  insert(table: Table, count: number, isBackdated: boolean): void {
    const [sql, uids] = table.insert(count, isBackdated);
    this.run(sql);
    table.uids.push(...uids);
  }

  write(count: number, ddlPercent: number): void {
    const { random } = this;
    for (let done = 0; done < count; done++) {
      const table = random.pick(this.tables);
      if (random.percent(ddlPercent)) this.redefine(table);
      else if (random.percent(25)) this.beginOrEnd(table);
      else if (random.percent(50)) this.insert(table, 1 + random.below(4), random.percent(20));
      else this.change(table);
      if (random.percent(15)) this.steps.push({ kind: 'wait', ms: random.pick([20, 60, 150]) });
    }
  }

  /** Polls are sure to pass the rows of the transactions that stay open during this. */
  compare(): void {
    const tables = this.tables.map((table) => {
      const transactions = [...this.open, ...this.rolledBack].filter((each) => each.table === table);
      return {
        name: table.name,
        columns: table.columns,
        uncommitted: transactions.flatMap(({ inserted }) => inserted),
      };
    });
    this.steps.push({ kind: 'compare', tables });
  }

  begin(table: Table): void {
    const sessions = Array.from({ length: SESSIONS - 1 }, (_, index) => index + 1);
    const session = sessions.find((each) => !this.open.some((open) => open.session === each));
    if (session === undefined) return;
    const [insert, inserted] = table.insert(1 + this.random.below(3), this.random.percent(25));
    const updated = this.seesUpdates ? [table.take() ?? []].flat() : [];
    this.run(['BEGIN', insert, ...updated.map((uid) => table.update(uid, 'now'))].join('; '), session);
    this.open.push({ session, table, inserted, updated });
  }

  endAll(table?: Table): void {
    for (const transaction of this.open) if (!table || transaction.table === table) this.end(transaction);
  }

  private get reconciles(): boolean {
    return 'reconcile.interval.ms' in this.config;
  }

  private get seesUpdates(): boolean {
    return this.config.mode !== 'incrementing' || this.reconciles;
  }

  private beginOrEnd(table: Table): void {
    if (this.open.length > 0 && this.random.percent(45)) this.end(this.random.pick(this.open));
    else this.begin(table);
  }

  private end(transaction: OpenTransaction): void {
    const { session, table, inserted, updated } = transaction;
    const commits = this.random.percent(80);
    this.run(commits ? 'COMMIT' : 'ROLLBACK', session);
    if (commits) this.lateCommits++;
    else this.rolledBack.push(transaction);
    table.uids.push(...updated, ...(commits ? inserted : []));
    this.open = this.open.filter((other) => other !== transaction);
  }

  private change(table: Table): void {
    const { random } = this;
    const uid = table.take();
    if (uid === undefined) return;
    if (!this.seesUpdates || random.percent(30)) {
      this.run(`DELETE FROM ${table.name} WHERE uid = ${uid}`);
      return;
    }
    const seesAll = this.reconciles || this.config.mode === 'xmin';
    this.run(table.update(uid, random.pick(['now', 'now', 'backdated', seesAll ? 'kept' : 'now'])));
    table.uids.push(uid);
  }

  /** DDL would wait for the open transactions. */
  private redefine(table: Table): void {
    this.endAll(table);
    this.hasAltered = true;
    if (this.random.percent(70)) this.run(table.alter());
    else {
      this.run(table.truncate());
      this.insert(table, this.random.pick([1, 5, 60]), this.random.percent(30));
    }
  }
}

function randomConfig(engine: Engine, key: KeyKind, isLarge: boolean, random: Random): Config {
  const modes = ['incrementing', 'timestamp', 'timestamp+incrementing'];
  const mode = random.pick([...modes, ...modes, ...(engine === 'postgres' ? ['xmin'] : [])]);
  const sometimes = (percent: number, settings: Config): Config => (random.percent(percent) ? settings : {});
  const reconciles = key !== 'none' && random.percent(35);
  const passes: Config[] = [
    { 'snapshot.scan.order.columns': 'part' },
    { 'page.range.column': 'part' },
    reconciles ? {} : { 'snapshot.split.enabled': 'true', 'tasks.max': '2' },
  ];
  return {
    mode,
    ...(mode.endsWith('incrementing') && { 'incrementing.column.name': random.percent(25) ? 'code' : 'id' }),
    ...(mode.startsWith('timestamp') && { 'timestamp.column.name': 'changed' }),
    'poll.interval.ms': '100',
    'connection.backoff.ms': '200',
    ...(reconciles && { 'key.enabled': 'true', 'reconcile.interval.ms': isLarge ? '1000' : '200' }),
    // A commit a moment late is then as late as one an hour late is at the defaults.
    ...sometimes(75, { 'overlap.window.ms': '0', 'gap.max.age.ms': '0' }),
    // In xmin mode, rows beyond this would wait for the transactions that stay open during a comparison.
    ...sometimes(mode === 'xmin' ? 0 : 20, { 'overlap.max.rows': '8' }),
    ...sometimes(50, { 'page.size': isLarge ? '700' : random.pick(['2', '7']) }),
    ...sometimes(40, { 'batch.max.rows': isLarge ? '150' : '3' }),
    ...sometimes(25, random.pick(passes)),
  };
}

export function pollingScenarioOf(seed: number, engine: Engine): PollingScenario {
  const random = new Random(`polling ${seed}`);
  const key = random.pick<KeyKind>(['id', 'id', 'code', 'pair', 'none']);
  const isLarge = random.percent(15);
  const config = randomConfig(engine, key, isLarge, random);
  const tables = ['first', ...(random.percent(30) ? ['second'] : [])].map(
    (name) => new Table(`${name}_rows`, engine, key, random.pick<StampKind>([0, 0, 3, 6, 6, 'date', 'text']), random),
  );
  const isDistributed = random.percent(45);
  const workload = new Workload(tables, config, random);
  const { steps } = workload;
  const ddlPercent = random.pick([0, 0, 8, 15]);
  const interrupt = (): void => {
    const how = random.pick<Interruption>([
      'stop',
      'SIGTERM',
      'SIGKILL',
      'SIGKILL',
      ...(isDistributed ? (['SIGSTOP', 'SIGSTOP'] as const) : []),
    ]);
    steps.push({ kind: 'interrupt', how });
    workload.write(6, ddlPercent);
    steps.push({ kind: 'start' });
    if (how !== 'SIGSTOP') return;
    workload.write(6, ddlPercent);
    workload.compare();
    steps.push({ kind: 'thaw' });
  };

  for (const table of tables) {
    for (const sql of table.create()) workload.run(sql);
    if (random.percent(85)) workload.insert(table, 1 + random.below(25), random.percent(50));
    workload.begin(table);
  }
  if (isLarge) workload.run((tables[0] as Table).fill(5, random.percent(50)));
  steps.push({ kind: 'start' });
  workload.write(8, ddlPercent);
  if (random.percent(25)) {
    steps.push({ kind: 'wait', ms: random.below(600) });
    interrupt();
  }
  workload.compare();
  workload.write(15, ddlPercent);
  interrupt();
  workload.write(8, ddlPercent);
  workload.compare();
  workload.write(10, ddlPercent);
  workload.endAll();
  workload.compare();
  const hasOwnPass = Object.keys(config).some((name) => /^(snapshot\.|page\.range)/.test(name));
  return {
    seed,
    engine,
    onReplica: random.percent(50),
    isDistributed,
    isExactlyOnce: isDistributed && random.percent(65),
    mayRepeat: workload.hasAltered || hasOwnPass || key === 'none',
    config,
    steps,
    lateCommits: workload.lateCommits,
  };
}
