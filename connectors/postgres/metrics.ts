import type { Config, Metric, TaskReport } from 'penstock/api';

/** A task's metrics, under the names that Debezium's example dashboard reads. */
export function metrics(config: Config, { snapshot, stream, activity, recordsSkipped }: TaskReport): Metric[] {
  const within =
    (context: string) =>
    (name: string, help: string, value: Metric['value'], moreLabels = {}): Metric => {
      const labels = { plugin: 'postgres', name: config['topic.prefix'] ?? '', context, ...moreLabels };
      return { name: `debezium_metrics_${name}`, help, labels, value };
    };
  const [inSnapshot, inStream] = [within('snapshot'), within('streaming')];
  const tables = snapshot?.tables ?? [];
  const snapshotRows = tables.reduce((sum, { rowsDone }) => sum + rowsDone, 0);
  const isSnapshotting = snapshot?.state === 'running';
  const wasInterrupted = isSnapshotting && tables.some(({ resumed }) => resumed !== undefined);
  const inCurrent = isSnapshotting ? inSnapshot : inStream;
  const idleMs = activity?.lastRecordAt ? Date.now() - Date.parse(activity.lastRecordAt) : -1;
  return [
    inStream('Connected', 'Whether the task is streaming.', Boolean(stream)),
    inStream('MilliSecondsBehindSource', 'From a commit to its being read.', stream?.lagMs),
    inCurrent('MilliSecondsSinceLastEvent', 'Since the last record.', idleMs),
    inCurrent('NumberOfEventsSkipped', 'Records that failed and were skipped.', recordsSkipped),
    inSnapshot('TotalNumberOfEventsSeen', 'Records read.', snapshotRows),
    inStream('TotalNumberOfEventsSeen', 'Records read.', stream?.records ?? 0),
    inSnapshot('SnapshotRunning', 'Whether a snapshot is under way.', isSnapshotting),
    inSnapshot('SnapshotCompleted', 'Whether this run has finished a snapshot.', snapshot?.state === 'finished'),
    inSnapshot('SnapshotAborted', 'Whether the unfinished snapshot has been interrupted.', wasInterrupted),
    inSnapshot('TotalTableCount', 'Tables in the snapshot.', tables.length),
    inSnapshot(
      'RemainingTableCount',
      'Tables still to read.',
      tables.filter(({ state }) => state !== 'finished').length,
    ),
    ...tables.map(({ table, rowsDone }) => inSnapshot('RowsScanned', 'Rows read from the table.', rowsDone, { table })),
  ];
}
