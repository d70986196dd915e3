import type { StopMode } from '../../runtime/source/task-control.js';
import type { TaskHandle, TaskPool } from '../../runtime/threads/task-pool.js';
import type { ConnectorState, TaskSet } from '../../storage/config-state.js';
import type { TaskId } from '../../storage/task-id.js';
import { Job, type JobContext } from './job.js';

export interface TaskJobContext extends JobContext {
  readonly pool: TaskPool;
  readonly trackTopics: boolean;
}

export class TaskJob extends Job {
  /** A failed task keeps its entry, so that only a restart or a new set of configs starts it again. */
  private current: { readonly set: TaskSet; readonly handle: TaskHandle } | null = null;

  constructor(
    id: TaskId,
    protected override readonly context: TaskJobContext,
  ) {
    super(id, context);
  }

  forgetTopics(): void {
    this.current?.handle.forgetTopics();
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
    const { pool, statuses, trackTopics, log } = this.context;
    log.info(`${this.label} Starting the task`);
    const handle = pool.start({ id: this.id, connectorConfig: connector.config, taskConfig }, paused, {
      onState: (state) => this.report(state),
      onTopic: (topic) => trackTopics && statuses.addTopic(this.id, topic),
      onFailure: (failure) => this.fail(failure),
    });
    this.current = { set: connector.tasks, handle };
  }

  protected async halt(mode: StopMode): Promise<void> {
    const { current } = this;
    await current?.handle.stop(mode);
    if (!current || this.current !== current) return;
    this.current = null;
    this.context.log.info(`${this.label} The task has stopped`);
  }
}
