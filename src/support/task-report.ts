// A plugin in JavaScript may put anything in its report, so these readers check what they take from one.
import type { Problem, RequestedSnapshot, SnapshotTableProgress, TaskReport } from '../api/index.js';
import type { LogGap } from '../api/report.js';

const listed = <T>(items: readonly T[] | undefined): readonly T[] => (Array.isArray(items) ? items : []);

export const snapshotTables = (report: TaskReport): readonly SnapshotTableProgress[] => listed(report.snapshot?.tables);

export const requestedSnapshots = (report: TaskReport): RequestedSnapshot[] =>
  listed(report.requestedSnapshots).filter((snapshot) => Array.isArray(snapshot?.tables));

/** `kind` is one of a catalog's `codes`, and `since` is in milliseconds since 1970. */
export function problemOf(kind: Pick<Problem, 'code' | 'remedy'>, message: string, since: number): Problem {
  return { code: kind.code, since: new Date(since).toISOString(), message, remedy: kind.remedy };
}

export function reportedProblems({ problems }: TaskReport): Problem[] {
  return listed(problems).flatMap((problem) => {
    const { code, since, message, remedy = '', sql } = problem ?? {};
    if (typeof code !== 'string' || typeof message !== 'string') return [];
    const checked = problemOf({ code, remedy: String(remedy) }, message, Date.parse(since) || Date.now());
    return typeof sql === 'string' ? { ...checked, sql } : checked;
  });
}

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
