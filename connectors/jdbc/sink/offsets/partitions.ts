import { randomUUID } from 'node:crypto';
import type { ConnectError, SinkAssignment, SinkOffset, SinkRecord } from 'penstock/api';
import { jdbcError } from '../../common/error-codes.js';
import type { RowEvent } from '../records/events.js';
import { compareOrders, sendOrderOf, UNKNOWN_ORDER } from '../records/source-order.js';
import type { SinkTable, Statement, TargetDatabase } from '../targets/target.js';
import { Advance, hasAllowedFor, takenOverState } from './advance.js';
import type { OffsetsTable, StoredPartition } from './offsets-table.js';
import type { PartitionState, Truncate } from './state.js';

/** How long after a record another partition may still get one that was sent before it. */
const PRODUCER_DELAY_MS = 10_000;

/** Kafka's default `offsets.retention.minutes`. A group with no member for that long loses its offsets. */
const OFFSETS_RETENTION_MS = 7 * 24 * 3_600_000;
const OWNED_AT_INTERVAL_MS = 3_600_000;

type TopicPartition = Pick<SinkOffset, 'topic' | 'partition'>;

/** A partition as the last committed transaction left it. */
export interface PartitionCursor extends StoredPartition {
  next: bigint;
  state: PartitionState;
  /** Of the latest record that was read. */
  leaderEpoch?: number | undefined;
  /** Whether Kafka had no offset for it. */
  isReset?: boolean | undefined;
  /** Whether it is to be read from another offset, so that its records in the present `put` are left alone. */
  isSought: boolean;
}

const nameOf = ({ topic, partition }: TopicPartition): string => `${partition} ${topic}`;

/** A task's partitions. They outlast a session, since Kafka's assignment does. */
export class Partitions {
  private readonly cursors = new Map<string, PartitionCursor>();
  private owner = '';

  /** Null for a caller that gives no assignment. Nothing is then stored, sought or held. */
  constructor(readonly assignment: SinkAssignment | null) {
    for (const start of assignment?.offsets ?? []) {
      const { offset, tag, leaderEpoch, isReset } = start;
      Object.assign(this.cursorOf(start), { next: offset, leaderEpoch, isReset, state: { tag, tables: {} } });
    }
  }

  cursorOf({ topic, partition }: TopicPartition): PartitionCursor {
    const name = nameOf({ topic, partition });
    const cursor = this.cursors.get(name) ?? { topic, partition, next: 0n, state: { tables: {} }, isSought: false };
    this.cursors.set(name, cursor);
    return cursor;
  }

  beginPut(ends: readonly SinkOffset[]): void {
    for (const cursor of this.cursors.values()) cursor.isSought = false;
    for (const end of ends) this.cursorOf(end).leaderEpoch = end.leaderEpoch;
  }

  /** The idle partitions whose rows should say again that a task has them. */
  overdue(): PartitionCursor[] {
    const longAgo = Date.now() - OWNED_AT_INTERVAL_MS;
    return [...this.cursors.values()].filter(({ state }) => state.hasInserts && (state.ownedAt ?? 0) < longAgo);
  }

  /** Reads the partition again from the last committed transaction. */
  seek(cursor: PartitionCursor): void {
    this.assignment?.seek({ ...cursor, offset: cursor.next });
    cursor.isSought = true;
  }

  /** False if the task must fail instead. */
  hold({ origin }: SinkRecord, error: ConnectError): boolean {
    const cursor = this.cursorOf(origin);
    cursor.isSought ||= this.assignment?.hold(origin, error) ?? false;
    return cursor.isSought;
  }

  /** Runs the statements and stores the partitions' new offsets, in one transaction. */
  async commit(
    { target, store }: OffsetsSession,
    advances: readonly Advance[],
    statements: readonly Statement[] = [],
    tables: readonly SinkTable[] = [],
  ): Promise<void> {
    const moves = advances.map((advance) => [advance.from, advance] as const);
    const all = store && moves.length > 0 ? [store.move(moves, this.owner), ...statements] : statements;
    if (all.length === 0) return;
    // No offset may pass a rejected record before its dead letter is durable.
    if (store) await this.assignment?.flushDeadLetters();
    await target.transact(all, tables, () => this.requireOwned());
  }

  /** Call it once the transaction has committed. */
  settle(advances: readonly Advance[]): void {
    for (const { from, next, state } of advances) Object.assign(from, { next, state });
  }

  /** Takes the stored offsets for true, and claims the partitions first if they are not this task's. */
  async synchronize(session: OffsetsSession): Promise<void> {
    const { store } = session;
    if (!store || this.cursors.size === 0) return;
    let stored = await this.readOwn(store);
    if (stored.size < this.cursors.size || [...stored].some(([cursor, row]) => !hasSameTag(cursor, row))) {
      await this.claim(session, store);
      stored = await this.readOwn(store);
    }
    for (const [cursor, { next, state }] of stored) {
      const hasMoved = next !== cursor.next;
      Object.assign(cursor, { next, state });
      if (!hasMoved) continue;
      cursor.leaderEpoch = state.leaderEpoch;
      this.seek(cursor);
    }
  }

  private async readOwn(store: OffsetsTable): Promise<Map<PartitionCursor, StoredPartition>> {
    const rows = (await store.readPartitions()).filter(({ owner }) => owner === this.owner);
    return new Map(rows.map((row) => [this.cursorOf(row), row]));
  }

  /**
   * A frozen task may wake and claim partitions that it has lost. So a claim counts only once Kafka has taken a commit
   * after it, and the task that does have them claims them back when its next transaction fails.
   */
  private async claim(session: OffsetsSession, store: OffsetsTable): Promise<void> {
    const cursors = [...this.cursors.values()];
    this.owner = randomUUID();
    await session.target.transact([store.claim(cursors, this.owner)], [], () => this.requireOwned());
    try {
      const stored = await this.readOwn(store);
      const moved = [...stored].filter(([cursor, row]) => !hasSameTag(cursor, row));
      for (const [cursor, row] of moved) if (cursor.isReset) refuseExpired(row);
      const tags = new Map(moved.map(([cursor]) => [cursor, randomUUID()]));
      await this.assignment?.commit(cursors.map((cursor) => tags.get(cursor) ?? (cursor.state.tag as string)));
      const moves = moved.map(([cursor, row]) => {
        cursor.isReset = false;
        cursor.state = takenOverState(row.state, cursor.next, tags.get(cursor) as string);
        return [row, cursor] as const;
      });
      if (moves.length > 0)
        await session.target.transact([store.move(moves, this.owner)], [], () => this.requireOwned());
    } catch (error) {
      this.owner = '';
      throw error;
    }
  }

  /** Has each partition allow for a truncate that another has applied. */
  async allowFor(session: OffsetsSession, tableId: string, truncate: Truncate | undefined): Promise<void> {
    if (!truncate) return;
    const behind = [...this.cursors.values()].filter((cursor) => !hasAllowedFor(cursor, tableId, truncate));
    if (behind.length === 0) return;
    const bounds = await this.assignment?.logBounds(truncate.topic);
    const advances = behind.map((cursor) => new Advance(cursor));
    const rewound = advances.filter((each) =>
      each.allowFor(tableId, truncate, bounds?.[each.from.partition]?.start ?? 0n),
    );
    await this.commit(session, advances);
    this.settle(advances);
    for (const { from } of rewound) this.seek(this.cursorOf(from));
  }

  /** Whether another partition may yet bring a record that was sent before this one. */
  async mayBeOvertaking(session: OffsetsSession, event: RowEvent, tableId: string): Promise<boolean> {
    const { origin } = event.record;
    const bounds = (await this.assignment?.logBounds(origin.topic)) ?? [];
    if (!session.store || bounds.length <= 1) return false;
    const order = sendOrderOf(event);
    const advance = new Advance(this.cursorOf(origin));
    advance.waitAt(tableId, order);
    await this.commit(session, [advance]);
    this.settle([advance]);
    if (Math.abs(Date.now() - order[0] / 1000) < PRODUCER_DELAY_MS) return true;
    const rows = await session.store.readPartitions(origin.topic);
    return bounds.some(({ end }, partition) => {
      const row = rows.find((each) => each.partition === partition);
      const latest = row?.state.tables[tableId]?.latest;
      const isPast = latest && compareOrders(latest, order) >= 0 && compareOrders(latest, UNKNOWN_ORDER) < 0;
      return !isPast && (row?.next ?? 0n) < end;
    });
  }

  private requireOwned(): void {
    if (this.assignment?.isOwned() === false) throw jdbcError.JDBC_PARTITIONS_LOST('The task has lost its partitions.');
  }
}

/** `store` is null if offsets are not kept in the destination. */
export interface OffsetsSession {
  readonly target: TargetDatabase;
  readonly store: OffsetsTable | null;
}

const hasSameTag = ({ state }: StoredPartition, row: StoredPartition): boolean =>
  state.tag !== undefined && state.tag === row.state.tag;

/** Kafka does not say whether an offset has expired or was deleted on purpose, and only the second means to start again. */
function refuseExpired({ topic, partition, next, state }: StoredPartition): void {
  if (!state.hasInserts || Date.now() - (state.ownedAt ?? 0) < OFFSETS_RETENTION_MS - OWNED_AT_INTERVAL_MS) return;
  throw jdbcError.JDBC_INVALID_OFFSET(
    `Kafka has no offset for ${topic}-${partition}, which may have expired, and the destination has its records up to ` +
      `offset ${next}. Set the partition's kafka_offset to ${next} to go on, or to an earlier one to insert them again.`,
  );
}
