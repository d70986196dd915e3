import { type OffsetMap, sleep } from 'penstock/api';
import type { TaskParts } from './capture/capture.js';
import { Capture } from './capture/capture.js';
import { type CapturedTable, withLeaves } from './capture/captured-table.js';
import { someNames } from './capture/publication-plan.js';
import { waitingOids } from './capture/state.js';
import type { StoredState } from './capture/stored-state.js';
import { snapshotsTable } from './config/filters.js';
import { throwProblems } from './config/settings.js';
import type { Reading } from './events/batch.js';
import { isSnapshotDue, planStart, type StartPlan, startingAt } from './position/start-plan.js';
import { readOffset, type SnapshotPoint, type StoredOffset, snapshotOffset } from './position/stored-offset.js';
import type { StreamStart } from './position/stream-position.js';
import { formatLsn, type Lsn } from './protocol/lsn.js';
import { readServerFacts, type ServerFacts } from './server/catalog.js';
import { type Connection, withConnection } from './server/connection.js';
import { awaitFreeSlot, checkWithinWal, createSlot, dropSlot, exportSnapshot, type Slot } from './server/slot.js';
import { readTimelines } from './server/timelines.js';
import { InitialSnapshot } from './snapshot/initial-snapshot.js';
import { SnapshotNotices } from './snapshot/notifications.js';
import { openSnapshot, type SnapshotRequest } from './snapshot/open.js';
import { parseProgress } from './snapshot/progress.js';
import { type SnapshotReader, truncateRecords } from './snapshot/snapshot-reader.js';
import { stampProblems } from './snapshot/timestamps.js';
import { beginView, positionAfterView, withView } from './snapshot/transaction.js';
import { resumeBackfill } from './stream/backfill.js';
import { inspectSnapshot, serverProblems } from './validation.js';

/** What a task does, in this order. */
export interface StartupResult {
  readonly capture: Capture;
  /** The first batch of a task that takes no snapshot. */
  readonly opening: Reading | null;
  readonly snapshot: InitialSnapshot | null;
  /** One that the last run left unfinished. */
  readonly backfill: SnapshotReader | null;
  readonly stream: StreamStart | null;
  readonly timeline: number;
}

/** Where a view stands in the stream. */
type ViewPosition = Pick<SnapshotRequest, 'point' | 'isTied' | 'interruption'>;

const pointAt = (lsn: Lsn, server: ServerFacts): SnapshotPoint => ({ lsn, xid: server.nextXid, micros: server.micros });

async function newSnapshot(view: Connection, lsn: Lsn, isTied: boolean): Promise<ViewPosition> {
  return { point: pointAt(lsn, await readServerFacts(view)), isTied };
}

/** A resumed table may have missed rows that moved across the cursor, so the changes until then must be whole. */
function afterResume(start: StreamStart, { tables }: SnapshotReader, until: Lsn | undefined): StreamStart {
  const mayMissRows = tables.some((table) => table.resumed === 'convergent' && table.startsAfter);
  return until !== undefined && mayMissRows ? { ...start, rereadToastUntil: until } : start;
}

/** Checks the server, sets up the publication and the slot, and ties the snapshot to the stream's start. */
export async function startUp(
  parts: Omit<TaskParts, 'capture'>,
  storedState: StoredState,
  readStoredOffset: () => Promise<OffsetMap | null>,
): Promise<StartupResult> {
  const { scope, db, context } = parts;
  const { streams } = scope.settings.snapshotPolicy;
  throwProblems(await serverProblems(db, scope));
  const slot = streams ? await awaitFreeSlot(db, scope) : null;
  // Only now: until it let go of the slot, the last owner could store and confirm a later offset.
  const offset = await readStoredOffset();
  const state = streams ? await storedState.read(offset, context) : null;
  const capture = await Capture.open(scope, db, { state, hasOffset: offset !== null });
  const startup = new Startup({ ...parts, capture }, offset);
  const nothing = { capture, opening: null, snapshot: null, backfill: null, stream: null, timeline: 1 };
  return { ...nothing, ...(await (streams ? startup.withStream(slot) : startup.withoutStream())) };
}

class Startup {
  private readonly stored: StoredOffset | null;
  private readonly server: ServerFacts;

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
    const begin = (view: Connection) => beginView(view, null).then(() => newSnapshot(view, server.walEnd, false));
    const { snapshot } = await this.openSnapshot(begin, { isFresh: true, truncates: isRepeated });
    return { snapshot };
  }

  async withStream(slot: Slot | null): Promise<Partial<StartupResult>> {
    const { scope, db, capture } = this.parts;
    const { stored, server } = this;
    const { current: timeline, forks } = await readTimelines(scope, stored?.timeline);
    const plan = planStart(scope, stored, slot, server, forks);
    const { streamFrom } = plan;
    const isFresh = typeof streamFrom !== 'object' || stored === null;
    await this.check(plan.snapshot);
    await capture.publish(isFresh);
    if (slot?.invalidated) await dropSlot(db, scope);
    // A standby that has come back behind the position would give a view that lacks changes from before it.
    if (typeof streamFrom === 'object') checkWithinWal(scope.settings, server, streamFrom.lsn);
    if (plan.snapshot) return { timeline, ...(await this.snapshotThenStream(plan, slot, isFresh)) };

    const start =
      typeof streamFrom === 'object'
        ? streamFrom
        : startingAt(
            (await withConnection(scope, 'replication', (replication) => createSlot(replication, scope, server))).lsn,
          );
    if (isFresh) capture.startAfresh();
    const resumed = await resumeBackfill(this.parts, this.offset);
    const stream = resumed ? afterResume(start, resumed.reader, resumed.until) : start;
    const offset = stored ? null : snapshotOffset(pointAt(stream.lsn, server), 'skipped');
    const records = new SnapshotNotices(scope).skipped();
    const opening =
      offset || records.length > 0 ? { records, offset, storeNow: offset !== null, endsTransaction: true } : null;
    return { timeline, stream, opening, backfill: resumed?.reader ?? null };
  }

  /** Before a slot or a publication is made. */
  private async check(isSnapshotDue: boolean): Promise<void> {
    const { scope, db, context, capture } = this.parts;
    const { tables, problems, warnings } = await inspectSnapshot(db, scope, capture, isSnapshotDue);
    for (const warning of warnings) scope.log.warn(warning);
    const { tables: captured, unpublished } = capture.plan;
    if (unpublished.length > 0) {
      const publication = scope.settings['publication.name'];
      scope.log.warn(
        `The publication ${publication} lacks these tables, so they are not captured: ${someNames(unpublished)}.`,
      );
    } else if (captured.length === 0) {
      scope.log.warn('No table is captured. Check table.include.list and the other filters.');
    }
    await capture.throwIfUnfit(problems);
    if (isSnapshotDue) throwProblems(await stampProblems(db, scope, context, tables));
  }

  private async snapshotThenStream({ streamFrom, followsGap }: StartPlan, slot: Slot | null, isFresh: boolean) {
    const begin = (view: Connection): Promise<ViewPosition> =>
      typeof streamFrom === 'object' ? this.repeatView(view, streamFrom.lsn) : this.tieView(view, streamFrom, slot);
    const { snapshot, position } = await this.openSnapshot(begin, { isFresh, truncates: followsGap === true });
    const start = typeof streamFrom === 'object' ? streamFrom : startingAt(position.point.lsn);
    return { snapshot, stream: afterResume(start, snapshot.reader, position.interruption?.until) };
  }

  /** Begins a view that holds exactly what committed before the stream's start. */
  private tieView(view: Connection, start: 'new' | 'now', slot: Slot | null): Promise<ViewPosition> {
    const { scope } = this.parts;
    return withConnection(scope, 'replication', async (replication) => {
      const exported =
        start === 'new' ? await createSlot(replication, scope, this.server) : await exportSnapshot(replication, scope);
      await beginView(view, exported?.name ?? null);
      if (exported) return newSnapshot(view, exported.lsn, true);
      scope.log.warn('The server has no replication slot to spare, so some changes will repeat rows of the snapshot.');
      return newSnapshot(view, slot?.confirmedLsn ?? 0, false);
    });
  }

  /** Begins a view that is later than the stream's start, and goes on with the earlier snapshot if there is one. */
  private async repeatView(view: Connection, start: Lsn): Promise<ViewPosition> {
    const { scope, db } = this.parts;
    await beginView(view, null);
    const earlier = this.stored?.interrupted;
    const progress = earlier?.point.lsn === start ? parseProgress(earlier.progress) : null;
    if (earlier && progress) {
      const cutoff = { until: formatLsn(start), visibility: null };
      const interruption = { progress, cutoff, firstXid: earlier.point.xid, until: await positionAfterView(db) };
      return { point: earlier.point, isTied: true, interruption };
    }
    if (this.stored?.snapshot === 'unfinished') {
      scope.log.warn('The stored offset does not say how far the unfinished snapshot got, so it starts again.');
    }
    return newSnapshot(view, start, false);
  }

  /** What is waiting for a backfill is left to that. */
  private tablesToRead({ isTied }: ViewPosition): CapturedTable[] {
    const { scope, capture } = this.parts;
    return capture.plan.tables.flatMap((table) => {
      if (!snapshotsTable(scope.settings, table)) return [];
      if (!isTied && capture.plan.publication && table.recordKey.length === 0) {
        capture.resend(table, 'truncate', 'it has no key, and the stream would repeat rows of this snapshot');
      }
      const state = capture.stateOf(table);
      const waiting = waitingOids(state);
      const part = withLeaves(table, ({ oid }) => !waiting.has(oid));
      return state?.resend === 'truncate' || (waiting.size > 0 && part.leaves.length === 0) ? [] : [part];
    });
  }

  /** `truncates` empties the topics first, since they hold rows that may be gone. */
  private async openSnapshot(
    begin: (view: Connection) => Promise<ViewPosition>,
    { isFresh, truncates }: { isFresh: boolean; truncates: boolean },
  ): Promise<{ snapshot: InitialSnapshot; position: ViewPosition }> {
    const { parts } = this;
    const { scope, capture } = parts;
    await sleep(scope.settings['snapshot.delay.ms'], scope.signal);
    return withView(scope, async (view) => {
      const position = await begin(view);
      await capture.refreshIn(view);
      if (isFresh) capture.startAfresh();
      // This snapshot takes the place of an unfinished backfill.
      else capture.update({ backfill: null });
      const tables = this.tablesToRead(position);
      const reader = await openSnapshot(parts, view, { kind: 'initial', tables, ...position });
      const emptied = truncates && !scope.settings['skipped.operations'].has('t') ? tables : [];
      const records = truncateRecords(parts, emptied, position.point);
      return { snapshot: new InitialSnapshot(reader, position.point, new SnapshotNotices(scope), records), position };
    });
  }
}
