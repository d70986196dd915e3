import type { ConnectRecord } from 'penstock/api';
import type { TaskBatch } from '../events/batch.js';
import { type SnapshotPoint, snapshotOffset, unfinishedOffset } from '../position/stored-offset.js';
import { ProgressText } from './progress.js';
import type { SnapshotNotifications, SnapshotReader } from './snapshot-reader.js';

/** The snapshot that a task begins with. Each batch's offset tells another task how to go on after it. */
export class InitialSnapshot {
  private hasBegun = false;
  private readonly progress: ProgressText;

  constructor(
    readonly reader: SnapshotReader,
    private readonly point: SnapshotPoint,
    private readonly notifications: SnapshotNotifications,
    private readonly truncates: readonly ConnectRecord[] = [],
  ) {
    this.progress = new ProgressText(reader.tables);
  }

  async poll(): Promise<TaskBatch> {
    const { reader, point } = this;
    // No row goes out before an offset is stored that says where the stream must start.
    const isOpening = !this.hasBegun;
    this.hasBegun = true;
    const records = isOpening ? [...this.truncates] : await reader.poll();
    this.notifications.append(records, reader);
    const offset = reader.isFinished
      ? snapshotOffset(point, 'finished')
      : unfinishedOffset(point, this.progress.current());
    return { records, offset, storeNow: isOpening || reader.isFinished, endsTransaction: true };
  }
}
