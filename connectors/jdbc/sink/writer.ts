import { randomUUID } from 'node:crypto';
import {
  type ConnectError,
  DataError,
  messageOf,
  type Problem,
  type SinkOffset,
  type SinkRecord,
  type SinkTaskContext,
} from 'penstock/api';
import { problemOf } from '#src/support/task-report.js';
import { jdbcError } from '../common/error-codes.js';
import { serverCode } from '../db/session.js';
import type { JdbcSinkOptions } from './config/options.js';
import { LetterReplayer } from './letter-replayer.js';
import { RecordMapper } from './mapper.js';
import { Advance, hasAllowedFor } from './offsets/advance.js';
import type { OffsetsSession, PartitionCursor, Partitions } from './offsets/partitions.js';
import { eventOf, isKeyless, type RowEvent } from './records/events.js';
import { sendOrderOf } from './records/source-order.js';
import { Refusals } from './refusals.js';
import type { SinkRowChange } from './row-mapping.js';
import { isShared, type KnownTable, Tables, type TaskMemory } from './tables/tables.js';
import { CheckError, type CheckFailure, type FailureKind, type Statement } from './targets/target.js';
import { Transactions } from './transactions.js';

export interface WriterMemory extends TaskMemory {
  /** The most records in a transaction, and how long the one that timed out took. */
  limit: { readonly records: number; readonly timedOutAfterMs: number };
  rowsRefused: number;
  rowsNotFound: number;
  /** The tables with no key that have lacked a row since their last truncate, by id. */
  readonly differingTables: Map<string, Problem>;
}

/** The records of one transaction. */
interface Run {
  readonly records: readonly SinkRecord[];
  readonly changes: readonly SinkRowChange[];
  readonly advances: readonly Advance[];
  /** Whether a change is one that the source has sent before. */
  readonly hasRepeat: boolean;
}

/**
 * Writes records over one session. Usually all those of a `put` are one transaction, sent with no wait before it, so
 * that the server works while the worker converts the next records. A record that needs DDL ends a transaction, and one
 * that fails is found by halving.
 */
export class RecordWriter {
  /** Set when a person is asked for a grant that only a new session would see. */
  wantsNewSession = false;
  readonly replayer: LetterReplayer;
  private readonly tables: Tables;
  private readonly transactions: Transactions;
  private readonly mapper: RecordMapper;
  private readonly refusals: Refusals;
  private preparing = new Map<SinkRecord, SinkRowChange>();
  private prepared = new Map<SinkRecord, SinkRowChange>();
  private present = { records: [] as readonly SinkRecord[], beganAt: 0 };
  private tablesVersion = '';

  constructor(
    private readonly session: OffsetsSession,
    private readonly partitions: Partitions,
    private readonly options: JdbcSinkOptions,
    private readonly context: SinkTaskContext,
    private readonly memory: WriterMemory,
  ) {
    this.tables = new Tables(session, options, memory, context.log);
    this.mapper = new RecordMapper(session.target, this.tables, options, memory.warnOnce);
    this.refusals = new Refusals(session.target, options);
    this.transactions = new Transactions(session, partitions, this.tables, options);
    const { mapper, refusals, transactions } = this;
    this.replayer = new LetterReplayer({
      target: session.target,
      partitions,
      mapper,
      refusals,
      transactions,
      options,
      context,
    });
  }

  /** Maps records ahead of their turn, up to the first that needs the database. */
  prepare(records: readonly SinkRecord[]): void {
    for (const record of records) {
      const change = this.mapper.knownChange(record);
      if (change === undefined) return;
      if (change) this.preparing.set(record, change);
    }
  }

  async put(records: readonly SinkRecord[], ends: readonly SinkOffset[]): Promise<void> {
    [this.prepared, this.preparing] = [this.preparing, new Map()];
    this.present = { records, beganAt: performance.now() };
    await this.write(records, ends);
    await this.storeEnds(ends);
  }

  /** Stores the offsets that no transaction of rows has, such as those after a record that was refused. */
  private async storeEnds(ends: readonly SinkOffset[]): Promise<void> {
    const overdue = new Map(this.partitions.overdue().map((cursor) => [cursor, new Advance(cursor)]));
    try {
      await this.transactions.commit([], this.advancesTo(ends, overdue));
    } catch (error) {
      if (!(error instanceof CheckError)) throw error;
      await this.transactions.refresh([]);
      await this.storeEnds(ends);
    }
  }

  /** Allows for the truncates that other tasks have applied, also in partitions that have no records coming. */
  async lookForTruncates(): Promise<void> {
    const { store } = this.session;
    const version = await store?.tablesVersion();
    if (!store || version === this.tablesVersion) return;
    for (const [id, { state }] of await store.readTables()) {
      this.tables.forgetUnless(id, state);
      await this.partitions.allowFor(this.session, id, state.truncate);
    }
    this.tablesVersion = version as string;
  }

  private async write(records: readonly SinkRecord[], ends: readonly SinkOffset[] = []): Promise<void> {
    for (let start = 0; start < records.length; ) {
      const run = this.mapRun(records, start, ends);
      if (run.records.length > 0) await this.commitRun(run);
      else if (await this.writeAlone(records[start] as SinkRecord)) start++;
      start += run.records.length;
    }
  }

  /** Takes records up to the first that needs the database before it can be mapped. */
  private mapRun(records: readonly SinkRecord[], start: number, ends: readonly SinkOffset[]): Run {
    const changes: SinkRowChange[] = [];
    const advances = new Map<PartitionCursor, Advance>();
    let [cursor, advance]: [PartitionCursor?, Advance?] = [];
    let hasRepeat = false;
    let end = start;
    for (; end < records.length && changes.length < this.memory.limit.records; end++) {
      const record = records[end] as SinkRecord;
      const { origin } = record;
      if (origin.partition !== cursor?.partition || origin.topic !== cursor.topic) {
        cursor = this.partitions.cursorOf(origin);
        advance = advances.get(cursor);
      }
      if (cursor.isSought) continue;
      const ready = this.prepared.get(record);
      const change = ready?.table.isCurrent ? ready : this.mapper.knownChange(record);
      if (change === undefined || (change && !hasAllowedFor(cursor, change.table.id, change.table.state.truncate)))
        break;
      if (!advance) {
        advance = new Advance(cursor);
        advances.set(cursor, advance);
      }
      advance.next = origin.offset + 1n;
      if (!change) continue;
      const { event, table, shape, cells } = change;
      if (shape.isChangeEvent && !advance.admits(event, table.id, table.state.truncate)) continue;
      if (shape.action === 'insert') advance.noteInsert();
      // An upsert can be repeated, unless the old values it brings back meet a newer row's in another unique index.
      const mayHarm = event.envelope !== null && (isKeyless(event) || (shape.table.uniqueKeys?.length ?? 0) > 1);
      const isRepeat = mayHarm && advance.isRepeat(event, table.id, cells);
      hasRepeat ||= isRepeat;
      if (!(isRepeat && isKeyless(event))) changes.push(change);
    }
    const all = this.advancesTo(end === records.length ? ends : [], advances);
    return { records: records.slice(start, end), changes, advances: all, hasRepeat };
  }

  private advancesTo(ends: readonly SinkOffset[], advances: Map<PartitionCursor, Advance>): Advance[] {
    for (const end of ends) {
      const cursor = this.partitions.cursorOf(end);
      if (cursor.isSought || (!advances.has(cursor) && cursor.next === end.offset)) continue;
      const advance = advances.get(cursor) ?? new Advance(cursor);
      advance.next = end.offset;
      advances.set(cursor, advance);
    }
    return [...advances.values()];
  }

  private async commitRun(run: Run): Promise<void> {
    const { memory } = this;
    const began = performance.now();
    try {
      await this.transactions.commit(run.changes, run.advances);
    } catch (error) {
      const kind = this.transactions.failureKind(error);
      if (kind === 'stale') {
        await this.transactions.refresh(run.changes.map(({ table }) => table));
        return this.write(run.records);
      }
      if (kind === 'timeout' && run.changes.length > 1) {
        memory.limit = { records: run.changes.length >> 1, timedOutAfterMs: performance.now() - began };
        this.context.log.info(`A batch timed out, so a transaction now has at most ${memory.limit.records} records.`);
      }
      if (kind === 'retriable' || run.changes.length === 0 || !this.session.target.session.isReady) throw error;
      return this.recover(run, kind, error);
    }
    const { records, timedOutAfterMs } = memory.limit;
    const isQuick = run.changes.length === records && performance.now() - began < timedOutAfterMs / 4;
    if (isQuick) memory.limit = { records: 2 * records, timedOutAfterMs };
  }

  /** A row is refused only if it fails alone, after all earlier rows are written, and in the table as it now is. */
  private async recover(run: Run, kind: FailureKind | CheckFailure, error: unknown): Promise<void> {
    const { records, changes } = run;
    const topics = new Set(records.map(({ origin }) => origin.topic));
    if (kind === 'lock' && topics.size > 1) {
      for (const topic of topics) await this.write(records.filter(({ origin }) => origin.topic === topic));
    } else if (kind === 'lock' || (kind === 'timeout' && changes.length === 1)) {
      const busy = await this.refusals.busy([...new Set(changes.map(({ shape }) => shape.table.sql))], error);
      for (const record of records) this.wait(record, busy);
    } else if (records.length > 1) {
      const half = records.length >> 1;
      await this.write(records.slice(0, half));
      await this.write(records.slice(half));
    } else if (this.isOld(changes[0]?.table)) {
      await this.write(records);
    } else {
      await this.recoverAlone(run, kind, error);
    }
  }

  /** Forgets a table that was read before the present `put`, since a person may have altered it. */
  private isOld(table: KnownTable | null | undefined): boolean {
    if (!table || table.readAt >= this.present.beganAt) return false;
    this.tables.forget(table);
    return true;
  }

  private async recoverAlone(run: Run, kind: FailureKind | CheckFailure, error: unknown): Promise<void> {
    const change = run.changes[0] as SinkRowChange;
    const { event, shape } = change;
    if (kind === 'missing') return this.withoutOldRow(change);
    if (kind === 'unique' && shape.isChangeEvent && shape.action !== 'insert') {
      // The source sends the row's later changes again too.
      if (run.hasRepeat) return this.transactions.commit([], run.advances);
      if (((await this.context.partitionCount?.(event.record.origin.topic)) ?? 1) > 1) {
        if (this.isSuperseded(change)) return this.transactions.commit([], run.advances);
        return this.wait(event.record, this.refusals.conflict(shape, error));
      }
    }
    const isBadValue = kind === 'row' && shape.isChangeEvent && serverCode(error)?.sqlState.startsWith('22');
    const column = isBadValue ? await this.session.target.unreadableColumn?.(shape, change.cells) : null;
    const refusal = column ? this.refusals.unreadable(shape, column, error) : this.refusals.of(shape, kind, error);
    return refusal.policy === 'retry' ? this.wait(event.record, refusal) : this.refuse(event.record, refusal);
  }

  /** The row may be in a partition that is behind. If it is not, the copy never had it. */
  private async withoutOldRow(change: SinkRowChange): Promise<void> {
    const { event, table, shape } = change;
    const { record } = event;
    if (await this.partitions.mayBeOvertaking(this.session, event, table.id)) {
      return this.wait(
        record,
        jdbcError.JDBC_ROW_WAITING(`${shape.table.sql} does not yet have the row that the record changes.`),
      );
    }
    if (change.removed) {
      this.prepared.set(record, { ...change, removed: null });
      await this.write([record]);
    } else {
      await this.transactions.commit([], this.mapRun([record], 0, []).advances);
    }
    this.memory.rowsNotFound++;
    const message = `${shape.table.sql} has no key, and lacked a row that its source updated or deleted.`;
    const { differingTables } = this.memory;
    this.memory.warnOnce(message);
    if (!differingTables.has(table.id)) {
      differingTables.set(table.id, problemOf(jdbcError.codes.JDBC_ROW_NOT_FOUND, message, Date.now()));
    }
  }

  /** Whether a later record of the present `put` replaces or deletes the change's row. */
  private isSuperseded({ event, table, shape, cells }: SinkRowChange): boolean {
    const { records } = this.present;
    return records.slice(records.indexOf(event.record) + 1).some((record) => {
      const later = this.mapper.knownChange(record);
      return (
        later?.table === table &&
        !later.shape.isPartial &&
        shape.keys.every((_, index) => later.cells[index] === cells[index])
      );
    });
  }

  /** Does what a record needs of the database. Resolves to true if the record is done with, and false to map it again. */
  private async writeAlone(record: SinkRecord): Promise<boolean> {
    let table: KnownTable | null = null;
    try {
      const event = eventOf(record, this.options);
      table = event && (await this.mapper.tableOf(event));
      if (!event || !table) return true;
      const { id, state } = table;
      await this.partitions.allowFor(this.session, id, state.truncate);
      const cursor = this.partitions.cursorOf(record.origin);
      if (cursor.isSought) return true;
      if (event.action === 'truncate') {
        await this.truncate(event, table);
        return true;
      }
      // A record from before a truncate must not alter the table.
      if (state.hasChangeEvents && !new Advance(cursor).admits(event, id, state.truncate)) return true;
      const change = await this.mapper.resolve(event, table);
      if (change) this.prepared.set(record, change);
      return change === null;
    } catch (error) {
      const kind = this.transactions.failureKind(error);
      if (kind === 'retriable' || !this.session.target.session.isReady) throw error;
      if (kind === 'stale') await this.transactions.refresh(table ? [table] : []);
      else if (kind === 'lock' || kind === 'timeout')
        this.wait(record, await this.refusals.busy([table?.id ?? this.mapper.tableIdOf(record)], error));
      else if (!this.isOld(table)) await this.refuse(record, error as ConnectError);
      else return false;
      return kind !== 'stale';
    }
  }

  private async truncate(event: RowEvent, table: KnownTable): Promise<void> {
    const { target, store } = this.session;
    const { id, state, description, revision } = table;
    const { topic } = event.record.origin;
    this.memory.differingTables.delete(id);
    this.refusals.checkTruncate(
      table.id,
      isShared(state),
      store ? 1 : ((await this.context.partitionCount?.(topic)) ?? 1),
    );
    const truncate = { id: randomUUID(), topic, order: sendOrderOf(event) };
    const advance = new Advance(this.partitions.cursorOf(event.record.origin));
    if (!advance.passTruncate(event, id, state.truncate, truncate)) return this.transactions.commit([], [advance]);
    const statements: Statement[] = store
      ? [store.saveTable(id, { revision: revision + 1, state: { ...state, truncate } })]
      : [];
    if (description) {
      const { firesTriggers } = event.rules;
      const shape = {
        table: description,
        columns: [],
        keys: [],
        updated: [],
        isPartial: false,
        isChangeEvent: true,
        firesTriggers,
      };
      statements.push(...target.statements({ ...shape, action: 'truncate' }, []));
    }
    await this.tables.exclusively(table, () => this.partitions.commit(this.session, [advance], statements));
    this.partitions.settle([advance]);
    if (store) await this.partitions.allowFor(this.session, id, truncate);
  }

  /** Leaves the record's partition until later. With no assignment to do so, the whole `put` is tried again. */
  private wait(record: SinkRecord, error: ConnectError): void {
    if (!this.hold(record, error)) throw error;
  }

  /** Unless `errors.tolerance` skips the record, it holds up its own partition, or fails a task that has no other topic. */
  private async refuse(record: SinkRecord, error: ConnectError): Promise<void> {
    const isBadRecord = error instanceof DataError;
    if (!(isBadRecord && this.partitions.assignment?.toleratesErrors) && this.hold(record, error)) return;
    if (!isBadRecord) throw error;
    this.memory.rowsRefused++;
    await this.context.reject(record, error);
  }

  private hold(record: SinkRecord, error: ConnectError): boolean {
    const grant = this.session.target.grantToSkipTriggers;
    this.wantsNewSession ||= grant !== null && messageOf(error).includes(grant);
    return this.partitions.hold(record, error);
  }
}
