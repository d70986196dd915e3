import { type ConnectRecord, messageOf, type OffsetMap, type Report } from 'penstock/api';
import { isRetriable } from '#src/support/error-codes.js';
import { NO_TABLE, requireRoomInOffset } from '#src/support/resending.js';
import type { TaskParts } from '../capture/capture.js';
import { qualifiedName } from '../config/filters.js';
import { IncrementalSnapshots } from '../incremental/incremental-snapshots.js';
import type { StreamPosition } from '../position/stream-position.js';
import { readServerInfo } from '../server/catalog.js';
import { Connection } from '../server/connection.js';
import { TxidSnapshot } from '../server/txid-snapshot.js';
import { FileChannel, KafkaChannel } from '../signals/channels.js';
import { dataOf, invalidSignal, type Signal, type SnapshotSignal, snapshotSignalOf } from '../signals/signal.js';
import { resentTables, SignalState, type SnapshotJob } from '../signals/signal-state.js';
import { openSnapshot } from '../snapshot/open.js';
import type { SnapshotReader } from '../snapshot/snapshot-reader.js';
import { beginSnapshot } from '../snapshot/transaction.js';

const RETRY_MS = 200;

/** Takes the signalled blocking snapshots while the stream waits. An interrupted one starts again. */
class BlockingSnapshots {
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
      const { reader } = this;
      if (!reader) return;
      await reader.pollInto(records);
      if (!reader.isFinished) return;
      for (const job of jobs) this.signalState.end(job, 'finished', 0);
    } catch (error) {
      if (signal.aborted || isRetriable(error)) throw error;
      await this.parts.capture.throwIfInvalid();
      log.error(`The blocking snapshot of ${jobs.map((job) => job.table).join(', ')} is given up. ${messageOf(error)}`);
      for (const job of jobs) this.signalState.end(job, 'failed', 0, messageOf(error));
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

const MAX_KEPT_ID_LENGTH = 200;

/** Takes in signals, and runs the snapshots that they ask for between the stream's transactions. */
export class SignalHandler {
  readonly incremental: IncrementalSnapshots;
  private readonly blocking: BlockingSnapshots;
  readonly signalState: SignalState;
  private readonly file: FileChannel | null;
  private readonly kafka: KafkaChannel | null;

  /** `askPosition` asks the server to report how far it has read the WAL. */
  constructor(
    private readonly parts: TaskParts,
    position: StreamPosition,
    stored: OffsetMap | null,
    askPosition: () => void,
  ) {
    const { scope, context } = parts;
    this.signalState = new SignalState(stored, scope.log);
    this.incremental = new IncrementalSnapshots(parts, position, this.signalState, askPosition);
    this.blocking = new BlockingSnapshots(parts, position, this.signalState);
    const channels = scope.settings['signal.enabled.channels'];
    const { kafkaOffset } = this.signalState.current;
    this.file = channels.includes('file') ? new FileChannel(scope) : null;
    this.kafka = channels.includes('kafka')
      ? new KafkaChannel(scope, context, kafkaOffset === null ? null : BigInt(kafkaOffset))
      : null;
  }

  get holdsStream(): boolean {
    return this.blocking.reader !== null;
  }

  get isDue(): boolean {
    return this.blocking.isDue || this.incremental.isDue || this.channelIsDue;
  }

  /** Call it only between transactions. Resolves to whether it took signals that the next offset must store at once. */
  async step(records: ConnectRecord[]): Promise<boolean> {
    if (this.channelIsDue && !this.holdsStream) return this.readChannels(records);
    await (this.blocking.isDue ? this.blocking : this.incremental).step(records);
    return false;
  }

  /** A signal that makes no sense is passed over, with a warning. */
  async receive(records: ConnectRecord[], signal: Signal): Promise<void> {
    const { scope, capture } = this.parts;
    // The signal may name a table that has only just been created.
    if (signal.type === 'execute-snapshot') await capture.refresh();
    try {
      await this.carryOut(records, signal);
    } catch (error) {
      if (scope.signal.aborted || isRetriable(error)) throw error;
      const message = `The signal ${JSON.stringify(signal.id)} is ignored: ${messageOf(error)}.`;
      scope.log.warn(message);
      if (signal.type !== 'execute-snapshot') return;
      const job = {
        signalId: signal.id.slice(0, MAX_KEPT_ID_LENGTH),
        table: NO_TABLE,
        filter: null,
        surrogateKey: null,
      };
      this.signalState.dismiss(job.signalId);
      this.signalState.end(job, 'failed', 0, message);
    }
  }

  /** The `schema.table` names whose rows are being sent again beside the stream. */
  get resentTables(): string[] {
    return resentTables(this.signalState.current);
  }

  requireRoomFor(jobs: readonly SnapshotJob[]): void {
    requireRoomInOffset([this.signalState.current, jobs]);
  }

  report(): Report {
    return { incrementalSnapshot: this.incremental.report(), blockingSnapshot: this.blocking.reader?.report() ?? null };
  }

  async close(): Promise<void> {
    await Promise.all([this.kafka?.close(), this.blocking.close()]);
  }

  private get channelIsDue(): boolean {
    return this.file?.isDue === true || this.kafka?.isDue === true;
  }

  private async readChannels(records: ConnectRecord[]): Promise<boolean> {
    const signals = this.file?.isDue ? await this.file.take() : [];
    const fromKafka = this.kafka?.isDue ? await this.kafka.take() : null;
    for (const signal of [...signals, ...(fromKafka?.signals ?? [])]) await this.receive(records, signal);
    if (fromKafka) this.signalState.update({ kafkaOffset: String(fromKafka.nextOffset) });
    return signals.length > 0;
  }

  private async carryOut(records: ConnectRecord[], signal: Signal): Promise<void> {
    switch (signal.type) {
      case 'execute-snapshot':
        return this.execute(records, signal.id, snapshotSignalOf(signal));
      case 'stop-snapshot':
        return this.incremental.stop(records, snapshotSignalOf(signal).tables);
      case 'pause-snapshot':
      case 'resume-snapshot':
        return this.incremental.setPaused(records, signal.type === 'pause-snapshot');
      case 'log':
        return this.parts.scope.log.info(
          `Signal ${JSON.stringify(signal.id)}: ${JSON.stringify(dataOf(signal).message)}`,
        );
      // Debezium writes these watermarks. They are from before a takeover, or from another connector.
      case 'snapshot-window-open':
      case 'snapshot-window-close':
        return;
      default:
        throw invalidSignal(`its type ${JSON.stringify(signal.type)} is unknown`);
    }
  }

  private execute(records: ConnectRecord[], signalId: string, request: SnapshotSignal): void {
    const captured = this.parts.capture.plan.tables.map(qualifiedName);
    const jobs = [...new Set(request.tables.flatMap((matches) => captured.filter(matches)))].map(
      (table): SnapshotJob => ({
        signalId,
        table,
        filter: request.conditions.find((condition) => condition.table(table))?.filter || null,
        surrogateKey: request.surrogateKey,
        requestedAt: new Date().toISOString(),
      }),
    );
    if (jobs.length === 0) throw invalidSignal('its data-collections match no captured table');
    this.requireRoomFor(jobs);
    if (request.isBlocking) this.signalState.update({ blocking: [...this.signalState.current.blocking, jobs] });
    else this.incremental.add(records, jobs);
  }
}
