import type { StopMode } from '../../runtime/task/task-control.js';
import type { RestartRequest } from '../../storage/config-records.js';
import type { JobStatus } from '../../storage/status-records.js';
import type { Workload } from '../coordination.js';
import { isConnectorJob, type JobId, parseJobId } from '../job-id.js';
import { ConnectorJob } from './connector-job.js';
import type { Job, JobContext } from './job.js';
import { TaskJob } from './task-job.js';

export function isChosenForRestart(
  request: RestartRequest,
  isConnector: boolean,
  status: JobStatus | undefined,
): boolean {
  return (isConnector || request.includeTasks) && (!request.onlyFailed || status?.state === 'FAILED');
}

/** The jobs that this worker owns. */
export class Supervisor implements Workload {
  held: ReadonlySet<JobId> = new Set();
  private readonly jobs = new Map<JobId, Job>();
  private readonly retiring = new Map<JobId, { readonly job: Job; readonly ended: Promise<void> }>();

  constructor(private readonly context: JobContext) {
    const { configs, statuses } = context;
    configs.on('connector', (name) => {
      for (const [, job] of this.jobsOf(name)) void job.refresh();
    });
    configs.on('restart', (request) => {
      for (const [id, job] of this.jobsOf(request.connector)) {
        if (isChosenForRestart(request, isConnectorJob(id), statuses.get(parseJobId(id)))) void job.restart();
      }
    });
    // A restart of the instance alone leaves the tasks running, unless their secrets have changed.
    statuses.on('connectorStarted', (name) => {
      for (const [, job] of this.jobsOf(name)) if (job instanceof TaskJob) void job.secrets.restartIfChanged();
    });
    statuses.on('topicForgotten', (name) => {
      for (const [, job] of this.jobsOf(name)) if (job instanceof TaskJob) job.forgetTopics();
    });
  }

  find(id: JobId): Job | undefined {
    return this.jobs.get(id);
  }

  async hold(wanted: ReadonlySet<JobId>, mode: StopMode = 'drain'): Promise<void> {
    this.held = wanted;
    if (mode === 'abandon') for (const { job } of this.retiring.values()) void job.retire(mode);
    for (const [id, job] of this.jobs) if (!wanted.has(id)) this.retire(id, job, mode);
    for (const id of wanted) this.startIfDue(id);
    await Promise.all([...this.retiring.values()].map(({ ended }) => ended));
  }

  private retire(id: JobId, job: Job, mode: StopMode): void {
    this.jobs.delete(id);
    const ended = job.retire(mode).then(() => {
      this.retiring.delete(id);
      this.startIfDue(id);
    });
    this.retiring.set(id, { job, ended });
  }

  /** A job that comes back while its last run is still stopping waits for that. */
  private startIfDue(id: JobId): void {
    if (!this.held.has(id) || this.jobs.has(id) || this.retiring.has(id)) return;
    const job = new (isConnectorJob(id) ? ConnectorJob : TaskJob)(parseJobId(id), this.context);
    this.jobs.set(id, job);
    void job.refresh();
  }

  jobsOf(connector: string): [JobId, Job][] {
    return [...this.jobs].filter(([id]) => parseJobId(id).connector === connector);
  }
}
