import { sleep } from 'penstock/api';
import type { EventContext } from './events/event-context.js';
import { inspect } from './inspection.js';
import { isSnapshotDue, planStart, type StartPlan, startingAt } from './position/start-plan.js';
import { type SnapshotPoint, type StoredOffset, snapshotOffset } from './position/stored-offset.js';
import type { StreamStart } from './position/stream-position.js';
import type { Lsn } from './protocol/lsn.js';
import type { Reading } from './reader.js';
import type { Scope } from './scope.js';
import { type CatalogTable, readCapturedTables, readServerFacts, type ServerFacts } from './server/catalog.js';
import { Connection, type Queryable, withConnection } from './server/connection.js';
import { ensurePublication } from './server/publication.js';
import { awaitFreeSlot, createSlot, dropSlot, exportSnapshot, type Slot } from './server/slot.js';
import { ORDER_COLUMNS } from './snapshot/order.js';
import { planSnapshot, throwProblems } from './snapshot/plan.js';
import { SnapshotReader } from './snapshot/snapshot-reader.js';
import { beginView, holdTables } from './snapshot/view.js';

/** What a task does, in this order. */
export interface Course {
  /** The first offset of a connector that takes no snapshot. */
  readonly opening: Reading | null;
  readonly snapshot: SnapshotReader | null;
  readonly stream: StreamStart | null;
  readonly tables: readonly CatalogTable[];
}

const pointAt = (lsn: Lsn, server: ServerFacts): SnapshotPoint => ({ lsn, xid: server.nextXid, micros: server.micros });

/** Checks the server, sets up the publication and the slot, and ties the snapshot to the stream's start. */
export class Startup {
  constructor(
    private readonly scope: Scope,
    private readonly events: EventContext,
    private readonly db: Queryable,
  ) {}

  async run(stored: StoredOffset | null): Promise<Course> {
    const { scope, db } = this;
    const { settings, log } = scope;
    const { server, tables, problems, snapshotProblems } = await inspect(db, scope);
    throwProblems(problems);
    const course = { opening: null, snapshot: null, stream: null, tables };

    if (settings['snapshot.mode'] === 'initial_only') {
      if (!isSnapshotDue(settings, stored)) return course;
      throwProblems(snapshotProblems);
      const { snapshot } = await this.openSnapshot((view) => beginView(view, null).then(() => server.walEnd));
      return { ...course, snapshot };
    }

    const slot = await awaitFreeSlot(db, scope);
    const plan = planStart(scope, stored, slot);
    if (plan.snapshot) throwProblems(snapshotProblems);
    for (const { key, message } of snapshotProblems)
      if (key === ORDER_COLUMNS) log.warn(`${message} No snapshot is due.`);
    await ensurePublication(db, scope, tables);
    if (slot?.invalidated) await dropSlot(db, scope);

    if (plan.snapshot) {
      const { snapshot, lsn } = await this.openSnapshot((view) => this.tieToStream(view, plan, slot, server));
      return { ...course, snapshot, stream: startingAt(lsn) };
    }
    const stream =
      typeof plan.streamFrom === 'object'
        ? plan.streamFrom
        : startingAt((await withConnection(scope, 'replication', (link) => createSlot(link, scope, server))).lsn);
    const offset = snapshotOffset(pointAt(stream.lsn, server), 'skipped');
    return { ...course, stream, opening: stored ? null : { records: [], offset, storeNow: true } };
  }

  /** Begins the view, and returns where streaming must start so that nothing after the view is missed. */
  private async tieToStream(
    view: Connection,
    { streamFrom }: StartPlan,
    slot: Slot | null,
    server: ServerFacts,
  ): Promise<Lsn> {
    const { scope } = this;
    if (typeof streamFrom === 'object') {
      await beginView(view, null);
      return streamFrom.lsn;
    }
    return withConnection(scope, 'replication', async (link) => {
      const exported = streamFrom === 'new' ? await createSlot(link, scope, server) : await exportSnapshot(link, scope);
      await beginView(view, exported);
      if (exported) return exported.lsn;
      scope.log.warn('The server has no replication slot to spare, so some changes will repeat rows of the snapshot.');
      return slot?.confirmedLsn ?? 0;
    });
  }

  private async openSnapshot(
    begin: (view: Connection) => Promise<Lsn>,
  ): Promise<{ snapshot: SnapshotReader; lsn: Lsn }> {
    const { scope } = this;
    await sleep(scope.settings['snapshot.delay.ms'], scope.signal);
    const view = await Connection.open(scope);
    try {
      const lsn = await begin(view);
      // Planned again, for the tables as the view has them.
      const { scans, problems } = await planSnapshot(this.db, scope, await readCapturedTables(view, scope.settings));
      throwProblems(problems);
      await holdTables(view, scope, scans);
      const point = pointAt(lsn, await readServerFacts(view));
      return { snapshot: new SnapshotReader(scope, this.events, view, scans, point), lsn };
    } catch (error) {
      await view.close();
      throw error;
    }
  }
}
