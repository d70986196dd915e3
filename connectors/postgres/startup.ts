import { type ConnectRecord, type OffsetMap, sleep } from 'penstock/api';
import { Capture, type TaskParts } from './capture/capture.js';
import { type CapturedTable, withLeaves } from './capture/captured-table.js';
import { listNames } from './capture/publication-plan.js';
import { waitingOids } from './capture/state.js';
import type { CaptureStateStore } from './capture/state-store.js';
import { snapshotsTable } from './config/filters.js';
import { throwProblems } from './config/settings.js';
import type { TaskBatch } from './events/batch.js';
import { Notifier } from './events/notifier.js';
import { isSnapshotDue, planStart, type StartPlan, startingAt, trustsSlot } from './position/start-plan.js';
import {
  mayRepeatRows,
  type PostgresOffset,
  readOffset,
  type SnapshotPoint,
  snapshotOffset,
} from './position/stored-offset.js';
import type { StreamStart } from './position/stream-position.js';
import { formatLsn, type Lsn } from './protocol/lsn.js';
import { readServerInfo, type ServerInfo } from './server/catalog.js';
import { Connection, withConnection } from './server/connection.js';
import { awaitFreeSlot, checkWithinWal, createSlot, dropSlot, exportSnapshot, type Slot } from './server/slot.js';
import { readTimelines } from './server/timelines.js';
import { InitialSnapshot } from './snapshot/initial-snapshot.js';
import { openSnapshot, type SnapshotRequest } from './snapshot/open.js';
import { parseProgress } from './snapshot/progress.js';
import { type SnapshotReader, truncateRecords } from './snapshot/snapshot-reader.js';
import { timestampProblems } from './snapshot/timestamps.js';
import { beginSnapshot, lsnAfterSnapshot } from './snapshot/transaction.js';
import { resumeBackfill } from './stream/backfill.js';
import { inspectSnapshot, serverProblems } from './validation.js';

/** What the task has to do after start-up, in the order of these members. */
export interface StartupResult {
  readonly capture: Capture;
  /** The first batch of a task that takes no snapshot. */
  readonly opening: TaskBatch | null;
  readonly snapshot: InitialSnapshot | null;
  /** A backfill that the last run left unfinished. */
  readonly backfill: SnapshotReader | null;
  readonly stream: StreamStart | null;
  readonly timeline: number;
}

/** Where a snapshot's transaction stands relative to the stream. */
type SnapshotStart = Pick<SnapshotRequest, 'point' | 'isAtStreamStart' | 'interruption'>;

const pointAt = (lsn: Lsn, server: ServerInfo): SnapshotPoint => ({ lsn, xid: server.nextXid, micros: server.micros });

async function newSnapshot(tx: Connection, lsn: Lsn, isAtStreamStart: boolean): Promise<SnapshotStart> {
  return { point: pointAt(lsn, await readServerInfo(tx)), isAtStreamStart };
}

/** A resumed scan may miss rows that moved behind its position, so updates up to `until` need all their values. */
function afterResume(start: StreamStart, { tables }: SnapshotReader, until: Lsn | undefined): StreamStart {
  const mayMissRows = tables.some((table) => table.resumed === 'convergent' && table.startsAfter);
  return until !== undefined && mayMissRows ? { ...start, rereadToastUntil: until } : start;
}

/** Checks the server, sets up the publication and the slot, and opens the snapshot if one is due. */
export async function startUp(
  parts: Omit<TaskParts, 'capture'>,
  stateStore: CaptureStateStore,
  readStoredOffset: () => Promise<OffsetMap | null>,
): Promise<StartupResult> {
  const { scope, db, context } = parts;
  const { streams } = scope.settings.snapshotPolicy;
  throwProblems(await serverProblems(db, scope));
  const slot = streams ? await awaitFreeSlot(db, scope) : null;
  // The offset is read only now, because the slot's last owner could store a later one until it let go.
  const offset = await readStoredOffset();
  const state = streams ? await stateStore.read(offset, context) : null;
  const capture = await Capture.open(scope, db, { state, offset });
  const startup = new Startup({ ...parts, capture }, offset);
  const nothing = { capture, opening: null, snapshot: null, backfill: null, stream: null, timeline: 1 };
  return { ...nothing, ...(await (streams ? startup.withStream(slot) : startup.withoutStream())) };
}

class Startup {
  private readonly stored: PostgresOffset | null;
  private readonly server: ServerInfo;

  constructor(
    private readonly parts: TaskParts,
    private readonly offset: OffsetMap | null,
  ) {
    this.stored = offset && readOffset(offset, parts.scope.settings['publication.name']);
    this.server = parts.capture.catalog.server;
  }

  async withoutStream(): Promise<Partial<StartupResult>> {
    const { scope } = this.parts;
    const { stored, server } = this;
    if (!isSnapshotDue(scope.settings, stored)) return {};
    await this.check(true);
    const isRepeated = stored?.snapshot === 'unfinished';
    if (isRepeated) scope.log.warn('With no stream to catch up from, the unfinished snapshot starts again.');
    const begin = (tx: Connection) => beginSnapshot(tx, null).then(() => newSnapshot(tx, server.walEnd, false));
    const { snapshot } = await this.openSnapshot(begin, { isFresh: true, truncates: isRepeated });
    return { snapshot };
  }

  async withStream(slot: Slot | null): Promise<Partial<StartupResult>> {
    const { scope, db, capture } = this.parts;
    const { stored, server } = this;
    const { current: timeline, switches } = await readTimelines(scope, stored?.timeline, trustsSlot(scope.settings));
    const plan = planStart(scope, stored, slot, server, switches);
    const { streamFrom } = plan;
    const isFresh = typeof streamFrom !== 'object' || stored === null;
    await this.check(plan.snapshot);
    await capture.publish(isFresh);
    if (slot?.invalidated) await dropSlot(db, scope);
    // A snapshot on a standby that is behind the stored position would lack changes from before that position.
    if (typeof streamFrom === 'object') checkWithinWal(scope.settings, server, streamFrom.lsn);
    if (plan.snapshot) return { timeline, ...(await this.snapshotThenStream(plan, slot, isFresh)) };

    const start = typeof streamFrom === 'object' ? streamFrom : await this.startAtNewSlot();
    if (isFresh) capture.resetState();
    const resumed = await resumeBackfill(this.parts, this.offset);
    const stream = resumed ? afterResume(start, resumed.reader, resumed.until) : start;
    const offset = stored ? null : snapshotOffset(pointAt(stream.lsn, server), 'skipped');
    const records: ConnectRecord[] = [];
    new Notifier(scope, 'Initial Snapshot').notify(records, 'SKIPPED');
    const opening =
      offset || records.length > 0 ? { records, offset, storeNow: offset !== null, endsTransaction: true } : null;
    return { timeline, stream, opening, backfill: resumed?.reader ?? null };
  }

  private async startAtNewSlot(): Promise<StreamStart> {
    const { scope } = this.parts;
    const { lsn } = await withConnection(scope, 'replication', (replication) =>
      createSlot(replication, scope, this.server),
    );
    return startingAt(lsn);
  }

  /** Throws for any problem with the config. Call it before a slot or a publication is made. */
  private async check(isSnapshotDue: boolean): Promise<void> {
    const { scope, db, context, capture } = this.parts;
    const { tables, problems, warnings } = await inspectSnapshot(db, scope, capture, isSnapshotDue);
    for (const warning of warnings) scope.log.warn(warning);
    const { tables: captured, unpublished } = capture.plan;
    if (unpublished.length > 0) {
      const publication = scope.settings['publication.name'];
      scope.log.warn(
        `The publication ${publication} lacks these tables, so they are not captured: ${listNames(unpublished)}.`,
      );
    } else if (captured.length === 0) {
      scope.log.warn('No table is captured. Check table.include.list and the other filters.');
    }
    await capture.throwIfInvalid(problems);
    if (isSnapshotDue) throwProblems(await timestampProblems(db, scope, context, tables));
  }

  private async snapshotThenStream({ streamFrom, followsGap }: StartPlan, slot: Slot | null, isFresh: boolean) {
    const begin = (tx: Connection): Promise<SnapshotStart> =>
      typeof streamFrom === 'object'
        ? this.beginAfterStreamStart(tx, streamFrom.lsn)
        : this.beginAtStreamStart(tx, streamFrom, slot);
    const { snapshot, position } = await this.openSnapshot(begin, { isFresh, truncates: followsGap === true });
    const start = typeof streamFrom === 'object' ? streamFrom : startingAt(position.point.lsn);
    return { snapshot, stream: afterResume(start, snapshot.reader, position.interruption?.until) };
  }

  /** Begins a transaction that sees exactly what committed before the stream's start. */
  private beginAtStreamStart(tx: Connection, start: 'new' | 'now', slot: Slot | null): Promise<SnapshotStart> {
    const { scope } = this.parts;
    return withConnection(scope, 'replication', async (replication) => {
      const exported =
        start === 'new' ? await createSlot(replication, scope, this.server) : await exportSnapshot(replication, scope);
      await beginSnapshot(tx, exported?.name ?? null);
      if (exported) return newSnapshot(tx, exported.lsn, true);
      scope.log.warn('The server has no replication slot to spare, so some changes will repeat rows of the snapshot.');
      return newSnapshot(tx, slot?.confirmedLsn ?? 0, false);
    });
  }

  /** Begins a transaction that is later than the stream's start, and resumes the earlier snapshot if there is one. */
  private async beginAfterStreamStart(tx: Connection, start: Lsn): Promise<SnapshotStart> {
    const { scope, db } = this.parts;
    await beginSnapshot(tx, null);
    const earlier = this.stored?.interrupted;
    const progress = earlier?.point.lsn === start ? parseProgress(earlier.progress) : null;
    if (earlier && progress) {
      const cutoff = { until: formatLsn(start), visibility: null };
      const repeatsRows = mayRepeatRows(this.offset, this.parts.context.exactlyOnce);
      const interruption = {
        progress,
        repeatsRows,
        cutoff,
        firstXid: earlier.point.xid,
        until: await lsnAfterSnapshot(db),
      };
      return { point: earlier.point, isAtStreamStart: true, interruption };
    }
    if (this.stored?.snapshot === 'unfinished') {
      scope.log.warn('The stored offset does not say how far the unfinished snapshot got, so it starts again.');
    }
    return newSnapshot(tx, start, false);
  }

  /** Leaves out the tables and partitions that a backfill will read. */
  private tablesToRead({ isAtStreamStart }: SnapshotStart): CapturedTable[] {
    const { scope, capture } = this.parts;
    return capture.plan.tables.flatMap((table) => {
      if (!snapshotsTable(scope.settings, table)) return [];
      if (!isAtStreamStart && capture.plan.publication && table.recordKey.length === 0) {
        capture.resend(table, 'truncate', 'it has no key, and the stream would repeat rows of this snapshot');
      }
      const state = capture.stateOf(table);
      const waiting = waitingOids(state);
      const part = withLeaves(table, ({ oid }) => !waiting.has(oid));
      return state?.resend === 'truncate' || (waiting.size > 0 && part.leaves.length === 0) ? [] : [part];
    });
  }

  /** With `truncates`, each topic gets a truncate first, since it may hold rows that are gone. */
  private async openSnapshot(
    begin: (tx: Connection) => Promise<SnapshotStart>,
    { isFresh, truncates }: { isFresh: boolean; truncates: boolean },
  ): Promise<{ snapshot: InitialSnapshot; position: SnapshotStart }> {
    const { parts } = this;
    const { scope, capture } = parts;
    await sleep(scope.settings['snapshot.delay.ms'], scope.signal);
    return Connection.openFor(scope, async (tx) => {
      const position = await begin(tx);
      await capture.refreshIn(tx);
      if (isFresh) capture.resetState();
      // This snapshot takes the place of an unfinished backfill.
      else capture.update({ backfill: null });
      const tables = this.tablesToRead(position);
      const reader = await openSnapshot(parts, tx, { kind: 'initial', tables, ...position });
      const emptied = truncates && !scope.settings['skipped.operations'].has('t') ? tables : [];
      const records = truncateRecords(parts, emptied, position.point);
      const snapshot = new InitialSnapshot(reader, position.point, reader.notifications, records);
      return { snapshot, position };
    });
  }
}
