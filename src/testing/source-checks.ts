import assert from 'node:assert/strict';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Config, ConnectRecord, SourceConnector } from '../api/index.js';
import { type Check, ids, promptly, singleTaskConfig } from './check.js';
import { SourceDriver } from './source-driver.js';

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
        await scenario({ driver, write, readThrough, exact: connector.resumesExactly?.(fixture.config) ?? false });
      } finally {
        await driver.stop();
      }
    },
  }));
}
