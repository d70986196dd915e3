import type { StopMode } from '../runtime/task/task-control.js';
import type { ConfigStore } from '../storage/config-store.js';
import { configuredJobs, type JobId } from './job-id.js';

/** The outcome of the last rebalance. */
export interface GroupView {
  readonly isLeader: boolean;
  readonly leaderUrl: string;
  /** Whether calls between workers carry signatures. */
  readonly signed: boolean;
  /** The other workers that this one knows of: all of them for the leader, and otherwise the leader. */
  readonly peerUrls: readonly string[];
  /** The worker that runs a job. Only the leader knows this. */
  ownerUrl(job: JobId): string | null;
}

/** The work that this worker runs. */
export interface Workload {
  readonly held: ReadonlySet<JobId>;
  /** Runs exactly these jobs. Resolves once all others have stopped. */
  hold(jobs: ReadonlySet<JobId>, mode?: StopMode): Promise<void>;
}

/** Decides what this worker runs, and who may write configs. */
export interface Coordination {
  readonly generation: number;
  /** Whether this worker leads, and is sure of its place in the group. */
  readonly isLeading: boolean;
  /** The group as it last settled, which may be out of date. */
  readonly lastView: GroupView | null;
  /** Resolves after the first assignment. */
  start(workload: Workload, signal: AbortSignal): Promise<void>;
  requestRebalance(): void;
  /** Drops the work at once if another worker may have it by now. */
  checkLease(): void;
  /** Waits for any rebalance that is under way, or due, to end. */
  settled(signal: AbortSignal): Promise<GroupView>;
  /** Stops the work, and only then gives it up. */
  stop(): Promise<void>;
}

/** A standalone worker leads itself, and runs everything. */
export class StandaloneCoordination implements Coordination {
  readonly generation = 0;
  readonly isLeading = true;
  readonly lastView: GroupView;
  private workload: Workload | null = null;
  private assigning: Promise<void> | undefined;

  constructor(
    private readonly configs: ConfigStore,
    url: string,
  ) {
    this.lastView = { isLeader: true, leaderUrl: url, signed: false, peerUrls: [], ownerUrl: () => null };
  }

  async start(workload: Workload): Promise<void> {
    this.workload = workload;
  }

  checkLease(): void {}

  requestRebalance(): void {
    this.assigning = this.workload?.hold(configuredJobs(this.configs.connectors));
  }

  async settled(): Promise<GroupView> {
    await this.assigning;
    return this.lastView;
  }

  async stop(): Promise<void> {
    const { workload } = this;
    this.workload = null;
    await workload?.hold(new Set());
  }
}
