import type { ConnectRecord } from 'penstock/api';
import type { Scope } from '../config/scope.js';
import { Notifier } from '../events/notifier.js';
import type { TableProgress } from './progress.js';
import type { SnapshotReader } from './snapshot-reader.js';

/** Watches an initial or blocking snapshot, and announces what each of its batches has brought about. */
export class SnapshotNotifications {
  private readonly notifier: Notifier;
  private readonly begun = new Set<TableProgress>();
  private names: string | null = null;
  private unfinished: Set<TableProgress> | null = null;

  constructor(scope: Scope) {
    this.notifier = new Notifier(scope, 'Initial Snapshot');
  }

  /** Call it after each poll of the snapshot, with that poll's records. */
  append(records: ConnectRecord[], { tables, isFinished }: Pick<SnapshotReader, 'tables' | 'isFinished'>): void {
    const { notifier } = this;
    if (!notifier.isEnabled) return;
    this.names ??= tables.map(({ scan }) => scan.name).join();
    const all = { data_collections: this.names };
    if (!this.unfinished) {
      this.unfinished = new Set(tables);
      notifier.notify(records, 'STARTED');
      notifier.notify(records, 'DATA_COLLECTIONS_RESOLVED', all);
    }
    for (const table of this.unfinished) {
      const { name } = table.scan;
      const isDone = table.isFinished || isFinished;
      if ((isDone || table.rows > 0) && !this.begun.has(table)) {
        this.begun.add(table);
        notifier.notify(records, 'IN_PROGRESS', { current_collection_in_progress: name, ...all });
      }
      if (!isDone) continue;
      this.unfinished.delete(table);
      const outcome = { scanned_collection: name, total_rows_scanned: String(table.rows), ...all, status: 'SUCCEEDED' };
      notifier.notify(records, 'TABLE_SCAN_COMPLETED', outcome);
    }
    if (isFinished) notifier.notify(records, 'COMPLETED');
  }
}
