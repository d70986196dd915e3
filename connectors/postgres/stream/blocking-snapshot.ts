import { type ConnectRecord, messageOf } from 'penstock/api';
import { isRetriable } from '#src/support/error-codes.js';
import type { TaskParts } from '../capture/capture.js';
import { qualifiedName } from '../config/filters.js';
import type { StreamPosition } from '../position/stream-position.js';
import { readServerInfo } from '../server/catalog.js';
import { Connection } from '../server/connection.js';
import { TxidSnapshot } from '../server/txid-snapshot.js';
import type { SignalState, SnapshotJob } from '../signals/signal-state.js';
import { openSnapshot } from '../snapshot/open.js';
import type { SnapshotReader } from '../snapshot/snapshot-reader.js';
import { beginSnapshot } from '../snapshot/transaction.js';

const RETRY_MS = 200;

/** Takes the signalled blocking snapshots while the stream waits. An interrupted one starts again. */
export class BlockingSnapshots {
  reader: SnapshotReader | null = null;
  private notBefore = 0;

  constructor(
    private readonly parts: TaskParts,
    private readonly position: StreamPosition,
    private readonly signalState: SignalState,
  ) {}

  get isDue(): boolean {
    const [jobs] = this.signalState.current.blocking;
    if (!jobs || performance.now() < this.notBefore) return false;
    return this.reader !== null || !jobs.some((job) => this.parts.capture.pendingTables.has(job.table));
  }

  async step(records: ConnectRecord[]): Promise<void> {
    const { log, signal } = this.parts.scope;
    const [jobs = [], ...later] = this.signalState.current.blocking;
    try {
      this.reader ??= await this.open(jobs);
      if (!this.reader) return;
      await this.reader.pollInto(records);
      if (!this.reader.isFinished) return;
    } catch (error) {
      if (signal.aborted || isRetriable(error)) throw error;
      await this.parts.capture.throwIfInvalid();
      log.error(`The blocking snapshot of ${jobs.map((job) => job.table).join(', ')} is given up. ${messageOf(error)}`);
    }
    await this.close();
    this.signalState.update({ blocking: later });
  }

  async close(): Promise<void> {
    await this.reader?.close();
    this.reader = null;
  }

  /** Null if the snapshot would not see changes that have already been sent. */
  private async open(jobs: readonly SnapshotJob[]): Promise<SnapshotReader | null> {
    const { parts, position } = this;
    return Connection.openFor(parts.scope, async (tx) => {
      await beginSnapshot(tx, null);
      if (!position.recentCommits.areSeenBy(await TxidSnapshot.read(tx))) {
        this.notBefore = performance.now() + RETRY_MS;
        await tx.close();
        return null;
      }
      const { nextXid: xid, micros } = await readServerInfo(tx);
      const point = { lsn: position.boundary, previousCommit: position.previousCommit, xid, micros };
      await parts.capture.refreshIn(tx);
      const selections = new Map(jobs.map((job) => [job.table, job.filter]));
      const tables = parts.capture.plan.tables.filter((table) => selections.has(qualifiedName(table)));
      return openSnapshot(parts, tx, { kind: 'blocking', tables, point, isAtStreamStart: false, selections });
    });
  }
}
