// What the routes of health give.
import type { Holding, Problem } from '../../api/index.js';
import type { ActivityReport, SinkLag } from '../../api/report.js';
import type { JobState } from '../../storage/status-records.js';

/** A problem of a connector, or of the cluster. `task` and `worker_id` say where it is, if it has such a place. */
export type PlacedProblem = Problem & { readonly task?: number; readonly worker_id?: string };

/** A member is null where it does not apply, or is not known. */
export interface Lag {
  /** The records that a sink has yet to write. */
  readonly records: number | null;
  /** The age of the oldest record that a sink has yet to write, or how far a source's reading is behind. */
  readonly seconds: number | null;
  /** How much of its log a source has not confirmed. */
  readonly bytes: number | null;
}

/** `UNREACHABLE` stands in for the stored state while the worker does not answer. */
export type ObservedState = JobState | 'UNREACHABLE';

export interface TaskSummary {
  readonly id: number;
  readonly state: ObservedState;
  readonly worker_id: string | null;
  readonly activity: ActivityReport['state'] | null;
  readonly phase: string | null;
  /** The records read or written since the task started. Those that a sink skipped are not among them. */
  readonly records: number | null;
  readonly skipped: number | null;
}

export interface ConnectorSummary {
  readonly name: string;
  readonly type: 'source' | 'sink' | 'unknown';
  readonly class: string;
  readonly state: ObservedState;
  readonly worker_id: string | null;
  readonly tasks: readonly TaskSummary[];
  /** Empty if the connector is healthy. */
  readonly problems: readonly PlacedProblem[];
  /** The sums over the tasks that answered. */
  readonly records: number | null;
  readonly skipped: number | null;
  readonly lag: Lag;
  /** The topics that a source has written, or that a sink reads. */
  readonly topics: readonly string[];
  readonly dead_letter_topic: string | null;
}

export interface WorkerSummary {
  readonly worker_id: string;
  readonly leader: boolean;
  readonly reachable: boolean;
}

export interface ClusterHealth {
  /** The answering worker's clock, which the problems' `since` can be compared with. */
  readonly time: string;
  /** The problems of the cluster itself. The connectors that they hold up list them too. */
  readonly problems: readonly PlacedProblem[];
  readonly workers: readonly WorkerSummary[];
  /** By name. */
  readonly connectors: readonly ConnectorSummary[];
}

/** What a worker says of a connector instance or a task that it runs. */
export interface JobHealth extends Pick<TaskSummary, 'activity' | 'phase' | 'records' | 'skipped'> {
  readonly connector: string;
  /** -1 for the connector's instance. */
  readonly task: number;
  readonly problems: readonly Problem[];
  readonly sinkLag: SinkLag | null;
  readonly sourceLagMs: number | null;
  /** Null unless this is the instance of a source, and the source has answered. */
  readonly holdings: readonly Omit<Holding, 'description'>[] | null;
}

export interface WorkerHealth {
  readonly problems: readonly Problem[];
  readonly leader: boolean;
  /** The ids of the other workers that this one knows to be in the group. */
  readonly peers: readonly string[];
  readonly jobs: readonly JobHealth[];
}
