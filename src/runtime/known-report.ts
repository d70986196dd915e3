import type { ActivityReport } from './activity.js';

export interface TableProgress {
  readonly table: string;
  readonly state: string;
  readonly rowsDone: number;
  readonly estimatedRows: number | null;
  readonly resumed?: string;
}

export interface ClientTraffic {
  readonly role: 'producer' | 'consumer' | 'admin';
  readonly clientId: string;
  readonly connections: number;
  readonly bytesIn: number;
  readonly bytesOut: number;
}

/** The records that a sink has yet to write, in the partitions whose end it knows. */
export type SinkLag = {
  readonly records: number;
  readonly partitions: readonly { readonly topic: string; readonly partition: number; readonly records: number }[];
};

/** The fields of a task's report that the metrics and the command line read. A connector gives those that it has. */
export interface KnownReport {
  readonly activity?: ActivityReport;
  readonly recordsPolled?: number;
  readonly recordsWritten?: number;
  readonly recordsSkipped?: number;
  readonly retryingAfter?: string | null;
  readonly lag?: SinkLag | null;
  readonly clients?: readonly ClientTraffic[];
  readonly phase?: string;
  readonly snapshot?: { readonly state: string; readonly tables?: readonly TableProgress[] } | null;
  readonly stream?: { readonly lagMs?: number; readonly records?: number } | null;
  readonly pendingTables?: readonly string[];
  readonly tables?: readonly { readonly lagMs?: number | null }[];
}

const listed = <T>(items: readonly T[] | undefined): readonly T[] => (Array.isArray(items) ? items : []);

export const snapshotTables = (report: KnownReport): readonly TableProgress[] => listed(report.snapshot?.tables);

/** Of the stream, or of the polled table that is furthest behind. */
export function lagMsOf({ stream, tables }: KnownReport): number | null {
  const lags = [stream, ...listed(tables)].flatMap((part) => (typeof part?.lagMs === 'number' ? part.lagMs : []));
  return lags.length > 0 ? Math.max(...lags) : null;
}
