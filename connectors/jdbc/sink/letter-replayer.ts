import type { ReplayedRecord, SinkTaskContext } from 'penstock/api';
import type { JdbcSinkOptions } from './config/options.js';
import type { RecordMapper } from './mapper.js';
import { Advance } from './offsets/advance.js';
import type { PartitionCursor, Partitions } from './offsets/partitions.js';
import { eventOf } from './records/events.js';
import { compareOrders, sendOrderOf } from './records/source-order.js';
import type { Refusals } from './refusals.js';
import type { SinkRowChange } from './row-mapping.js';
import type { TargetDatabase } from './targets/target.js';
import type { Transactions } from './transactions.js';

interface ReplayerParts {
  readonly target: TargetDatabase;
  readonly partitions: Partitions;
  readonly mapper: RecordMapper;
  readonly refusals: Refusals;
  readonly transactions: Transactions;
  readonly options: JdbcSinkOptions;
  readonly context: SinkTaskContext;
}

/** Writes dead letters again. No offset moves, and the partitions' states note how far the batch has come. */
export class LetterReplayer {
  constructor(private readonly parts: ReplayerParts) {}

  async replay(batchId: string, letters: readonly ReplayedRecord[]): Promise<void> {
    const isNew = ({ record, position }: ReplayedRecord): boolean => {
      const { replayed } = this.parts.partitions.cursorOf(record.origin).state;
      return replayed?.batchId !== batchId || position > replayed.position;
    };
    await this.replayRun(batchId, letters.filter(isNew));
  }

  private async replayRun(batchId: string, letters: readonly ReplayedRecord[]): Promise<void> {
    const { target, partitions, refusals, transactions, context } = this.parts;
    const [first] = letters;
    if (!first) return;
    const changes: SinkRowChange[] = [];
    const advances = new Map<PartitionCursor, Advance>();
    try {
      for (const letter of letters) {
        const change = await this.replayedChange(letter, letters.length === 1);
        if (change === undefined) return await this.replayHalves(batchId, letters);
        if (change) changes.push(change);
        const cursor = partitions.cursorOf(letter.record.origin);
        advances.set(cursor, advances.get(cursor) ?? new Advance(cursor));
        advances.get(cursor)?.noteReplayed(batchId, letter.position);
      }
      await transactions.commit(changes, [...advances.values()]);
    } catch (error) {
      const kind = transactions.failureKind(error);
      if (['retriable', 'lock', 'timeout'].includes(kind) || !target.session.isReady) throw error;
      if (kind === 'stale') {
        await transactions.refresh(changes.map(({ table }) => table));
        return this.replay(batchId, letters);
      }
      if (letters.length > 1) return this.replayHalves(batchId, letters);
      const [change] = changes;
      await context.reject(first.record, change ? refusals.of(change.shape, kind, error) : error);
    }
  }

  private async replayHalves(batchId: string, letters: readonly ReplayedRecord[]): Promise<void> {
    const half = letters.length >> 1;
    await this.replay(batchId, letters.slice(0, half));
    await this.replay(batchId, letters.slice(half));
  }

  /** Undefined for a record that needs the database, unless it is alone: DDL would outdate the other records' changes. */
  private async replayedChange(
    { record, fields }: ReplayedRecord,
    isAlone: boolean,
  ): Promise<SinkRowChange | null | undefined> {
    const { mapper, options } = this.parts;
    let change = mapper.knownChange(record, fields);
    if (change === undefined && isAlone) {
      const event = eventOf(record, options);
      const table = event && (await mapper.tableOf(event));
      change = event && table && (await mapper.resolve(event, table, fields));
    }
    const truncate = change?.event.envelope ? change.table.state.truncate : undefined;
    return change && truncate && compareOrders(sendOrderOf(change.event), truncate.order) < 0 ? null : change;
  }
}
