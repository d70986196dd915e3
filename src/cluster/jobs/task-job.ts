import { messageOf, type TaskReport } from '../../api/index.js';
import type { StopMode } from '../../runtime/task/task-control.js';
import type { TaskRequest } from '../../runtime/task/task-requests.js';
import type { TaskHandle, TaskListener } from '../../runtime/threads/task-pool.js';
import type { ConnectorState, TaskSet } from '../../storage/config-store.js';
import { Backoff } from '../../support/backoff.js';
import { isRetriable } from '../../support/error-codes.js';
import { clusterError } from '../error-codes.js';
import { Job } from './job.js';

const FIRST_FENCING_DELAY_MS = 250;
const MAX_FENCING_DELAY_MS = 1000;
const SLOW_START_MS = 2000;

export class TaskJob extends Job {
  /** A failed task keeps its entry, so that only a restart or a new set of configs starts it again. */
  private current: { readonly set: TaskSet; readonly handle: TaskHandle; readonly run: AbortController } | null = null;
  private hasEndedThread = false;
  private slowStart: NodeJS.Timeout | undefined;

  forgetTopics(): void {
    this.current?.handle.forgetTopics();
  }

  async taskReport(): Promise<TaskReport | null> {
    return (await this.current?.handle.report()) ?? null;
  }

  async ask(request: TaskRequest): Promise<{ readonly answer: unknown } | null> {
    return (await this.current?.handle.ask(request)) ?? null;
  }

  protected override async isStalled(): Promise<boolean> {
    return (await this.taskReport())?.activity?.state === 'stalled';
  }

  protected async reconcile(connector: ConnectorState | null): Promise<void> {
    if (this.current && this.current.set !== connector?.tasks) {
      await this.halt('drain');
      if (!this.isRetired) await this.reconcile(this.connector());
      return;
    }
    const taskConfig = connector?.tasks?.configs[this.id.task];
    if (!connector?.tasks || !taskConfig) return;
    const paused = connector.target !== 'STARTED';
    if (this.current) {
      this.current.handle.setPaused(paused);
      return;
    }
    const { runtime, statuses, settings, coordination, log } = this.context;
    log.info(`${this.label} Starting the task`);
    const [set, run] = [connector.tasks, new AbortController()];
    const listener: TaskListener = {
      onState: (state) => {
        clearTimeout(this.slowStart);
        this.report(state);
      },
      onTopic: (topic) => settings['topic.tracking.enable'] && !this.isAbandoned && statuses.addTopic(this.id, topic),
      onSecrets: (digest) => this.secrets.resolved(digest),
      onFailure: (failure) => {
        clearTimeout(this.slowStart);
        this.hasEndedThread = failure.endedThread === true;
        this.fail(failure);
      },
      checkLease: () => coordination.checkLease(),
      fenceOldTasks: () => this.fenceOldTasks(run.signal),
      confirmOwnership: () => this.confirmOwnership(set, run.signal),
    };
    this.secrets.watch(connector.config);
    const spec = { id: this.id, connectorConfig: connector.config, taskConfig };
    this.current = { set, handle: runtime.tasks.start(spec, paused, listener, this.hasEndedThread), run };
    this.slowStart = setTimeout(() => this.showOwner(), SLOW_START_MS);
  }

  /** A task that is slow to start is not RUNNING, but others need a status to learn which worker to ask about it. */
  private showOwner(): void {
    const { statuses, workerId } = this.context;
    if (statuses.get(this.id)?.workerId !== workerId) this.report('UNASSIGNED');
  }

  protected async halt(mode: StopMode): Promise<void> {
    const { current } = this;
    this.restarts.reset();
    this.secrets.stop();
    clearTimeout(this.slowStart);
    const stopped = current?.handle.stop(mode);
    current?.run.abort();
    await stopped;
    if (!current || this.current !== current) return;
    this.current = null;
    this.context.log.info(`${this.label} The task has stopped`);
  }

  /** Retries while the leader is down or changing. It warns at the 1st, 10th, 100th attempt and so on. */
  private async fenceOldTasks(signal: AbortSignal): Promise<void> {
    const { configs, log } = this.context;
    await configs.refresh(signal);
    const backoff = new Backoff(FIRST_FENCING_DELAY_MS, MAX_FENCING_DELAY_MS);
    for (let attempt = 1; configs.fencingOf(this.id.connector).isDue; attempt++) {
      try {
        return await this.context.leadership.requestFencing(this.id.connector, signal);
      } catch (error) {
        if (!isRetriable(error)) throw error;
        if (Number.isInteger(Math.log10(attempt))) log.warn(`${this.label} Waits for fencing: ${messageOf(error)}`);
        await backoff.wait(signal);
      }
    }
  }

  /** A newer set of configs stops this run when it is read, so an outdated run ends without failing. */
  private async confirmOwnership(set: TaskSet, signal: AbortSignal): Promise<void> {
    await this.context.configs.refresh(signal);
    this.context.coordination.checkLease();
    if (this.connector()?.tasks === set) return signal.throwIfAborted();
    await this.refresh();
    throw clusterError.TASK_SUPERSEDED('The task has newer configs');
  }
}
