import type { ConnectRecord, Report, SourceBatch, SourceTaskContext } from 'penstock/api';
import type { Session } from '../../db/session.js';
import { bookmark, type Pass, positionIn, writeOffset } from '../progress.js';
import { Reconciler } from '../reconciliation/reconciler.js';
import type { Row } from '../row.js';
import { FREE, type Scanner, type Turns } from '../scanner.js';
import type { Subject } from '../subject.js';
import { type Restored, restore, type StateLoader } from './position.js';
import type { Reader } from './reader.js';
import { planCuts, sliceProgress } from './slices.js';

const SLICE_CHECK_MS = 250;

/** Owns a table's offset: reads its first pass, polls it, and reconciles it. */
export class TableReader implements Reader {
  private restored: Restored | null = null;
  private hasStarted = false;
  private pass: Pass | undefined;
  private reconciler: Reconciler | null = null;
  private pollAt = 0;
  private lastOffset: unknown;
  /** When the last finished poll began. */
  private caughtUpAt: number | null = null;

  constructor(
    readonly subject: Subject,
    private readonly context: SourceTaskContext,
    private readonly taskCount: number,
    /** Dropped after use, since it holds every table's state. */
    private loadState: StateLoader | null,
  ) {}

  get dueAt(): number {
    return this.reconciler && !this.pass ? Math.min(this.pollAt, this.reconciler.dueAt) : this.pollAt;
  }

  async *round(session: Session): Turns<SourceBatch> {
    const scanner = await this.subject.open(session);
    const { tracker } = this.restored ?? (await this.restore(scanner));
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
      this.pollAt = Date.now() + this.subject.options.settings['poll.interval.ms'];
    }
    if (this.reconciler && Date.now() >= this.reconciler.dueAt) yield* this.reconcile(scanner, this.reconciler);
    const before = this.lastOffset;
    const last = this.batch([]);
    if (this.lastOffset !== before || last.state?.length) yield last;
  }

  report(): Report {
    return {
      phase: !this.hasStarted ? 'starting' : this.pass || this.caughtUpAt === null ? 'catching up' : 'polling',
      lagMs: this.caughtUpAt === null ? null : Date.now() - this.caughtUpAt,
      ...this.restored?.tracker.report(),
      reconciliation: this.reconciler?.report() ?? null,
    };
  }

  private get known(): Restored {
    return this.restored as Restored;
  }

  private async restore({ layout }: Scanner): Promise<Restored> {
    const { settings, reconciles } = this.subject.options;
    const restored = await restore(this.subject, layout, this.context, this.loadState as StateLoader);
    this.loadState = null;
    const { progress, state, tracker } = restored;
    this.restored = restored;
    this.hasStarted = tracker.hasStarted;
    this.pass = progress?.pass;
    // Nobody would read the slices, so this task reads it all.
    if (this.pass?.cuts && !settings['snapshot.split.enabled']) this.pass = {};
    if (reconciles) {
      this.reconciler = new Reconciler(state, settings['reconcile.interval.ms'], progress?.reconciledAt ?? Date.now());
    }
    return restored;
  }

  /** Polls can do the first pass themselves, unless it has an order of its own or there are NULLs to read. */
  private async begin(scanner: Scanner): Promise<void> {
    const { settings } = this.subject.options;
    const { choices, time, id } = scanner.layout;
    const splits = settings['snapshot.split.enabled'] && !this.hasStarted;
    const cuts = splits ? await planCuts(scanner, this.taskCount) : undefined;
    const isWhole =
      cuts !== undefined || choices.order.length > 0 || choices.range !== null || settings.mode === 'xmin';
    await this.known.tracker.begin(scanner, isWhole);
    this.pass = isWhole ? { cuts } : (time ?? id)?.nullable ? { nullsOnly: true } : undefined;
    this.hasStarted = true;
  }

  private async areSlicesDone(cuts: readonly string[]): Promise<boolean> {
    for (let slice = 0; slice <= cuts.length; slice++) {
      if (!(await sliceProgress(this.subject, slice, this.known.epoch, this.context)).done) return false;
    }
    return true;
  }

  private async *readPass(scanner: Scanner, pass: Pass): Turns<SourceBatch> {
    const { passOrder: order, time, id } = scanner.layout;
    const rules = await this.known.tracker.passRules(scanner, false);
    const where = pass.nullsOnly ? [...rules.where, `${(time ?? id)?.sql} IS NULL`] : rules.where;
    for await (const piece of scanner.scan({ where, order, after: positionIn(order, pass.bookmark) })) {
      if (piece !== FREE && piece.position) this.pass = { ...pass, bookmark: bookmark(order, piece.position) };
      yield* this.send(scanner, piece === FREE ? piece : rules.sift(piece.rows));
    }
    yield FREE;
  }

  private async *reconcile(scanner: Scanner, reconciler: Reconciler): Turns<SourceBatch> {
    const { subject } = this;
    for await (const repair of reconciler.turn(scanner, await this.known.tracker.judge(scanner))) {
      if (repair === FREE) yield FREE;
      else yield this.batch('rows' in repair ? subject.records(repair.rows) : subject.tombstones(repair.deleted));
    }
  }

  private *send({ layout }: Scanner, rows: Row[] | typeof FREE): Generator<SourceBatch | typeof FREE> {
    const fresh = rows === FREE ? rows : (this.reconciler?.sift(layout, rows) ?? rows);
    if (fresh === FREE) yield FREE;
    else if (fresh.length > 0) yield this.batch(this.subject.records(fresh));
  }

  private batch(records: readonly ConnectRecord[]): SourceBatch {
    const { tracker, state, epoch, basis } = this.known;
    const { pass } = this;
    const { members, saved } = tracker.save();
    this.reconciler?.save();
    const progress = { epoch, basis, tracker: saved, pass, reconciledAt: this.reconciler?.finishedAt };
    // Until a pass in another order is done, a JVM connector would have to start over.
    const offset = writeOffset(pass && !pass.nullsOnly ? {} : members, progress);
    this.lastOffset = offset.penstock;
    return { records, offsets: [{ partition: this.subject.partitions[0], offset }], state: state.drain() };
  }
}
