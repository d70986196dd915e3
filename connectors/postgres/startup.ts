import { sleep } from 'penstock/api';
import { type Inspection, inspect, warnOfUnusedOrder } from './inspection.js';
import { isSnapshotDue, planStart, type StartPlan, startingAt } from './position/start-plan.js';
import { type SnapshotPoint, type StoredOffset, snapshotOffset } from './position/stored-offset.js';
import type { StreamStart } from './position/stream-position.js';
import type { Lsn } from './protocol/lsn.js';
import type { Reading } from './reader.js';
import { type CatalogTable, readServerFacts, type ServerFacts } from './server/catalog.js';
import { Connection, withConnection } from './server/connection.js';
import { ensurePublication } from './server/publication.js';
import { awaitFreeSlot, createSlot, dropSlot, exportSnapshot, type Slot } from './server/slot.js';
import { readTimelines } from './server/timelines.js';
import { SnapshotNotices } from './signals/snapshot-notices.js';
import { InitialSnapshot } from './snapshot/initial-snapshot.js';
import { openSnapshot, type SnapshotRequest, type TaskParts } from './snapshot/open.js';
import { throwProblems } from './snapshot/plan.js';
import { parseProgress } from './snapshot/progress.js';
import { stampProblems } from './snapshot/stamps.js';
import { beginView, positionAfterView } from './snapshot/view.js';

/** What a task does, in this order. */
export interface Course {
  /** The first batch of a task that takes no snapshot. */
  readonly opening: Reading | null;
  readonly snapshot: InitialSnapshot | null;
  readonly stream: StreamStart | null;
  readonly tables: readonly CatalogTable[];
  readonly timeline: number;
}

const pointAt = (lsn: Lsn, server: ServerFacts): SnapshotPoint => ({ lsn, xid: server.nextXid, micros: server.micros });

async function newSnapshot(view: Connection, lsn: Lsn, isTied: boolean): Promise<SnapshotRequest> {
  return { point: pointAt(lsn, await readServerFacts(view)), isTied };
}

/** Checks the server, sets up the publication and the slot, and ties the snapshot to the stream's start. */
export class Startup {
  constructor(private readonly parts: TaskParts) {}

  async run(readStored: () => Promise<StoredOffset | null>): Promise<Course> {
    const { scope, db } = this.parts;
    const found = await inspect(db, scope);
    const { server, tables } = found;
    throwProblems(found.problems);
    const course = { opening: null, snapshot: null, stream: null, tables, timeline: 1 };

    if (!scope.settings.snapshotPolicy.streams) {
      const stored = await readStored();
      if (!isSnapshotDue(scope.settings, stored)) return course;
      await this.checkSnapshot(found);
      if (stored?.snapshot === 'unfinished')
        scope.log.warn('With no stream to catch up from, the unfinished snapshot starts again.');
      const begin = (view: Connection) => beginView(view, null).then(() => newSnapshot(view, server.walEnd, false));
      return { ...course, snapshot: (await this.openSnapshot(begin)).snapshot };
    }

    const slot = await awaitFreeSlot(db, scope);
    // Only now: until it let go of the slot, the last owner could store and confirm a later offset.
    const stored = await readStored();
    const { current: timeline, forks } = await readTimelines(scope, stored?.timeline);
    const plan = planStart(scope, stored, slot, server, forks);
    if (plan.snapshot) await this.checkSnapshot(found);
    else warnOfUnusedOrder(scope, found);
    await ensurePublication(db, scope, tables);
    if (slot?.invalidated) await dropSlot(db, scope);

    const { streamFrom } = plan;
    if (plan.snapshot) {
      const begun = await this.openSnapshot((view) =>
        typeof streamFrom === 'object'
          ? this.repeatView(view, streamFrom.lsn, stored)
          : this.tieView(view, streamFrom, slot, server),
      );
      return {
        ...course,
        timeline,
        snapshot: begun.snapshot,
        stream: streamAfter(plan, begun.snapshot, begun.request),
      };
    }
    const stream =
      typeof streamFrom === 'object'
        ? streamFrom
        : startingAt((await withConnection(scope, 'replication', (link) => createSlot(link, scope, server))).lsn);
    const offset = stored ? null : snapshotOffset(pointAt(stream.lsn, server), 'skipped');
    const records = new SnapshotNotices(scope).skipped();
    const opening = { records, offset, storeNow: offset !== null, endsTransaction: true };
    return { ...course, timeline, stream, opening: offset || records.length > 0 ? opening : null };
  }

  /** Before a slot or a publication is made. */
  private async checkSnapshot({ snapshot }: Inspection): Promise<void> {
    const { scope, db, context } = this.parts;
    throwProblems(snapshot.problems);
    throwProblems(await stampProblems(db, scope, context, snapshot.tables));
  }

  /** Begins a view that holds exactly what committed before the stream's start. */
  private tieView(
    view: Connection,
    start: 'new' | 'now',
    slot: Slot | null,
    server: ServerFacts,
  ): Promise<SnapshotRequest> {
    const { scope } = this.parts;
    return withConnection(scope, 'replication', async (link) => {
      const exported = start === 'new' ? await createSlot(link, scope, server) : await exportSnapshot(link, scope);
      await beginView(view, exported?.name ?? null);
      if (exported) return newSnapshot(view, exported.lsn, true);
      scope.log.warn('The server has no replication slot to spare, so some changes will repeat rows of the snapshot.');
      return newSnapshot(view, slot?.confirmedLsn ?? 0, false);
    });
  }

  /** Begins a view that is later than the stream's start, and goes on with the earlier snapshot if there is one. */
  private async repeatView(view: Connection, start: Lsn, stored: StoredOffset | null): Promise<SnapshotRequest> {
    const { scope, db } = this.parts;
    await beginView(view, null);
    const earlier = stored?.interrupted;
    const progress = earlier?.point.lsn === start ? parseProgress(earlier.progress) : null;
    if (earlier && progress) {
      const interruption = { progress, from: start, until: await positionAfterView(db) };
      return { point: earlier.point, isTied: true, interruption };
    }
    if (stored?.snapshot === 'unfinished') {
      scope.log.warn('The stored offset does not say how far the unfinished snapshot got, so it starts again.');
    }
    return newSnapshot(view, start, false);
  }

  private async openSnapshot(
    begin: (view: Connection) => Promise<SnapshotRequest>,
  ): Promise<{ snapshot: InitialSnapshot; request: SnapshotRequest }> {
    const { scope } = this.parts;
    await sleep(scope.settings['snapshot.delay.ms'], scope.signal);
    const view = await Connection.open(scope);
    const request = await begin(view).catch(async (error: unknown) => {
      await view.close();
      throw error;
    });
    const reader = await openSnapshot(this.parts, view, request);
    return { snapshot: new InitialSnapshot(reader, request.point, new SnapshotNotices(scope)), request };
  }
}

function streamAfter({ streamFrom }: StartPlan, snapshot: InitialSnapshot, request: SnapshotRequest): StreamStart {
  const { point, interruption } = request;
  const start = typeof streamFrom === 'object' ? streamFrom : startingAt(point.lsn);
  const mayMissRows = snapshot.reader.tables.some((table) => table.resumed === 'convergent' && table.startsAfter);
  return interruption && mayMissRows ? { ...start, rereadToastUntil: interruption.until } : start;
}
