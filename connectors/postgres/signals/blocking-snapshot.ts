import { type ConnectRecord, messageOf, RetriableError } from 'penstock/api';
import type { StreamPosition } from '../position/stream-position.js';
import { readServerFacts } from '../server/catalog.js';
import { Connection } from '../server/connection.js';
import { Visibility } from '../server/visibility.js';
import { openSnapshot, type TaskParts } from '../snapshot/open.js';
import type { SnapshotReader } from '../snapshot/snapshot-reader.js';
import { beginView } from '../snapshot/view.js';
import type { Agenda, Job } from './agenda.js';
import { SnapshotNotices } from './snapshot-notices.js';

const RETRY_MS = 200;

/** Takes the agenda's blocking snapshots, with the stream held still. One that is interrupted starts again. */
export class BlockingSnapshots {
  private running: { readonly reader: SnapshotReader; readonly notices: SnapshotNotices } | null = null;
  private notBefore = 0;

  constructor(
    private readonly parts: TaskParts,
    private readonly position: StreamPosition,
    private readonly agenda: Agenda,
  ) {}

  get reader(): SnapshotReader | null {
    return this.running?.reader ?? null;
  }

  get isDue(): boolean {
    return this.agenda.state.blocking.length > 0 && performance.now() >= this.notBefore;
  }

  async step(records: ConnectRecord[]): Promise<void> {
    const { log, signal } = this.parts.scope;
    const [jobs = [], ...later] = this.agenda.state.blocking;
    try {
      this.running ??= await this.open(jobs);
      if (!this.running) return;
      const { reader, notices } = this.running;
      records.push(...(await reader.poll()));
      notices.append(records, reader);
      if (!reader.isFinished) return;
    } catch (error) {
      if (signal.aborted || error instanceof RetriableError) throw error;
      log.error(`The blocking snapshot of ${jobs.map((job) => job.table).join(', ')} is given up. ${messageOf(error)}`);
    }
    await this.close();
    this.agenda.update({ blocking: later });
  }

  async close(): Promise<void> {
    await this.reader?.close();
    this.running = null;
  }

  /** Null if the view would be older than changes that have been sent. */
  private async open(jobs: readonly Job[]): Promise<BlockingSnapshots['running']> {
    const { parts, position } = this;
    const view = await Connection.open(parts.scope);
    try {
      await beginView(view, null);
      if (!position.recentCommits.areSeenBy(await Visibility.read(view))) {
        this.notBefore = performance.now() + RETRY_MS;
        await view.close();
        return null;
      }
      const server = await readServerFacts(view);
      const point = {
        lsn: position.boundary,
        previousCommit: position.previousCommit,
        xid: server.nextXid,
        micros: server.micros,
      };
      const choice = new Map(jobs.map((job) => [job.table, job.filter]));
      const reader = await openSnapshot(parts, view, { point, isTied: false, choice });
      return { reader, notices: new SnapshotNotices(parts.scope) };
    } catch (error) {
      await view.close();
      throw error;
    }
  }
}
