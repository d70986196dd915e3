import type { Config, ConnectRecord, OffsetMap, SourceBatch, SourceConnector, SourceTask } from '../api/index.js';
import { CONNECTOR_NAME, promptly, quietLog } from './check.js';

const identity = (partition: OffsetMap): string => String(Object.entries(partition).sort());

/** Plays the worker's part for one run of a task after another. */
export class SourceDriver {
  private readonly offsets = new Map<string, OffsetMap | null>();
  private readonly state = new Map<string, Uint8Array>();
  private unstored: SourceBatch[] = [];
  private run: { readonly task: SourceTask; readonly stopper: AbortController } | null = null;

  constructor(
    private readonly connector: SourceConnector,
    private readonly config: Config,
  ) {}

  async start(): Promise<void> {
    const stopper = new AbortController();
    const task = await this.connector.startTask(this.config, {
      connectorName: CONNECTOR_NAME,
      taskId: 0,
      retries: 0,
      exactlyOnce: false,
      log: quietLog,
      signal: stopper.signal,
      storedOffset: async (partition) => this.offsets.get(identity(partition)) ?? null,
      storedState: async () => new Map(this.state),
      topicConfig: async () => ({}),
      followTopic: () => ({ close: async () => {} }),
    });
    this.run = { task, stopper };
  }

  async poll(): Promise<readonly ConnectRecord[]> {
    if (!this.run) throw new Error('The task is not running');
    const batch = await this.run.task.poll();
    this.unstored.push(batch);
    if (batch.storeNow) await this.store();
    return batch.records;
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
  async stop(pending?: Promise<unknown>): Promise<void> {
    const { run } = this;
    if (!run) return;
    run.stopper.abort(new Error('The task was asked to stop'));
    await promptly('a pending poll to settle after the signal aborted', async () => pending?.catch(() => {}));
    this.run = null;
    this.unstored = [];
    await promptly('the task to stop', () => run.task.stop());
  }
}
