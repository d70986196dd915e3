import {
  type ConnectRecord,
  DataError,
  type Report,
  type RowKey,
  type SourceBatch,
  type SourceTaskContext,
} from 'penstock/api';
import { RequestQueue } from '#src/support/request-queue.js';
import { type JdbcSession, StatementError } from '../../db/session.js';
import { Reconciler, type Repair } from '../reconciliation/reconciler.js';
import { absentKeys, lookUpKeys } from '../scan/key-lookup.js';
import type { PolledTable } from '../scan/polled-table.js';
import type { JdbcRow } from '../scan/row.js';
import { type ReadSteps, SESSION_IDLE, type TableScanner } from '../scan/scanner.js';
import { bookmark, type FirstPass, positionIn, type SnapshotJob, writeOffset } from '../tracking/progress.js';
import { type PollingReader, type RestoredProgress, restore, type StateLoader } from './reader.js';
import { planSliceBounds, sliceProgress } from './slice-reader.js';
import { TableSnapshots } from './table-snapshots.js';

const SLICE_CHECK_MS = 250;

/** What a request does in one of the table's rounds. */
type Work = (scanner: TableScanner) => ReadSteps<SourceBatch>;

/** Owns a table's offset: reads its first pass, polls it, and reconciles it. */
export class TableReader implements PollingReader {
  readonly snapshots: TableSnapshots;
  readonly requests = new RequestQueue<Work>();
  private restored: RestoredProgress | null = null;
  private hasStarted = false;
  private pass: FirstPass | undefined;
  private reconciler: Reconciler | null = null;
  private pollAt = 0;
  private lastOffset: unknown;
  /** When the last finished poll began. */
  private caughtUpAt: number | null = null;

  constructor(
    readonly polled: PolledTable,
    private readonly context: SourceTaskContext,
    private readonly taskCount: number,
    /** The loader is dropped after use, since it holds every table's state. */
    private loadState: StateLoader | null,
  ) {
    this.snapshots = new TableSnapshots(polled, context.log);
  }

  get dueAt(): number {
    if (!this.pass && (!this.requests.isEmpty || this.snapshots.isDue)) return 0;
    return this.reconciler && !this.pass ? Math.min(this.pollAt, this.reconciler.dueAt) : this.pollAt;
  }

  get isInPass(): boolean {
    return this.pass !== undefined || this.caughtUpAt === null;
  }

  async *round(session: JdbcSession): ReadSteps<SourceBatch> {
    const scanner = await this.polled.open(session);
    const { tracker } = this.restored ?? (await this.restore(scanner));
    this.reconciler?.follow(scanner.layout);
    if (!this.hasStarted || (await tracker.isLost?.(scanner))) await this.begin(scanner);
    // The starting point must outlive a crash, and other tasks may be waiting for it.
    if (this.lastOffset === undefined) yield { ...this.batch([]), storeNow: true };
    if (this.pass?.cuts && !(await this.areSlicesDone(this.pass.cuts))) {
      this.pollAt = Date.now() + SLICE_CHECK_MS;
      return;
    }
    if (this.pass && !this.pass.cuts) yield* this.readPass(scanner, this.pass);
    if (this.pass) this.pollAt = 0;
    this.pass = undefined;

    const began = Date.now();
    if (began >= this.pollAt) {
      for await (const rows of tracker.poll(scanner)) yield* this.send(scanner, rows);
      this.caughtUpAt = began;
      this.pollAt = Date.now() + this.polled.options.settings['poll.interval.ms'];
    }
    if (this.reconciler && Date.now() >= this.reconciler.dueAt) yield* this.reconcile(scanner, this.reconciler);
    yield* this.serveRequests(scanner);
    yield* this.storeAnswers();
    for await (const rows of this.snapshots.readPage(scanner)) yield* this.sendAgain(scanner, rows);
    yield* this.storeAnswers();
    const before = this.lastOffset;
    const last = this.batch([]);
    if (this.lastOffset !== before || last.state?.length) yield last;
  }

  report(): Report {
    return {
      phase: !this.hasStarted ? 'starting' : this.isInPass ? 'catching up' : 'polling',
      lagMs: this.caughtUpAt === null ? null : Date.now() - this.caughtUpAt,
      ...this.restored?.tracker.report(),
      reconciliation: this.reconciler?.report() ?? null,
    };
  }

  startSnapshot(job: SnapshotJob, signal: AbortSignal): Promise<void> {
    return this.changeSnapshots(() => this.snapshots.add(job), signal);
  }

  /** It takes effect at once, since the page that is being read may be the table's last. */
  cancelSnapshot(id: string, signal: AbortSignal): Promise<void> {
    this.snapshots.cancel(id);
    return this.changeSnapshots(() => {}, signal);
  }

  resendRows(keys: readonly RowKey[], signal: AbortSignal): Promise<void> {
    return this.requests.add((scanner) => this.resend(scanner, keys), signal);
  }

  flush(signal: AbortSignal): Promise<void> {
    return this.requests.add((scanner) => this.catchUp(scanner), signal);
  }

  private changeSnapshots(change: () => void, signal: AbortSignal): Promise<void> {
    const work = async function* (): ReadSteps<SourceBatch> {
      change();
      yield* [];
    };
    return this.requests.add(work, signal);
  }

  /** What the database refuses fails the request alone. After an outage, the request is served again. */
  private async *serveRequests(scanner: TableScanner): ReadSteps<SourceBatch> {
    const { requests } = this;
    for (const work of requests.pending) {
      if (!requests.pending.includes(work)) continue;
      try {
        yield* work(scanner);
        requests.finish(work);
      } catch (error) {
        if (!(error instanceof StatementError || error instanceof DataError)) throw error;
        requests.fail(work, error);
      }
    }
  }

  private *storeAnswers(): Generator<SourceBatch> {
    if (!this.requests.awaitsStore && !this.snapshots.hasUnstoredOutcome) return;
    yield { ...this.batch([]), storeNow: true };
    this.requests.stored();
    this.snapshots.outcomesStored();
  }

  /** One session reads all of a table's records in turn, so these rows are no older than any that have been sent. */
  private async *resend(scanner: TableScanner, keys: readonly RowKey[]): ReadSteps<SourceBatch> {
    const rows = await lookUpKeys(scanner, keys);
    const deleted = scanner.layout.recordKey ? absentKeys(scanner.layout, keys, rows) : [];
    this.reconciler?.doubt(deleted);
    if (deleted.length > 0) yield* this.deliver(scanner, { deleted });
    yield* this.sendAgain(scanner, rows);
  }

  private async *catchUp(scanner: TableScanner): ReadSteps<SourceBatch> {
    const { reconciler } = this;
    for await (const rows of this.known.tracker.poll(scanner)) yield* this.send(scanner, rows);
    if (!reconciler) return;
    for (const hasEnded = reconciler.nextWholeRound(); !hasEnded(); ) yield* this.reconcile(scanner, reconciler);
  }

  private *sendAgain(scanner: TableScanner, rows: JdbcRow[]): Generator<SourceBatch> {
    this.reconciler?.filterRows(scanner.layout, rows);
    if (rows.length > 0) yield* this.deliver(scanner, { rows });
  }

  private get known(): RestoredProgress {
    return this.restored as RestoredProgress;
  }

  private async restore({ layout }: TableScanner): Promise<RestoredProgress> {
    const { settings, reconciles } = this.polled.options;
    const restored = await restore(this.polled, layout, this.context, this.loadState as StateLoader);
    this.loadState = null;
    const { progress, state, tracker } = restored;
    this.restored = restored;
    this.hasStarted = tracker.hasStarted;
    this.pass = progress?.pass;
    this.snapshots.restore(progress?.snapshots);
    // Splitting is now off, so no task would read the slices. This task reads the whole table.
    if (this.pass?.cuts && !settings['snapshot.split.enabled']) this.pass = {};
    if (reconciles) {
      this.reconciler = new Reconciler(
        state,
        layout,
        settings['reconcile.interval.ms'],
        progress?.reconciledAt ?? Date.now(),
      );
    }
    return restored;
  }

  /** Ordinary polls can read the existing rows, unless those need an order of their own or may have NULLs. */
  private async begin(scanner: TableScanner): Promise<void> {
    const { settings } = this.polled.options;
    const { roles, time, id } = scanner.layout;
    const splits = settings['snapshot.split.enabled'] && !this.hasStarted;
    const cuts = splits ? await planSliceBounds(scanner, this.taskCount) : undefined;
    const needsFullPass =
      cuts !== undefined || roles.order.length > 0 || roles.range !== null || settings.mode === 'xmin';
    await this.known.tracker.begin(scanner, needsFullPass);
    this.pass = needsFullPass ? { cuts } : (time ?? id)?.nullable ? { nullsOnly: true } : undefined;
    this.hasStarted = true;
  }

  private async areSlicesDone(cuts: readonly string[]): Promise<boolean> {
    for (let slice = 0; slice <= cuts.length; slice++) {
      if (!(await sliceProgress(this.polled, slice, this.known.epoch, this.context)).done) return false;
    }
    return true;
  }

  private async *readPass(scanner: TableScanner, pass: FirstPass): ReadSteps<SourceBatch> {
    const { passOrder: order, time, id } = scanner.layout;
    const rules = await this.known.tracker.passRules(scanner, false);
    const where = pass.nullsOnly ? [...rules.where, `${(time ?? id)?.sql} IS NULL`] : rules.where;
    for await (const chunk of scanner.scan({ where, order, after: positionIn(order, pass.bookmark) })) {
      if (chunk !== SESSION_IDLE && chunk.position) this.pass = { ...pass, bookmark: bookmark(order, chunk.position) };
      yield* this.send(scanner, chunk === SESSION_IDLE ? chunk : rules.filterRows(chunk.rows));
    }
    yield SESSION_IDLE;
  }

  private async *reconcile(scanner: TableScanner, reconciler: Reconciler): ReadSteps<SourceBatch> {
    for await (const repair of reconciler.turn(scanner, await this.known.tracker.eligibilityTest(scanner))) {
      if (repair === SESSION_IDLE) yield SESSION_IDLE;
      else yield* this.deliver(scanner, repair);
    }
  }

  private *send(
    scanner: TableScanner,
    rows: JdbcRow[] | typeof SESSION_IDLE,
  ): Generator<SourceBatch | typeof SESSION_IDLE> {
    const fresh = rows === SESSION_IDLE ? rows : (this.reconciler?.filterRows(scanner.layout, rows) ?? rows);
    if (fresh === SESSION_IDLE) yield SESSION_IDLE;
    else if (fresh.length > 0) yield* this.deliver(scanner, { rows: fresh });
  }

  /** No other reader has a turn between the two batches, so the round is not abandoned there unless the task ends. */
  private *deliver({ layout }: TableScanner, repair: Repair): Generator<SourceBatch> {
    const { polled, context } = this;
    const state = context.exactlyOnce ? undefined : this.reconciler?.intentsFor(layout, repair);
    if (state?.length) yield { records: [], offsets: [], state, storeNow: true };
    yield this.batch('rows' in repair ? polled.records(repair.rows) : polled.tombstones(repair.deleted));
  }

  private batch(records: readonly ConnectRecord[]): SourceBatch {
    const { tracker, state, epoch, basis } = this.known;
    const { pass } = this;
    const { members, saved } = tracker.save();
    this.reconciler?.save();
    const progress = {
      epoch,
      basis,
      tracker: saved,
      pass,
      reconciledAt: this.reconciler?.finishedAt,
      snapshots: this.snapshots.save(),
    };
    // A JVM connector cannot resume a pass in another order, so its members are left out until the pass is done.
    const offset = writeOffset(pass && !pass.nullsOnly ? {} : members, progress);
    this.lastOffset = offset.penstock;
    return { records, offsets: [{ partition: this.polled.partitions[0], offset }], state: state.drain() };
  }
}
