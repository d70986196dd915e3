import { type ConfigProblem, type OffsetMap, type Report, type SourceTaskContext, sleep } from 'penstock/api';
import { backoffMs } from '#src/support/backoff.js';
import { SqlState, sqlState } from '../../postgres-client/failures.js';
import { qualifiedName, type TableName, tableId } from '../config/filters.js';
import type { Scope } from '../config/scope.js';
import { throwProblems } from '../config/settings.js';
import type { EventContext } from '../events/event-context.js';
import { comparedXmin } from '../position/stored-offset.js';
import { type Lsn, parseLsn } from '../protocol/lsn.js';
import type { PgClass } from '../server/catalog.js';
import type { LazyConnection, Queryable } from '../server/connection.js';
import { TxidSnapshot } from '../server/txid-snapshot.js';
import type { CapturedTable } from './captured-table.js';
import { type Catalog, readCatalog } from './catalog.js';
import { type CapturePlan, planCapture } from './plan.js';
import { listNames } from './publication-plan.js';
import { hasSteps, Publisher } from './publisher.js';
import { freshState, inheritedState, reconcile } from './reconcile.js';
import {
  allowedResend,
  type CaptureState,
  EMPTY_STATE,
  isPending,
  type Resend,
  strongerResend,
  type TopicState,
} from './state.js';
import { type LastComparison, possiblyUnlogged } from './unlogged.js';

const PUBLISH_RETRY_MS = 500;

/** What the snapshots and the stream of one task share. */
export interface TaskParts {
  readonly scope: Scope;
  readonly events: EventContext;
  readonly capture: Capture;
  /** For occasional queries. It is outside any transaction. */
  readonly db: LazyConnection;
  readonly context: SourceTaskContext;
}

/** The stored offset, and the state that it holds. */
interface EarlierRuns {
  readonly state: CaptureState | null;
  readonly offset: OffsetMap | null;
}

interface StateIndex {
  readonly state: CaptureState;
  readonly tables: ReadonlyMap<string, TopicState>;
  readonly pending: ReadonlySet<string>;
  /** The first position from which a retired leaf or a cutoff no longer matters. */
  readonly nextExpiry: Lsn;
}

interface CatalogReading {
  readonly catalog: Catalog;
  readonly visibility: TxidSnapshot;
  /** The OIDs of the leaves that may have been unlogged since the last comparison. */
  readonly unlogged: ReadonlySet<number>;
}

/** What is known before a reading. */
interface Known {
  readonly catalog?: Catalog;
  readonly state: CaptureState;
  readonly lastComparison: LastComparison | null;
}

async function readIn(tx: Queryable, { settings }: Scope, known: Known): Promise<CatalogReading> {
  const visibility = await TxidSnapshot.read(tx);
  const catalog = await readCatalog(tx, settings, known.catalog);
  return { visibility, catalog, unlogged: await possiblyUnlogged(tx, catalog, known.state, known.lastComparison) };
}

function readNow(db: LazyConnection, scope: Scope, known: Known, lockTimeoutMs?: number): Promise<CatalogReading> {
  return db.inTransaction('ISOLATION LEVEL REPEATABLE READ READ ONLY', async (tx) => {
    if (lockTimeoutMs) await tx.query('set a lock timeout', `SET LOCAL lock_timeout = ${lockTimeoutMs}`);
    return readIn(tx, scope, known);
  });
}

/** Keeps the capture plan up with the catalog, and the publication and the capture state up with the plan. */
export class Capture {
  plan: CapturePlan;
  state: CaptureState;
  /** Rises whenever the plan or the state changes. */
  revision = 0;
  private readonly publisher: Publisher;
  /** False while the topics are empty, when there is nothing to reconcile a plan with. */
  private isStarted: boolean;
  private reconciled: CapturePlan | null = null;
  private index: StateIndex | null = null;
  /** The partitions that were named in the publication only beside their root, and have since been detached. */
  private detached: PgClass[] = [];

  private constructor(
    private readonly scope: Scope,
    private readonly db: LazyConnection,
    private reading: CatalogReading,
    public lastComparison: LastComparison | null,
    { state, offset }: EarlierRuns,
  ) {
    const { catalog } = reading;
    const isInherited = !state && offset !== null && scope.settings.snapshotPolicy.streams;
    // Debezium and Penstock 0.1 send each partition under its own name.
    this.isStarted = isInherited || state !== null;
    this.state = state ?? { ...EMPTY_STATE, byPartition: isInherited && !catalog.publication?.isMadeByPenstock };
    this.plan = planCapture(scope, catalog, this.state);
    if (isInherited) this.state = inheritedState(scope, catalog, this.plan);
    this.publisher = new Publisher(scope, db);
  }

  /** Reads the catalog and makes the plan, without changing the database. */
  static async open(scope: Scope, db: LazyConnection, earlier: EarlierRuns): Promise<Capture> {
    const xmin = comparedXmin(earlier.offset);
    const lastComparison = xmin === null ? null : { xmin, catalog: null };
    const reading = await readNow(db, scope, { state: earlier.state ?? EMPTY_STATE, lastComparison });
    const capture = new Capture(scope, db, reading, lastComparison, earlier);
    if (capture.plan.problems.length === 0) capture.reconcile();
    return capture;
  }

  get catalog(): Catalog {
    return this.reading.catalog;
  }

  /** Whether a change to the publication is still outstanding, as when a lock has blocked it. */
  get isPublishing(): boolean {
    return this.plan.publication !== null && hasSteps(this.plan.publication);
  }

  /** Whether the plan shows all that this transaction has done. A standby cannot tell, as it lists no running ones. */
  knows(xid: number): boolean {
    return !this.catalog.server.isStandby && this.reading.visibility.sees(xid);
  }

  /** Throws for the plan's problems. It first unpublishes the tables on which the application's writes would fail. */
  async throwIfInvalid(further: readonly ConfigProblem[] = []): Promise<void> {
    const { publication, problems } = this.plan;
    if (publication?.unsafeTables.length && publication.publication.owned)
      await this.publisher.drop(publication.unsafeTables);
    throwProblems([...problems, ...further]);
  }

  /** Sets the publication up at a task's start. With `waitForAll`, it waits for the locks that this takes. */
  async publish(waitForAll: boolean): Promise<void> {
    const { scope, publisher } = this;
    if (await publisher.applyIdentityRules(this.catalog, this.plan)) await this.rereadCatalog();
    await this.applyPlan();
    while (this.plan.publication && (waitForAll ? this.isPublishing : this.plan.publication.isMissing)) {
      const { lackIdentity, toAdd } = this.plan.publication;
      scope.reportWait?.(`a lock on ${listNames([...lackIdentity, ...toAdd])}, in order to publish it`);
      await sleep(backoffMs(0, PUBLISH_RETRY_MS, PUBLISH_RETRY_MS), scope.signal);
      await this.refresh();
    }
    scope.reportWait?.(null);
    if (this.plan.publication) await publisher.dropUnused(this.plan.publication, this.catalog);
  }

  /** Reads the catalog again, and acts on the difference. With `lockTimeoutMs`, a reading that a lock holds up is skipped. */
  async refresh(lockTimeoutMs?: number): Promise<void> {
    const { publisher, plan } = this;
    await this.rereadCatalog(lockTimeoutMs);
    const hasNewTables = this.plan !== plan && this.isPublishing;
    if (hasNewTables && (await publisher.applyIdentityRules(this.catalog, this.plan)))
      await this.rereadCatalog(lockTimeoutMs);
    await this.applyPlan(lockTimeoutMs);
  }

  /** Reads the catalog in a snapshot's transaction, which must be newer than the last reading. */
  async refreshIn(tx: Queryable): Promise<void> {
    this.replan(await readIn(tx, this.scope, this));
    await this.throwIfInvalid();
    this.reconcile();
  }

  /** Records that the topics are up to date. Call it when every table is about to be read, or none ever will be. */
  resetState(): void {
    this.isStarted = true;
    this.noteCompared();
    this.update(freshState(this.scope, this.catalog, this.plan, this.state));
  }

  stateOf(table: TableName): TopicState | undefined {
    return this.indexed().tables.get(tableId(table));
  }

  /** Whether the table is new since the last run. The state includes it only once the plan has no problems. */
  isNew(table: TableName): boolean {
    return this.isStarted && !this.stateOf(table);
  }

  update(changes: Partial<CaptureState>): void {
    this.state = { ...this.state, ...changes };
    this.revision++;
  }

  updateTables(tables: readonly TableName[], change: (state: TopicState) => TopicState): void {
    const ids = new Set(tables.map(tableId));
    this.update({ tables: this.state.tables.map((state) => (ids.has(tableId(state)) ? change(state) : state)) });
  }

  /** Marks the table to be sent again. Returns false if the settings forbid that. `cause` continues "because". */
  resend(table: CapturedTable, wanted: Resend, cause: string): boolean {
    const { settings, log } = this.scope;
    const allowed = allowedResend(settings, table, wanted);
    const state = this.stateOf(table);
    if (!allowed || !state) return false;
    const resend = strongerResend(state.resend, allowed);
    if (resend === state.resend) return true;
    log.info(`${qualifiedName(table)} will be sent again, because ${cause}`);
    this.updateTables([table], () => ({ ...state, resend }));
    return true;
  }

  /** Forgets what only mattered to the changes before `lsn`. */
  streamPassed(lsn: Lsn): void {
    if (lsn < this.indexed().nextExpiry) return;
    const isAhead = ({ until }: { until: string }): boolean => parseLsn(until) > lsn;
    const { retired, cutoffs } = this.state;
    this.update({ retired: retired.filter(isAhead), cutoffs: cutoffs.filter(isAhead) });
  }

  report(): Report[] {
    return this.plan.tables.map((table) => ({ table: qualifiedName(table), topic: table.topic }));
  }

  /** The `schema.table` names whose rows have yet to be sent, or sent again. */
  get pendingTables(): ReadonlySet<string> {
    return this.indexed().pending;
  }

  private indexed(): StateIndex {
    const { state } = this;
    if (this.index?.state === state) return this.index;
    const reading = new Set(state.backfill?.leaves);
    const isBehind = (table: TopicState): boolean =>
      isPending(table) || table.leaves.some(({ oid }) => reading.has(oid));
    const tables = new Map(state.tables.map((table) => [tableId(table), table]));
    const pending = new Set(state.tables.filter(isBehind).map(qualifiedName));
    const expiries = [...state.retired, ...state.cutoffs].map(({ until }) => parseLsn(until));
    const [nextExpiry = Number.POSITIVE_INFINITY] = expiries.sort((one, other) => (one < other ? -1 : 1));
    this.index = { state, tables, pending, nextExpiry };
    return this.index;
  }

  private async applyPlan(lockTimeoutMs?: number): Promise<void> {
    await this.throwIfInvalid();
    // A root's partitions are named once the root is published, which takes a second round.
    for (let round = 0; round < 2 && this.plan.publication && this.isPublishing; round++) {
      const { plan } = this;
      await this.publisher.publish(this.catalog, plan, this.plan.publication);
      await this.rereadCatalog(lockTimeoutMs);
      await this.throwIfInvalid();
      if (this.plan === plan) break;
    }
    this.reconcile();
    await this.unpublishDetached();
  }

  /** A detached partition is the application's own again, to make unlogged or to leave without a key. */
  private async unpublishDetached(): Promise<void> {
    if (this.detached.length === 0) return;
    const { unused = [], publication } = this.plan.publication ?? {};
    const oids = new Set(this.detached.map(({ oid }) => oid));
    this.detached =
      publication?.owned && !this.catalog.server.isStandby ? unused.filter(({ oid }) => oids.has(oid)) : [];
    if (this.detached.length > 0) await this.publisher.drop(this.detached);
  }

  private async rereadCatalog(lockTimeoutMs?: number): Promise<void> {
    try {
      this.replan(await readNow(this.db, this.scope, this, lockTimeoutMs));
    } catch (error) {
      if (!lockTimeoutMs || sqlState(error) !== SqlState.lockNotAvailable) throw error;
    }
  }

  private replan(reading: CatalogReading): void {
    const isSame = reading.catalog.fingerprint === this.catalog.fingerprint;
    this.reading = reading;
    if (isSame) return;
    this.plan = planCapture(this.scope, reading.catalog, this.state);
    this.revision++;
  }

  private noteCompared(): void {
    this.lastComparison = { xmin: this.reading.visibility.xmin, catalog: this.catalog };
  }

  private reconcile(): void {
    if (!this.isStarted) return;
    this.noteCompared();
    if (this.reconciled === this.plan) return;
    this.reconciled = this.plan;
    const named = new Set(
      this.state.tables.flatMap(({ leaves }) => leaves.flatMap(({ oid, ownEntry }) => (ownEntry ? [oid] : []))),
    );
    const unused = this.plan.publication?.unused ?? [];
    this.detached.push(...unused.filter(({ oid, isPartition }) => !isPartition && named.has(oid)));
    this.state = reconcile(this.scope, this.catalog, this.plan, this.state, this.reading.unlogged);
    this.revision++;
  }
}

const INTERVAL_MS = { min: 1000, max: 10_000 };
/** A large catalog is read less often, so that reading it takes at most about this share of the time. */
const SHARE_OF_TIME = 1 / 30;
/**
 * Postgres locks a table to print its row filter or a generation expression. That request would queue behind DDL which is
 * itself waiting for the task's snapshot, so that neither could ever go on.
 */
const LOCK_TIMEOUT_MS = 100;

/** Polls the catalog, because the stream says nothing of unpublished tables or of most DDL. */
export class CatalogWatch {
  private dueAt = performance.now() + INTERVAL_MS.min;
  private checkedAt: Lsn | null = null;
  /** A commit is in the WAL a moment before queries see it, so the catalog is read once more after the last write. */
  private isSettled = false;

  constructor(private readonly capture: Capture) {}

  /** `streamAt` is null during a snapshot. DDL writes WAL, so a server that writes none is left alone. */
  isDue(streamAt: Lsn | null): boolean {
    const isIdle = streamAt !== null && streamAt === this.checkedAt && this.isSettled && !this.capture.isPublishing;
    return !isIdle && performance.now() >= this.dueAt;
  }

  async check(streamAt: Lsn | null): Promise<void> {
    const began = performance.now();
    const { catalog } = this.capture;
    await this.capture.refresh(LOCK_TIMEOUT_MS);
    if (streamAt !== null) this.capture.streamPassed(streamAt);
    this.isSettled = streamAt === this.checkedAt && this.capture.catalog !== catalog;
    this.checkedAt = streamAt;
    const now = performance.now();
    this.dueAt = now + Math.min(INTERVAL_MS.max, Math.max(INTERVAL_MS.min, (now - began) / SHARE_OF_TIME));
  }
}
