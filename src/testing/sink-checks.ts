import assert from 'node:assert/strict';
import type { Config, ConnectRecord, SinkConnector, SinkRecord, SinkTask } from '../api/index.js';
import { silentLogger } from '../support/logger.js';
import { type Check, CONNECTOR_NAME, ids, promptly, singleTaskConfig } from './check.js';

/** An empty destination, made anew for each check. */
export interface SinkFixture {
  readonly config: Config;
  /** A record that carries the item with this number. */
  recordOf(number: number): ConnectRecord;
  /** The numbers of the items that are in the destination. */
  read(): Promise<readonly number[]>;
}

interface Steps {
  put(numbers: readonly number[]): Promise<void>;
  restart(): Promise<void>;
  assertHolds(numbers: readonly number[]): Promise<void>;
}

const SCENARIOS: Readonly<Record<string, (steps: Steps) => Promise<void>>> = {
  'has written its records when put resolves': async ({ put, assertHolds }) => {
    await put(ids(1, 20));
    await assertHolds(ids(1, 20));
  },

  'keeps what it wrote through a stop, and resumes': async ({ put, restart, assertHolds }) => {
    await put(ids(1, 20));
    await restart();
    await put(ids(21, 20));
    await assertHolds(ids(1, 40));
  },

  'takes records that are delivered again': async ({ put, restart, assertHolds }) => {
    await put(ids(1, 20));
    await restart();
    await put(ids(11, 20));
    await assertHolds(ids(1, 30));
  },
};

/** What every sink connector must do. Items may be there more than once. */
export function sinkChecks(connector: SinkConnector, newFixture: () => Promise<SinkFixture>): Check[] {
  return Object.entries(SCENARIOS).map(([name, scenario]) => ({
    name,
    async run() {
      const fixture = await newFixture();
      const config = await singleTaskConfig(connector, fixture.config);
      const ended = new AbortController();
      const start = (): Promise<SinkTask> =>
        connector.startTask(config, {
          connectorName: CONNECTOR_NAME,
          taskId: 0,
          log: silentLogger,
          signal: ended.signal,
          reject: (_record, error) => Promise.reject(error),
          partitionCount: async () => 1,
        });
      const recordOf = (number: number): SinkRecord => {
        const record = fixture.recordOf(number);
        return { ...record, origin: { topic: record.topic, partition: 0, offset: BigInt(number) } };
      };
      let task = await start();
      const stop = (): Promise<void> => promptly('the task to stop', () => task.stop());
      try {
        await scenario({
          put: (numbers) => promptly('put to resolve', () => task.put(numbers.map(recordOf))),
          restart: async () => {
            await stop();
            task = await start();
          },
          assertHolds: async (numbers) => assert.deepEqual(new Set(await fixture.read()), new Set(numbers)),
        });
      } finally {
        await stop().finally(() => ended.abort());
      }
    },
  }));
}
