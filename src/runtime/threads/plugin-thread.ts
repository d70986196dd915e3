import { Worker } from 'node:worker_threads';
import { type BirpcReturn, createBirpc } from 'birpc';
import { ConnectError, messageOf } from '../../api/index.js';
import type { WorkerSettings } from '../../config/settings/worker-settings.js';
import { runtimeError } from '../error-codes.js';
import type { MainCalls, OperationMainCalls, ThreadCalls, ThreadData } from './protocol.js';

/** A batch's records should be collected while young. A sink needs more: it holds one batch while it reads the next. */
const YOUNG_HEAP_MB = { usual: 24, sink: 96 };
const PINGS_PER_TIMEOUT = 4;

export type ThreadUse = keyof typeof YOUNG_HEAP_MB;

/** Every call that was pending when a thread ended rejects with this. */
export class ThreadEndedError extends ConnectError {}

export interface ThreadOptions {
  /** The module that starts a `ThreadServer`. */
  readonly entry: URL;
  readonly data: ThreadData;
  readonly settings: WorkerSettings;
  readonly mainCalls: MainCalls & Partial<OperationMainCalls>;
}

/** The main thread's handle on one plugin thread, with a watchdog that ends the thread if it stops answering. */
export class PluginThread {
  readonly calls: BirpcReturn<ThreadCalls, MainCalls>;
  /** Who has had code run here. Code may leave timers behind, so a name stays when its code ends. */
  readonly users = new Set<string>();
  private readonly worker: Worker;
  private readonly watchdog: NodeJS.Timeout;
  private unansweredPings = 0;

  constructor(
    { entry, data, settings, mainCalls }: ThreadOptions,
    readonly use: ThreadUse = 'usual',
  ) {
    const heapMb = settings['penstock.thread.heap.mb'];
    const stallMs = settings['penstock.thread.stall.timeout.ms'];
    this.worker = new Worker(entry, {
      workerData: data,
      resourceLimits: { maxOldGenerationSizeMb: heapMb, maxYoungGenerationSizeMb: YOUNG_HEAP_MB[use] },
    });
    this.calls = createBirpc<ThreadCalls, MainCalls>(mainCalls, {
      post: (message) => this.worker.postMessage(message),
      on: (listener) => void this.worker.on('message', listener),
      eventNames: ['setPaused', 'forgetTopics', 'stopTask'],
      timeout: -1,
    });
    this.worker.on('error', (error: NodeJS.ErrnoException) => {
      const outOfHeap = error.code === 'ERR_WORKER_OUT_OF_MEMORY';
      void this.end(
        outOfHeap
          ? `it ran out of its ${heapMb} MB of heap. Raise the worker's penstock.thread.heap.mb`
          : `of an uncaught error: ${error.stack ?? messageOf(error)}`,
      );
    });
    this.worker.on('exit', (code) => void this.end(`it exited with code ${code}`));
    // Pings are counted, not timed, so a pause of the whole process does not end a healthy thread.
    this.watchdog = setInterval(() => this.ping(stallMs), stallMs / PINGS_PER_TIMEOUT);
  }

  get ended(): boolean {
    return this.calls.$closed;
  }

  async end(because = 'it was no longer needed'): Promise<void> {
    clearInterval(this.watchdog);
    this.calls.$close(
      new ThreadEndedError(`The thread that ran it ended because ${because}`, {
        ...runtimeError.codes.PLUGIN_THREAD_ENDED,
        cause: because,
      }),
    );
    await this.worker.terminate();
  }

  private ping(stallMs: number): void {
    if (this.unansweredPings++ >= PINGS_PER_TIMEOUT) {
      void this.end(
        `it did not answer for ${stallMs} ms (penstock.thread.stall.timeout.ms). A regex that backtracks without ` +
          'end is the usual cause',
      );
      return;
    }
    this.calls.ping().then(
      () => {
        this.unansweredPings = 0;
      },
      () => {},
    );
  }
}
