import { availableParallelism } from 'node:os';
import { type Config, type Logger, type Metric, messageOf, type TaskReport } from '../../api/index.js';
import { MAX_TIMER_MS } from '../../api/sleep.js';
import { CONNECTOR_INSTANCE } from '../../storage/status-records.js';
import { formatTaskId, type TaskId } from '../../storage/task-id.js';
import type { RunningState } from '../task/activity.js';
import type { Lease } from '../task/lease.js';
import type { StopMode } from '../task/task-control.js';
import type { TaskRequest } from '../task/task-requests.js';
import { PluginThread, type ThreadOptions, type ThreadUse } from './plugin-thread.js';
import type { TaskSpec } from './protocol.js';
import { failureOf, type SerializedFailure, unwrap } from './remote-error.js';

const DEFAULT_MAX_THREADS = 4;
const STOP_GRACE_MS = 2000;
const IDLE_THREAD_LIFE_MS = 60_000;
/** The standby thread waits this long, so that the tasks that have just been assigned start first. */
const STANDBY_DELAY_MS = 750;

export interface TaskListener {
  onState(state: RunningState): void;
  onTopic(topic: string): void;
  onSecrets(digest: string): void;
  /** Only a connector's instance calls this. */
  onPlan?(configs: readonly Config[]): void;
  onFailure(failure: SerializedFailure): void;
  /** Abandons the task at once if another worker may have it by now. */
  checkLease(): void;
  fenceOldTasks(): Promise<void>;
  confirmOwnership(): Promise<void>;
}

export interface TaskHandle {
  setPaused(paused: boolean): void;
  forgetTopics(): void;
  /** Null unless it is running. */
  report(): Promise<TaskReport | null>;
  /** Null unless it is running. */
  ask(request: TaskRequest): Promise<{ readonly answer: unknown } | null>;
  /** Resolves once the task can send nothing more. */
  stop(mode: StopMode): Promise<void>;
}

export interface TaskRun {
  readonly spec: TaskSpec;
  readonly listener: TaskListener;
  readonly leaseTerm: bigint;
  paused: boolean;
  stopping: StopMode | null;
  /** Whether the task has been stopped only to go on in another thread. */
  moving: boolean;
  /** Whether the task's code has ended a thread, or may have. */
  suspect: boolean;
  thread: PluginThread | null;
}

interface PooledThread {
  readonly thread: PluginThread;
  tasks: number;
  /** Connectors' instances keep a thread alive, but are no load on it. */
  instances: number;
  /** An exclusive thread takes no further task, and ends with its last. */
  exclusive: boolean;
  idleTimer?: NodeJS.Timeout;
}

const useOf = ({ connectorConfig }: TaskSpec): ThreadUse =>
  connectorConfig.topics || connectorConfig['topics.regex'] ? 'sink' : 'usual';

const isInstance = ({ spec }: TaskRun): boolean => spec.id.task === CONNECTOR_INSTANCE;

/** Spreads tasks over a few threads. When a thread dies, each of its tasks gets its own, to find the one at fault. */
export class TaskPool {
  private readonly threads = new Set<PooledThread>();
  private readonly runs = new Map<number, TaskRun>();
  private nextRun = 0;
  private expectedClasses: readonly string[] = [];
  private standbyTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly options: ThreadOptions,
    private readonly lease: Lease,
    private readonly log: Logger,
    /** Offers a thread that is already running, in place of a new one. */
    private readonly takeSpare: (use?: ThreadUse) => PluginThread | undefined,
  ) {}

  /** Gives up a thread that has no task, unless it is kept for a failover. */
  takeIdle(): PluginThread | undefined {
    const idle = [...this.threads].find(({ thread, tasks, instances }) => tasks + instances === 0 && !thread.ended);
    if (!idle || this.expectedClasses.length > 0) return undefined;
    clearTimeout(idle.idleTimer);
    this.threads.delete(idle);
    return idle.thread;
  }

  /** Undefined once the run has ended, so that a late message is not mistaken for that of a running task. */
  find(run: number): TaskRun | undefined {
    return this.runs.get(run);
  }

  /** The thread of one of the connector's tasks, or else of any task. A suspect task's thread is left alone. */
  threadNear(connector: string): PluginThread | undefined {
    const live = [...this.runs.values()].filter(({ thread, suspect }) => thread && !thread.ended && !suspect);
    return (live.find(({ spec }) => spec.id.connector === connector) ?? live[0])?.thread ?? undefined;
  }

  /** The metrics that a task's connector declares. Empty unless the task is running here. */
  async metrics({ connector, task }: TaskId): Promise<readonly Metric[]> {
    const [id, run] =
      [...this.runs].findLast(([, { spec }]) => spec.id.connector === connector && spec.id.task === task) ?? [];
    return id !== undefined && run?.thread ? run.thread.calls.metrics(id) : [];
  }

  /** `alone` is for a task that has ended a thread before. */
  start(spec: TaskSpec, paused: boolean, listener: TaskListener, alone = false): TaskHandle {
    const id = this.nextRun++;
    const run: TaskRun = {
      spec,
      listener,
      leaseTerm: this.lease.term,
      paused,
      stopping: null,
      moving: false,
      suspect: alone,
      thread: null,
    };
    const ended = this.supervise(id, run);
    const calls = (): PluginThread['calls'] | null => (run.thread && !run.thread.ended ? run.thread.calls : null);
    return {
      setPaused: (wanted) => {
        run.paused = wanted;
        void calls()?.setPaused(id, wanted);
      },
      forgetTopics: () => void calls()?.forgetTopics(id),
      report: async () => (await calls()?.report(id)) ?? null,
      ask: async (request) => {
        const result = await calls()?.askTask(id, request);
        return result ? { answer: unwrap(result) } : null;
      },
      stop: async (mode) => {
        if (run.stopping !== 'abandon') run.stopping = mode;
        void calls()?.stopTask(id, mode);
        const force = (): void => void run.thread?.end(`the task ${formatTaskId(spec.id)} would not stop`);
        const deadline = setTimeout(force, this.stopTimeoutMs(mode));
        await ended;
        clearTimeout(deadline);
      },
    };
  }

  /** Ends the thread of a task whose code will not stop. The other tasks there first stop cleanly, and go on elsewhere. */
  vacateThreadOf(stuckId: number): void {
    const stuck = this.runs.get(stuckId);
    const pooled = [...this.threads].find(({ thread }) => thread === stuck?.thread);
    if (!stuck || !pooled) return;
    stuck.suspect = true;
    pooled.exclusive = true;
    for (const [id, run] of this.runs) {
      if (run === stuck || run.thread !== pooled.thread || run.moving) continue;
      run.moving = true;
      void pooled.thread.calls.stopTask(id, 'drain');
    }
    const force = (): void => void pooled.thread.end(`the task ${formatTaskId(stuck.spec.id)} would not stop`);
    setTimeout(force, this.stopTimeoutMs('drain')).unref();
  }

  /** Keeps a thread ready for tasks of these connector classes. Starting one is most of the time that a failover takes. */
  standBy(connectorClasses: readonly string[]): void {
    this.expectedClasses = connectorClasses;
    clearTimeout(this.standbyTimer);
    if (connectorClasses.length === 0) return;
    this.standbyTimer = setTimeout(() => {
      const pooled = this.sharedThread();
      if (pooled.tasks + pooled.instances > 0) return;
      pooled.thread.users.add('preload');
      // A plugin that fails to load is reported later, by the task that needs it.
      pooled.thread.calls.preload(connectorClasses).catch(() => this.threads.delete(pooled));
      this.retireLater(pooled);
    }, STANDBY_DELAY_MS);
  }

  async stop(): Promise<void> {
    this.standBy([]);
    await Promise.all([...this.threads].map(({ thread }) => thread.end()));
  }

  private async supervise(id: number, run: TaskRun): Promise<void> {
    this.runs.set(id, run);
    this.shareBudget();
    const use = useOf(run.spec);
    let failure: SerializedFailure | undefined;
    do {
      run.moving = false;
      const pooled = run.suspect ? this.newThread(true, use) : this.sharedThread(use, isInstance(run));
      failure = await this.runOn(pooled, id, run);
    } while (run.moving && !failure && !run.stopping);
    this.runs.delete(id);
    this.shareBudget();
    if (failure && !run.stopping) run.listener.onFailure({ ...failure, endedThread: run.suspect });
  }

  private async runOn(pooled: PooledThread, id: number, run: TaskRun): Promise<SerializedFailure | undefined> {
    const { thread } = pooled;
    const label = formatTaskId(run.spec.id);
    clearTimeout(pooled.idleTimer);
    const count = isInstance(run) ? 'instances' : 'tasks';
    pooled[count]++;
    thread.users.add(`task ${label}`);
    run.thread = thread;
    try {
      return (await thread.calls.runTask(id, run.spec, run.paused, run.leaseTerm)).failure;
    } catch (error) {
      await thread.end();
      run.suspect = true;
      // A task is to blame only if nothing else has ever run on its thread.
      if (run.stopping || thread.users.size === 1) return failureOf(error);
      this.log.warn(`[${label}] ${messageOf(error)}. The task goes on in a thread of its own.`);
      run.moving = true;
      return undefined;
    } finally {
      run.thread = null;
      pooled[count]--;
      if (pooled.tasks + pooled.instances === 0) this.retireLater(pooled);
    }
  }

  /** An idle thread is kept for a while, so that a task that is only restarting finds its code still compiled. */
  private retireLater(pooled: PooledThread): void {
    const { thread } = pooled;
    const retire = (): void => {
      this.threads.delete(pooled);
      void thread.end();
    };
    const isStandby = (): boolean => !thread.ended && this.expectedClasses.length > 0 && this.sharedThread() === pooled;
    const review = (): void => (isStandby() ? this.retireLater(pooled) : retire());
    clearTimeout(pooled.idleTimer);
    if (pooled.exclusive || thread.ended) retire();
    else pooled.idleTimer = setTimeout(review, IDLE_THREAD_LIFE_MS).unref();
  }

  /** `use` sizes only a new thread. Any thread runs any task. */
  private sharedThread(use?: ThreadUse, isLight = false): PooledThread {
    const shared = [...this.threads].filter(({ thread, exclusive }) => !exclusive && !thread.ended);
    const limit =
      this.options.settings['penstock.task.threads'] ?? Math.min(availableParallelism(), DEFAULT_MAX_THREADS);
    const [leastBusy] = shared.sort((a, b) => a.tasks - b.tasks);
    return leastBusy && (isLight || leastBusy.tasks === 0 || shared.length >= limit)
      ? leastBusy
      : this.newThread(false, use);
  }

  private newThread(exclusive: boolean, use?: ThreadUse): PooledThread {
    const spare = exclusive ? undefined : this.takeSpare(use);
    const pooled = { thread: spare ?? new PluginThread(this.options, use), tasks: 0, instances: 0, exclusive };
    this.threads.add(pooled);
    return pooled;
  }

  private shareBudget(): void {
    const { data, settings } = this.options;
    const tasks = [...this.runs.values()].filter((run) => !isInstance(run)).length;
    data.byteShare[0] = Math.floor(settings['penstock.buffer.memory'] / Math.max(1, tasks));
  }

  /** A task limits each step of its own stop: acknowledgements, offsets, release. This limit is for one that is stuck. */
  private stopTimeoutMs(mode: StopMode): number {
    const { settings } = this.options;
    const draining = mode === 'drain' ? 2 * settings['offset.flush.timeout.ms'] : 0;
    return Math.min(draining + settings['task.shutdown.graceful.timeout.ms'] + STOP_GRACE_MS, MAX_TIMER_MS);
  }
}
