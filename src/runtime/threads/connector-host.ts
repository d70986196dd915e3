import type { Config } from '../../api/index.js';
import type { KeyDefinition } from '../../config/validation/descriptions.js';
import type { MisspelledKey } from '../../config/validation/misspelled-keys.js';
import { abortable } from '../../support/waiting.js';
import type { ConnectorFunction } from '../calls/connector-calls.js';
import type { CONNECTOR_FUNCTIONS } from '../calls/connector-functions.js';
import { PluginThread, ThreadEndedError, type ThreadOptions, type ThreadUse } from './plugin-thread.js';
import { type CallResult, unwrap } from './remote-error.js';

const IDLE_THREAD_LIFE_MS = 10_000;

type Request<T> = (calls: PluginThread['calls']) => Promise<CallResult<T>>;

type Functions = typeof CONNECTOR_FUNCTIONS;
/** The config, and whatever else the function takes. */
type ArgumentsOf<F> = F extends (call: never, ...rest: infer Rest) => unknown ? Rest : never;
type ResultOf<F extends ConnectorFunction> = Promise<Awaited<ReturnType<F>>>;

/** What the host may ask of the tasks' threads. */
export interface TaskThreads {
  /** A busy thread that may run this config's quick calls too. */
  borrow(config: Config): PluginThread | undefined;
  /** A thread without tasks, which is the host's from then on. */
  takeIdle(): PluginThread | undefined;
}

/**
 * Runs validation and planning on a thread apart from the tasks', so that a bad request cannot stall any rows. The
 * thread ends when idle, to give its memory back.
 */
export class ConnectorHost {
  private thread: PluginThread | null = null;
  private pendingCalls = 0;
  private isStopped = false;
  private idleTimer: NodeJS.Timeout | undefined;
  private readonly misspellings = new WeakMap<Config, MisspelledKey[]>();
  private readonly passwordKeysByPlugin = new Map<string, readonly string[]>();

  constructor(
    private readonly options: ThreadOptions,
    private readonly taskThreads: TaskThreads,
  ) {}

  /** Gives up the thread, unless a call is running on it or its heap is too small for a sink. */
  takeIdle(use?: ThreadUse): PluginThread | undefined {
    const { thread } = this;
    if (!thread || thread.ended || this.pendingCalls > 0 || (use === 'sink' && thread.use !== use)) return undefined;
    clearTimeout(this.idleTimer);
    this.thread = null;
    return thread;
  }

  checkWorker(signal: AbortSignal): Promise<void> {
    return this.send('', (calls) => calls.checkWorker(), signal);
  }

  describePlugin(name: string, signal: AbortSignal, version = ''): Promise<KeyDefinition[]> {
    return this.send(name, (calls) => calls.describePlugin(name, version), signal);
  }

  /** The keys that a plugin declares to be passwords. */
  async passwordKeys(plugin: string, signal: AbortSignal): Promise<readonly string[]> {
    const keys =
      this.passwordKeysByPlugin.get(plugin) ??
      (await this.describePlugin(plugin, signal)).flatMap(({ type, name }) => (type === 'PASSWORD' ? name : []));
    this.passwordKeysByPlugin.set(plugin, keys);
    return keys;
  }

  /** The answer is remembered for each stored config, so that polling a status does not keep the thread alive. */
  async misspelledKeys(config: Config, signal: AbortSignal): Promise<readonly MisspelledKey[]> {
    const request: Request<MisspelledKey[]> = (calls) => calls.misspelledKeys(config);
    const keys =
      this.misspellings.get(config) ??
      (await this.send(config.name ?? '', request, signal, this.taskThreads.borrow(config)));
    this.misspellings.set(config, keys);
    return keys;
  }

  /** Runs one of `CONNECTOR_FUNCTIONS`, on `thread` if one is given. */
  call<Name extends keyof Functions>(
    name: Name,
    args: ArgumentsOf<Functions[Name]>,
    signal: AbortSignal,
    thread?: PluginThread,
  ): ResultOf<Functions[Name]> {
    return this.callTool<Functions[Name]>(name, args, signal, thread);
  }

  /** Runs a function that the thread's entry module has given to its `ThreadServer` under this name. */
  async callTool<F extends ConnectorFunction>(
    name: string,
    args: ArgumentsOf<F>,
    signal: AbortSignal,
    thread?: PluginThread,
  ): ResultOf<F> {
    const user = (args as readonly unknown[] as [Config])[0].name ?? '';
    const result = await this.send(user, (calls) => calls.callConnector(name, args), signal, thread);
    return result as Awaited<ReturnType<F>>;
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    clearTimeout(this.idleTimer);
    await this.thread?.end();
  }

  /** Another connector's code may have ended a shared thread, so the call is then repeated on a thread of its own. */
  private async send<T>(user: string, request: Request<T>, signal: AbortSignal, borrowed?: PluginThread): Promise<T> {
    signal.throwIfAborted();
    const shared = borrowed ?? this.acquire();
    shared.users.add(`call ${user}`);
    // A call goes on running when its caller gives up, so the thread is busy until the answer.
    const answer = request(shared.calls).finally(() => borrowed || this.release());
    try {
      return unwrap(await abortable(answer, signal));
    } catch (error) {
      if (!(error instanceof ThreadEndedError) || shared.users.size === 1 || this.isStopped) throw error;
      const own = new PluginThread(this.options);
      return unwrap(await abortable(request(own.calls), signal).finally(() => own.end()));
    }
  }

  private acquire(): PluginThread {
    clearTimeout(this.idleTimer);
    this.pendingCalls++;
    if (!this.thread || this.thread.ended) this.thread = this.taskThreads.takeIdle() ?? new PluginThread(this.options);
    return this.thread;
  }

  private release(): void {
    if (--this.pendingCalls === 0)
      this.idleTimer = setTimeout(() => void this.thread?.end(), IDLE_THREAD_LIFE_MS).unref();
  }
}
