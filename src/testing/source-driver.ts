import type { Config, ConnectRecord, OffsetMap, SourceBatch, SourceConnector, SourceTask } from '../api/index.js';
import { DETACHED_TASK_CONTEXT, pollBatches } from '../runtime/source/poll-loop.js';
import { silentLogger } from '../support/logger.js';
import { CONNECTOR_NAME, promptly } from './check.js';

const identity = (partition: OffsetMap): string => String(Object.entries(partition).sort());

/** Plays the worker's part for one run of a task after another. */
export class SourceDriver {
  private readonly offsets = new Map<string, OffsetMap | null>();
  private readonly state = new Map<string, Uint8Array>();
  private unstored: SourceBatch[] = [];
  private lastPoll: Promise<SourceBatch> | null = null;
  private run: { readonly task: SourceTask; readonly stopper: AbortController } | null = null;

  constructor(
    private readonly connector: SourceConnector,
    private readonly config: Config,
  ) {}

  async start(): Promise<void> {
    const stopper = new AbortController();
    const task = await this.connector.startTask(this.config, {
      ...DETACHED_TASK_CONTEXT,
      connectorName: CONNECTOR_NAME,
      log: silentLogger,
      signal: stopper.signal,
      storedOffset: async (partition) => this.offsets.get(identity(partition)) ?? null,
      storedState: async () => new Map(this.state),
      topicConfig: async () => ({}),
    });
    this.run = { task, stopper };
  }

  /** Polls until `take` returns false. Rejects if the task is stopped first. */
  async pollWhile(take: (records: readonly ConnectRecord[]) => boolean): Promise<void> {
    if (!this.run) throw new Error('The task is not running');
    const { task, stopper } = this.run;
    const poll = (): Promise<SourceBatch> => {
      this.lastPoll = task.poll();
      return this.lastPoll;
    };
    for await (const batch of pollBatches({ poll }, stopper.signal)) {
      this.unstored.push(batch);
      if (batch.storeNow) await this.store();
      if (!take(batch.records)) return;
    }
  }

  async store(): Promise<void> {
    const batches = this.unstored.splice(0);
    for (const { key, value } of batches.flatMap(({ state = [] }) => state)) {
      if (value) this.state.set(key, value());
      else this.state.delete(key);
    }
    const offsets = batches.flatMap((batch) => batch.offsets);
    for (const { partition, offset } of offsets) this.offsets.set(identity(partition), offset);
    await this.run?.task.committed?.(offsets);
  }

  /** Whatever was polled and not stored is forgotten, as in a crash. */
  async stop(): Promise<void> {
    const { run, lastPoll } = this;
    if (!run) return;
    this.lastPoll = null;
    run.stopper.abort(new Error('The task was asked to stop'));
    await promptly('a pending poll to settle after the signal aborted', async () => lastPoll?.catch(() => {}));
    this.run = null;
    this.unstored = [];
    await promptly('the task to stop', () => run.task.stop());
  }
}
