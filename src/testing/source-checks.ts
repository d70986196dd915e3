import assert from 'node:assert/strict';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Config, ConnectRecord, OffsetMap, SourceBatch, SourceConnector, SourceTask } from '../api/index.js';
import { DETACHED_TASK_CONTEXT, pollBatches } from '../runtime/source/poll-loop.js';
import { silentLogger } from '../support/logger.js';
import { type Check, CONNECTOR_NAME, ids, promptly, singleTaskConfig } from './check.js';

const identity = (partition: OffsetMap): string => String(Object.entries(partition).sort());

/** Plays the worker's part for one run of a task after another. */
class SourceDriver {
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

const ROUND = 20;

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
    if (exact) assert.deepEqual(seen, roundIds(1), 'It claims to resume exactly, but repeated or reordered items');
  },

  'delivers again what was polled and not stored': async ({ driver, write, readThrough }) => {
    await write(1);
    await readThrough(1);
    await driver.stop();
    await write(2);
    await driver.start();
    const seen = await readThrough(2);
    assertCovers(seen, 1);
    assertCovers(seen, 2);
  },

  'stops while it waits for data': async ({ driver }) => {
    driver.pollWhile(() => true).catch(() => {});
    await nextTurn();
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
      const readThrough = (round: number): Promise<number[]> =>
        promptly(`the item ${(round + 1) * ROUND}`, async () => {
          const seen: number[] = [];
          await driver.pollWhile((records) => {
            seen.push(...records.flatMap((record) => fixture.numberOf(record) ?? []));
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
          exact: (await connector.resumesExactly?.(fixture.config)) ?? false,
        });
      } finally {
        await driver.stop();
      }
    },
  }));
}
