// Optional: what a task says of itself at `/penstock/connectors/{name}` and `/metrics`.
import type { RequestedSnapshot } from './resend.js';
import type { Config } from './settings.js';

/** Facts for people, served as JSON. */
export type Report = { readonly [name: string]: ReportValue | undefined };
export type ReportValue = string | number | boolean | null | Report | readonly ReportValue[];

export type SnapshotTableProgress = Report & {
  readonly table: string;
  readonly state: 'waiting' | 'reading' | 'finished';
  readonly rowsDone: number;
  readonly estimatedRows: number | null;
  /** How the table was taken up again, if its snapshot was interrupted. */
  readonly resumed?: string;
};

export type SnapshotProgress = Report & {
  readonly state: 'running' | 'finished';
  readonly tables?: readonly SnapshotTableProgress[];
};

export type StreamProgress = Report & { readonly lagMs?: number; readonly records?: number };

/** Something that an operator should act on. A task lists it for as long as it holds. */
export type Problem = {
  /** Names the kind of problem, and stays the same from release to release. */
  readonly code: string;
  /** In ISO 8601. */
  readonly since: string;
  readonly message: string;
  readonly remedy: string;
  /** What would end the problem, if it is run on the connector's database. */
  readonly sql?: string;
};

/** The members of a task's own report that the metrics, the console and the command line understand. */
export type TaskProgress = Report & {
  /** The phase `finished` ends a preview. */
  readonly phase?: string;
  /** Whether a source has read all that there is for now. That also ends a preview. */
  readonly isCaughtUp?: boolean;
  /** These make the connector unhealthy, in `penstock status`, the metrics and the console. */
  readonly problems?: readonly Problem[];
  readonly snapshot?: SnapshotProgress | null;
  readonly stream?: StreamProgress | null;
  readonly requestedSnapshots?: readonly RequestedSnapshot[];
  /** The tables whose rows are still to be sent. */
  readonly pendingTables?: readonly string[];
  readonly tables?: readonly (Report & { readonly lagMs?: number | null })[];
};

export type ActivityReport = {
  readonly state: 'starting' | 'working' | 'idle' | 'stalled' | 'paused';
  /** Continues the sentence "The task waits for". Set when the task is starting or stalled. */
  readonly waitingFor: string | null;
  readonly waitingSince: string | null;
  readonly lastRecordAt: string | null;
};

export type ClientTraffic = {
  readonly role: 'producer' | 'consumer' | 'admin';
  readonly clientId: string;
  readonly connections: number;
  readonly bytesIn: number;
  readonly bytesOut: number;
};

/** The records that a sink has yet to write, in the partitions whose end is known. */
export type SinkLag = {
  readonly records: number;
  /** The age of the oldest of them, by its timestamp. */
  readonly seconds: number;
  readonly partitions: readonly { readonly topic: string; readonly partition: number; readonly records: number }[];
};

/** A place where Kafka no longer had a partition's records. Offsets are text, since they have 64 bits. */
export type LogGap = {
  readonly topic: string;
  readonly partition: number;
  /** The records were deleted before they were read, or lost by a leader, or deleted with their topic. */
  readonly cause: 'retention' | 'truncation' | 'recreation';
  /** Where the task was, and where it went on. */
  readonly offset: string;
  readonly resumedAt: string;
  readonly time: string;
};

/** A partition whose next record a sink cannot write yet, while its other partitions go on. */
export type HeldTopic = {
  readonly topic: string;
  readonly partition: number;
  readonly offset: number;
  readonly since: string;
  readonly code: string;
  readonly message: string;
  readonly remedy: string;
  /** What would let the sink go on, if it is run on the destination. */
  readonly sql: string | null;
};

/** A task's own report, with what the worker adds to it. */
export type TaskReport = TaskProgress & {
  readonly activity?: ActivityReport;
  readonly recordsPolled?: number;
  readonly recordsWritten?: number;
  readonly recordsSkipped?: number;
  /** When the first record was skipped, and why the latest was. */
  readonly skips?: { readonly since: string; readonly latest: string } | null;
  /** How many of a sink's topics exist, and since when that is known. */
  readonly subscription?: { readonly topics: number; readonly since: string } | null;
  readonly missingTopics?: readonly string[];
  /** The failure that the task is waiting out. */
  readonly retryingAfter?: string | null;
  readonly lag?: SinkLag | null;
  readonly gaps?: readonly LogGap[];
  readonly heldTopics?: readonly HeldTopic[];
  readonly clients?: readonly ClientTraffic[];
};

export interface ReportingTask {
  /** What the task is doing. May be called at any time, and must not wait. */
  report?(): TaskProgress | Report;
}

export interface WaitReporting {
  /**
   * Says what holds up the pending start or poll, so that the task shows as stalled instead of idle. The text
   * continues the sentence "The task waits for", and holds until that call settles or null withdraws it.
   */
  reportWait?(what: string | null): void;
}

/** One series of a Prometheus gauge. A series without a value is left out, and series with equal labels add up. */
export interface Metric {
  readonly name: string;
  readonly help: string;
  readonly labels: Readonly<Record<string, string | number>>;
  readonly value: number | boolean | undefined;
}

export interface ConnectorMetrics {
  /** Called for each running task and instance at each scrape. Both arguments have placeholders in place of secrets. */
  metrics?(config: Config, report: TaskReport): readonly Metric[];
}
