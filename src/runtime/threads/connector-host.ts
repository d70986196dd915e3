import type { Config, Holding, SourceOffset } from '../../api/index.js';
import type { ConfigValidation, KeyDefinition } from '../../config/validation/descriptions.js';
import type { MisspelledKey } from '../../config/validation/misspelled-keys.js';
import type { StoredOffset } from '../../storage/offset-store.js';
import { abortable } from '../../support/waiting.js';
import type { Preview } from '../../tools/preview/preview.js';
import type { TailPage, TailRequest } from '../../tools/tail/tail.js';
import { PluginThread, type ThreadOptions } from './plugin-thread.js';
import type { CallResult } from './protocol.js';
import { unwrap } from './remote-error.js';

const IDLE_THREAD_LIFE_MS = 10_000;

/**
 * Runs validation and planning on a thread apart from the tasks', so that a bad request cannot stall any rows. The
 * thread ends when idle, to give its memory back.
 */
export class ConnectorHost {
  private thread: PluginThread | null = null;
  private pendingCalls = 0;
  private idleTimer: NodeJS.Timeout | undefined;
  private readonly misspellings = new WeakMap<Config, MisspelledKey[]>();

  constructor(private readonly options: ThreadOptions) {}

  checkWorker(signal: AbortSignal): Promise<void> {
    return this.call((calls) => calls.checkWorker(), signal);
  }

  describePlugin(name: string, signal: AbortSignal): Promise<KeyDefinition[]> {
    return this.call((calls) => calls.describePlugin(name), signal);
  }

  validate(config: Config, nullKeys: readonly string[], signal: AbortSignal): Promise<ConfigValidation> {
    return this.call((calls) => calls.validate(config, nullKeys), signal);
  }

  /** Remembered for each stored config, so that polling a status does not keep the thread alive. */
  async misspelledKeys(config: Config, signal: AbortSignal): Promise<readonly MisspelledKey[]> {
    const keys = this.misspellings.get(config) ?? (await this.call((calls) => calls.misspelledKeys(config), signal));
    this.misspellings.set(config, keys);
    return keys;
  }

  planTasks(config: Config, signal: AbortSignal): Promise<Config[]> {
    return this.call((calls) => calls.planTasks(config), signal);
  }

  handBackRisks(config: Config, signal: AbortSignal): Promise<readonly string[]> {
    return this.call((calls) => calls.handBackRisks(config), signal);
  }

  checkOffsets(config: Config, offsets: readonly SourceOffset[], signal: AbortSignal): Promise<void> {
    return this.call((calls) => calls.checkOffsets(config, offsets), signal);
  }

  holdings(config: Config, signal: AbortSignal): Promise<Holding[]> {
    return this.call((calls) => calls.holdings(config), signal);
  }

  releaseHoldings(config: Config, others: readonly Config[], signal: AbortSignal): Promise<void> {
    return this.call((calls) => calls.releaseHoldings(config, others), signal);
  }

  preview(config: Config, limit: number, signal: AbortSignal): Promise<Preview> {
    return this.call((calls) => calls.preview(config, limit), signal);
  }

  tail(config: Config, request: TailRequest, signal: AbortSignal): Promise<TailPage> {
    return this.call((calls) => calls.tail(config, request), signal);
  }

  readOwnOffsets(config: Config, signal: AbortSignal): Promise<StoredOffset[]> {
    return this.call((calls) => calls.readOwnOffsets(config), signal);
  }

  writeOwnOffsets(config: Config, offsets: readonly StoredOffset[], signal: AbortSignal): Promise<void> {
    return this.call((calls) => calls.writeOwnOffsets(config, offsets), signal);
  }

  fenceTasks(config: Config, count: number, signal: AbortSignal): Promise<void> {
    return this.call((calls) => calls.fenceTasks(config, count), signal);
  }

  async stop(): Promise<void> {
    clearTimeout(this.idleTimer);
    await this.thread?.end();
  }

  private async call<T>(
    send: (calls: PluginThread['calls']) => Promise<CallResult<T>>,
    signal: AbortSignal,
  ): Promise<T> {
    signal.throwIfAborted();
    clearTimeout(this.idleTimer);
    if (!this.thread || this.thread.ended) this.thread = new PluginThread(this.options);
    this.pendingCalls++;
    try {
      return unwrap(await abortable(send(this.thread.calls), signal));
    } finally {
      if (--this.pendingCalls === 0) this.idleTimer = setTimeout(() => void this.stop(), IDLE_THREAD_LIFE_MS).unref();
    }
  }
}
