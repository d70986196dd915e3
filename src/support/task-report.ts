// A plugin in JavaScript may put anything in its report, so these readers check what they take from one.
import type { SnapshotTableProgress, TaskReport } from '../api/index.js';
import type { LogGap } from '../api/report.js';

const listed = <T>(items: readonly T[] | undefined): readonly T[] => (Array.isArray(items) ? items : []);

export const snapshotTables = (report: TaskReport): readonly SnapshotTableProgress[] => listed(report.snapshot?.tables);

/** The lag of the stream, or of the polled table that is furthest behind. */
export function lagMsOf({ stream, tables }: TaskReport): number | null {
  const lags = [stream, ...listed(tables)].flatMap((part) => (typeof part?.lagMs === 'number' ? part.lagMs : []));
  return lags.length > 0 ? Math.max(...lags) : null;
}

export function describeGap({ topic, partition, cause, offset, resumedAt }: LogGap): string {
  const name = `${topic}-${partition}`;
  switch (cause) {
    case 'retention':
      return `Kafka deleted records of ${name} before they were read: offsets ${offset} to ${BigInt(resumedAt) - 1n} were skipped.`;
    case 'truncation':
      return `Kafka has lost records of ${name}: its log no longer matched at offset ${offset}, and goes on from ${resumedAt}.`;
    case 'recreation':
      return `The topic of ${name} was deleted and made again: any records from offset ${offset} on went with it.`;
  }
}
