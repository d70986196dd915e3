import { isDeepStrictEqual } from 'node:util';
import { type ConnectError, type Logger, messageOf } from 'penstock/api';
import { jdbcError } from '../../common/error-codes.js';
import type { JdbcTableName } from '../../db/dialect.js';
import type { JdbcSinkOptions } from '../config/options.js';
import { NEW_TABLE, type StoredTable } from '../offsets/offsets-table.js';
import type { OffsetsSession } from '../offsets/partitions.js';
import type { TableState } from '../offsets/state.js';
import type { RowEvent } from '../records/events.js';
import { namesakeOf, sourceOf } from '../records/table-names.js';
import { CheckError, qualified, type SinkTable, withSql } from '../targets/target.js';
import type { Alteration } from './alterations.js';

/** A table as it was last read. Any change, in the catalog or in its state, gives a new object. */
export interface KnownTable extends StoredTable {
  /** Qualified and quoted. */
  readonly id: string;
  /** As the server stores it. */
  readonly name: JdbcTableName;
  /** Null if the table does not exist. */
  readonly description: SinkTable | null;
  readonly readAt: number;
  isCurrent: boolean;
}

/** What outlasts a task's sessions. */
export interface TaskMemory {
  /** The tables' states, where there is no offsets table to keep them in. */
  readonly tableStates: Map<string, StoredTable>;
  warnOnce(message: string): void;
}

/** Gives the next steps for a table as it then is, until there are none. */
type Plan = (description: SinkTable | null) => readonly Alteration[];

/** More stages than any record needs, in case a step does not have its effect. */
const MAX_STAGES = 100;

export const isShared = ({ sources }: TableState): boolean => sources.length > 1;

/** Whether the table is named after another topic or source table than this one. */
const belongsToAnother = ({ state }: KnownTable, namesake: string | null): boolean =>
  namesake !== null && state.namesake !== undefined && state.namesake !== namesake;

/** The destination's tables and their states. One task at a time changes a table, under a lock in the destination. */
export class Tables {
  private readonly known = new Map<string, KnownTable>();
  /** The tables that have been found to share no rows with another that is written to. */
  private readonly standAlone = new WeakSet<KnownTable>();

  constructor(
    private readonly session: OffsetsSession,
    private readonly options: JdbcSinkOptions,
    private readonly memory: TaskMemory,
    private readonly log: Logger,
  ) {}

  /** A collision with another topic counts only if it is still there when the table is read again. */
  async findFor(given: JdbcTableName, event: RowEvent): Promise<KnownTable> {
    let table = await this.find(given, event);
    if (belongsToAnother(table, namesakeOf(event, this.options))) {
      this.forget(table);
      table = await this.find(given, event);
    }
    const registered = await this.register(table, event, given);
    if (event.envelope !== null) await this.refuseOverlap(registered);
    return registered;
  }

  /** The table that a name leads to, unless one exists under its exact spelling. */
  usualIdOf(given: JdbcTableName): string {
    return this.idOf(this.storedName(given, this.options.keepsCase));
  }

  /** A partition with a topic of its own has been detached at the source, and its rows must leave the parent here too. */
  private async refuseOverlap(table: KnownTable): Promise<void> {
    const { store } = this.session;
    const overlapping = table.description?.overlapping ?? [];
    if (!store || overlapping.length === 0 || this.standAlone.has(table)) return;
    const written = await store.readTables(overlapping.map((other) => this.idOf(other)));
    const other = overlapping.find((each) => written.get(this.idOf(each))?.state.hasChangeEvents);
    if (!other) return void this.standAlone.add(table);
    this.forget(table);
    const id = this.idOf(other);
    const message = `${table.id} and ${id} get change events of their own, and one is a partition of the other. If ${id} no longer gets any, run ${store.forgetTableSql(id)}. Otherwise run:`;
    throw withSql(jdbcError.JDBC_TABLE_NOT_WRITABLE, message, other.detachSql);
  }

  /**
   * Where names are folded, a table keeps its capitals if it exists with them, or if the folded name is another
   * topic's. Changes nothing.
   */
  async find(given: JdbcTableName, event: RowEvent): Promise<KnownTable> {
    const [stored, exact] = [this.storedName(given, this.options.keepsCase), this.storedName(given, true)];
    if (isDeepStrictEqual(stored, exact)) return this.read(stored);
    // A person may have made or renamed it since it was found missing.
    const missing = this.known.get(this.idOf(exact));
    if (missing && !missing.description && !this.known.has(this.idOf(stored))) this.forget(missing);
    const [withCapitals, folded] = [await this.read(exact), await this.read(stored)];
    const isTaken = belongsToAnother(folded, namesakeOf(event, this.options));
    return withCapitals.description || isTaken ? withCapitals : folded;
  }

  private async read(name: JdbcTableName): Promise<KnownTable> {
    const { target, store } = this.session;
    const id = this.idOf(name);
    const cached = this.known.get(id);
    if (cached) return cached;
    if (id === store?.sql)
      throw jdbcError.JDBC_INVALID_TABLE_NAME(`The table ${id} holds the sink's offsets. Choose another.`);
    const readAt = performance.now();
    // A change stores the state last, so a state that is read afterwards is never older than the description.
    const description = await target.describe(name);
    const state = store ? await store.readTable(id) : (this.memory.tableStates.get(id) ?? NEW_TABLE);
    const table = { id, name, description, ...state, readAt, isCurrent: true };
    this.known.set(id, table);
    return table;
  }

  forget(table: KnownTable): void {
    table.isCurrent = false;
    if (this.known.get(table.id) === table) this.known.delete(table.id);
  }

  forgetUnless(id: string, state: TableState): void {
    const table = this.known.get(id);
    if (table && !isDeepStrictEqual(table.state, state)) this.forget(table);
  }

  /** Notes what writes to the table, and refuses a topic or a source table that has another's name by accident. */
  private async register(table: KnownTable, event: RowEvent, given: JdbcTableName): Promise<KnownTable> {
    const { state } = table;
    const namesake = namesakeOf(event, this.options);
    const spelling = this.storedName(given, true).name;
    if (namesake !== null && belongsToAnother(table, namesake)) throw this.collision(table, namesake, spelling);
    const source = sourceOf(event);
    const isNewSource = source !== null && !isShared(state) && !state.sources.includes(source);
    const next: TableState = {
      ...state,
      ...(namesake !== null && { namesake, spelling }),
      ...(isNewSource && { sources: [...state.sources, source] }),
      ...(event.envelope !== null && { hasChangeEvents: true }),
    };
    return this.change(table, () => [], next);
  }

  /** Alters the table as planned, and stores its state. Throws a stale `CheckError` if another task has come first. */
  async change(table: KnownTable, plan: Plan, state: TableState = table.state): Promise<KnownTable> {
    const first = plan(table.description);
    this.requireAllowed(first, table.description, []);
    if (first.length === 0 && isDeepStrictEqual(state, table.state)) return table;
    await this.exclusively(table, async () => {
      const done: string[] = [];
      for (let stage = 0; first.length > 0; stage++) {
        const description = await this.session.target.describe(table.name);
        const steps = plan(description);
        if (steps.length === 0) break;
        if (stage === MAX_STAGES) throw this.refusal(steps, done, '');
        this.requireAllowed(steps, description, done);
        for (const step of steps) await this.run(step, done);
      }
      for (const sql of done) this.log.info(`Ran ${sql}`);
      await this.save(table, state);
    });
    return this.read(table.name);
  }

  /** The table must be found again afterwards. */
  async exclusively(table: KnownTable, work: () => Promise<void>): Promise<void> {
    const { target, store } = this.session;
    this.forget(table);
    await target.exclusively(table.id, async () => {
      if (store && (await store.readTable(table.id)).revision !== table.revision) throw new CheckError('stale');
      await work();
    });
  }

  private async save({ id, revision }: KnownTable, state: TableState): Promise<void> {
    const { target, store } = this.session;
    const stored = { revision: revision + 1, state };
    if (store) await target.session.query(store.saveTable(id, stored).sql);
    else this.memory.tableStates.set(id, stored);
  }

  private requireAllowed(steps: readonly Alteration[], description: SinkTable | null, done: readonly string[]): void {
    const { creates, evolves, keys } = this.options;
    const forPeople = steps.filter(({ needsPerson, sql }) => needsPerson || sql === null);
    if (forPeople.length > 0) throw this.refusal(forPeople, done, '');
    if (steps.length === 0 || (description ? evolves : creates)) return;
    throw this.refusal(steps, done, ` With ${description ? keys.evolve : keys.create} the sink mends this itself.`);
  }

  private refusal(steps: readonly Alteration[], done: readonly string[], advice: string): ConnectError {
    const { problem, error, sql, fallback } = steps[0] as Alteration;
    if (sql === null) return fallback ? this.withoutRows(error, problem, done, fallback) : error(problem);
    return withSql(
      error,
      `${problem}${advice} To go on, run:`,
      this.script(done, ...steps.flatMap((step) => step.sql ?? [])),
    );
  }

  private withoutRows(error: Alteration['error'], problem: string, done: readonly string[], sql: string): ConnectError {
    const message = `${problem} The stored rows cannot follow. Run this, and have the source send the table again if it does not by itself:`;
    return withSql(error, message, this.script(done, sql));
  }

  /** Steps that are rolled back with the failure come first. */
  private script(done: readonly string[], ...steps: string[]): string {
    return [...(this.session.target.hasTransactionalDdl ? done : []), ...steps].join(';\n');
  }

  private async run({ sql, problem, fallback, warning }: Alteration, done: string[]): Promise<void> {
    const { target } = this.session;
    try {
      await target.session.query(sql as string);
    } catch (error) {
      const kind = target.failureKind(error);
      if (kind === null || kind === 'retriable' || kind === 'lock' || kind === 'timeout') throw error;
      const reason = this.options.hidesValues ? problem : `${problem} ${messageOf(error).replace(/\.?$/, '.')}`;
      const create = jdbcError.JDBC_TABLE_NOT_WRITABLE;
      if (kind !== 'denied' && fallback) throw this.withoutRows(create, reason, done, fallback);
      throw withSql(
        create,
        `Cannot ${sql?.startsWith('CREATE') ? 'create' : 'alter'} the table. ${reason} To go on, run:`,
        this.script(done, sql as string),
      );
    }
    done.push(sql as string);
    if (warning) this.memory.warnOnce(warning);
  }

  private collision({ id, name, state, description }: KnownTable, namesake: string, spelling: string): ConnectError {
    const { target, store } = this.session;
    const both = `Both ${state.namesake} and ${namesake} lead to the table ${id}.`;
    if (store && description && state.spelling && state.spelling !== spelling && state.spelling !== name.name) {
      const rename = `ALTER TABLE ${id} RENAME TO ${target.session.dialect.quote(state.spelling)}`;
      const sql = `${rename};\n${store.moveTableSql(id, this.idOf({ ...name, name: state.spelling }))}`;
      return withSql(jdbcError.JDBC_INVALID_TABLE_NAME, `${both} To give the first its capitals, run:`, sql);
    }
    const retired = store ? ` If ${state.namesake} is no longer read, run ${store.forgetTableSql(id)}.` : '';
    return jdbcError.JDBC_INVALID_TABLE_NAME(
      `${both} Tell them apart with ${this.options.keys.tableFormat} or RegexRouter, or give them one name with ` +
        `RegexRouter if they belong together.${retired}`,
    );
  }

  private idOf({ schema, name }: JdbcTableName): string {
    const { target } = this.session;
    const sql = qualified(target.session, { schema: schema || target.defaultSchema, name });
    return target.ignoresTableCase ? sql.toLowerCase() : sql;
  }

  private storedName({ schema, name }: JdbcTableName, keepsCase: boolean): JdbcTableName {
    const { target } = this.session;
    return { schema: target.storedName(schema, keepsCase), name: target.storedName(name, keepsCase) };
  }
}
