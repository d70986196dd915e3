import assert from 'node:assert/strict';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type {
  Config,
  ConnectRecord,
  OffsetMap,
  RecordMetadata,
  SourceBatch,
  SourceConnector,
  SourceTask,
  SourceTaskContext,
} from '../api/index.js';
import { DETACHED_TASK_CONTEXT, pollBatches } from '../runtime/source/poll-loop.js';
import { silentLogger } from '../support/logger.js';
import { type Check, CONNECTOR_NAME, ids, promptly, singleTaskConfig } from './check.js';

const identity = (partition: OffsetMap): string => String(Object.entries(partition).sort());

function metadataOf({ topic, partition, timestamp }: ConnectRecord): RecordMetadata {
  return {
    topic,
    partition: partition ?? 0,
    offset: -1n,
    timestamp: timestamp ?? Date.now(),
    keySize: -1,
    valueSize: -1,
  };
}

/** Plays the worker's part for one run of a task after another. */
class SourceDriver {
  /** The records whose offsets have been stored. */
  readonly storedRecords: ConnectRecord[] = [];
  private hasReadPosition = false;
  private readonly offsets = new Map<string, OffsetMap | null>();
  private readonly state = new Map<string, Uint8Array>();
  private unstored: SourceBatch[] = [];
  private lastPoll: Promise<SourceBatch> | null = null;
  private run: { readonly task: SourceTask; readonly stopper: AbortController } | null = null;

  constructor(
    private readonly connector: SourceConnector,
    private readonly config: Config,
  ) {}

  /** Whether offsets are stored that no task has read. A source that sends everything each time stores none. */
  get ignoresOffsets(): boolean {
    return !this.hasReadPosition && [...this.offsets.values()].some((offset) => offset !== null);
  }

  async start(): Promise<void> {
    const stopper = new AbortController();
    const context: SourceTaskContext = {
      ...DETACHED_TASK_CONTEXT,
      connectorName: CONNECTOR_NAME,
      log: silentLogger,
      signal: stopper.signal,
      storedOffset: async (partition) => {
        const offset = this.offsets.get(identity(partition)) ?? null;
        this.hasReadPosition ||= offset !== null;
        return offset;
      },
      storedState: async () => {
        this.hasReadPosition ||= this.state.size > 0;
        return new Map(this.state);
      },
      topicConfig: async () => ({}),
    };
    const task = await promptly('the task to start', () => this.connector.startTask(this.config, context)).catch(
      (error: unknown) => {
        stopper.abort(error);
        throw error;
      },
    );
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
    for (const { records } of batches) {
      for (const record of records) this.storedRecords.push(record);
      this.run?.task.acknowledged?.(records, records.map(metadataOf));
    }
    await promptly('committed to resolve', async () => this.run?.task.committed?.(offsets));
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

const ROUND = 20;
/** How long a task with no data is polled before it is stopped. */
const IDLE_MS = 100;

/** An empty source of data, made anew for each check. */
export interface SourceFixture {
  readonly config: Config;
  /** Adds one item for each number, in this order. */
  write(numbers: readonly number[]): Promise<void>;
  /** The number of the item that a record carries, or null for a record of another kind. */
  numberOf(record: ConnectRecord): number | null;
}

interface Steps {
  readonly driver: SourceDriver;
  readonly exact: boolean;
  /** Writes a round of items. */
  write(round: number): Promise<void>;
  /** Polls until the last item of a round has come, and gives the numbers of all that came. */
  readThrough(round: number): Promise<number[]>;
  /** The numbers of the items whose offsets are stored, as `storeNow` may have asked. */
  stored(): number[];
}

const roundIds = (round: number): number[] => ids(round * ROUND + 1, ROUND);

function assertCovers(seen: readonly number[], round: number): void {
  const missing = roundIds(round).filter((number) => !seen.includes(number));
  assert.deepEqual(missing, [], 'These items were lost');
}

const SCENARIOS: Readonly<Record<string, (steps: Steps) => Promise<void>>> = {
  'resumes from its stored offsets': async ({ driver, exact, write, readThrough }) => {
    await driver.stop();
    await write(1);
    await driver.start();
    const seen = await readThrough(1);
    assertCovers(seen, 1);
    const startedOver = driver.ignoresOffsets && roundIds(0).every((number) => seen.includes(number));
    assert.ok(!startedOver, 'It read no stored offset, and sent every item again. Resume from context.storedOffset');
    if (exact) assert.deepEqual(seen, roundIds(1), 'It claims to resume exactly, but repeated or reordered items');
  },

  'delivers again what was polled and not stored': async ({ driver, write, readThrough, stored }) => {
    await write(1);
    await readThrough(1);
    await driver.stop();
    const delivered = stored();
    await write(2);
    await driver.start();
    const seen = await readThrough(2);
    assertCovers([...delivered, ...seen], 1);
    assertCovers(seen, 2);
  },

  'stops while it waits for data': async ({ driver }) => {
    await Promise.race([driver.pollWhile(() => true), sleep(IDLE_MS).then(() => nextTurn())]);
    await driver.stop();
  },
};

/** What every source connector must do. Each check begins with a first round of items read and stored. */
export function sourceChecks(connector: SourceConnector, newFixture: () => Promise<SourceFixture>): Check[] {
  return Object.entries(SCENARIOS).map(([name, scenario]) => ({
    name,
    async run() {
      const fixture = await newFixture();
      const driver = new SourceDriver(connector, await singleTaskConfig(connector, fixture.config));
      const write = (round: number): Promise<void> => fixture.write(roundIds(round));
      const numbersOf = (records: readonly ConnectRecord[]): number[] =>
        records.flatMap((record) => fixture.numberOf(record) ?? []);
      const readThrough = (round: number): Promise<number[]> =>
        promptly(`the item ${(round + 1) * ROUND}`, async () => {
          const seen: number[] = [];
          await driver.pollWhile((records) => {
            seen.push(...numbersOf(records));
            return !seen.includes((round + 1) * ROUND);
          });
          return seen;
        });
      try {
        await write(0);
        await driver.start();
        assertCovers(await readThrough(0), 0);
        await driver.store();
        await scenario({
          driver,
          write,
          readThrough,
          stored: () => numbersOf(driver.storedRecords),
          exact: (await connector.resumesExactly?.(fixture.config)) ?? false,
        });
      } finally {
        await driver.stop();
      }
    },
  }));
}
