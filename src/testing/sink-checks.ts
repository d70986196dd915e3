import assert from 'node:assert/strict';
import {
  type Config,
  ConnectError,
  type ConnectRecord,
  DataError,
  messageOf,
  type SinkConnector,
  type SinkRecord,
  type SinkTask,
} from '../api/index.js';
import { silentLogger } from '../support/logger.js';
import { CHANGE_KINDS, type ChangeKind, changeEvent } from './change-events.js';
import { type Check, CONNECTOR_NAME, ids, promptly, singleTaskConfig } from './check.js';

/** An empty destination, made anew for each check. */
export interface SinkFixture {
  readonly config: Config;
  /** A record that carries the item with this number. By default, the insert of a row with that id, from `changeEvent`. */
  recordOf?(number: number): ConnectRecord;
  /** The numbers of the items that are in the destination. */
  read(): Promise<readonly number[]>;
}

/** Plays the worker's part for one run of a task after another. */
class SinkDriver {
  private task: SinkTask | null = null;
  private ended = new AbortController();

  constructor(
    private readonly connector: SinkConnector,
    private readonly config: Config,
  ) {}

  async start(): Promise<void> {
    this.ended = new AbortController();
    this.task = await promptly('the task to start', () =>
      this.connector.startTask(this.config, {
        connectorName: CONNECTOR_NAME,
        taskId: 0,
        log: silentLogger,
        signal: this.ended.signal,
        reject: (_record, error) => Promise.reject(error),
        partitionCount: async () => 1,
      }),
    );
  }

  /** A task that has `preCommit` need not write before that call, so it follows each `put`. */
  async put(records: readonly SinkRecord[]): Promise<void> {
    const { task } = this;
    if (!task) throw new Error('The task is not running');
    const ends = new Map(records.map(({ origin }) => [origin.topic, { ...origin, offset: origin.offset + 1n }]));
    await promptly('put to resolve', () => task.put(records));
    await promptly('preCommit to resolve', async () => task.preCommit?.([...ends.values()]));
  }

  async stop(): Promise<void> {
    const { task, ended } = this;
    this.task = null;
    await promptly('the task to stop', async () => task?.stop()).finally(() => ended.abort());
  }
}

interface Steps {
  put(numbers: readonly number[]): Promise<void>;
  /** Puts a change event. Resolves to false if the sink refuses it, and may. */
  putChange(kind: ChangeKind, id: number, schemas: boolean): Promise<boolean>;
  /** Whether the items are the rows of change events. */
  readonly readsChanges: boolean;
  restart(): Promise<void>;
  assertHolds(numbers: readonly number[]): Promise<void>;
}

const takesChanges =
  (schemas: boolean) =>
  async ({ putChange, readsChanges, assertHolds }: Steps): Promise<void> => {
    const taken: number[] = [];
    for (const kind of CHANGE_KINDS) {
      const id = kind === 'snapshot' ? 1 : 2;
      if (await putChange(kind, id, schemas)) taken.push(id);
      if (kind === 'update' && readsChanges) await assertHolds(taken);
    }
  };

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

  'takes each kind of change event, or refuses it with a DataError': takesChanges(true),

  'does the same for change events without schemas': takesChanges(false),
};

/** What every sink connector must do. Items may be there more than once. */
export function sinkChecks(connector: SinkConnector, newFixture: () => Promise<SinkFixture>): Check[] {
  return Object.entries(SCENARIOS).map(([name, scenario]) => ({
    name,
    async run() {
      const fixture = await newFixture();
      const driver = new SinkDriver(connector, await singleTaskConfig(connector, fixture.config));
      const itemOf = (number: number): ConnectRecord => fixture.recordOf?.(number) ?? changeEvent('insert', number);
      const readAt = (record: ConnectRecord, offset: number): SinkRecord => ({
        ...record,
        origin: { topic: record.topic, partition: 0, offset: BigInt(offset) },
      });
      const recordOf = (number: number): SinkRecord => readAt(itemOf(number), number);
      try {
        await driver.start();
        await scenario({
          put: (numbers) => driver.put(numbers.map(recordOf)),
          readsChanges: !fixture.recordOf,
          putChange: async (kind, id, schemas) => {
            const event = changeEvent(kind, id, { topic: itemOf(id).topic, schemas });
            try {
              await driver.put([readAt(event, CHANGE_KINDS.indexOf(kind))]);
              return true;
            } catch (cause) {
              // A sink that is made for other records may take a change event for a fault in its config.
              if (cause instanceof (fixture.recordOf ? ConnectError : DataError)) return false;
              throw new Error(`On a change event (${kind}): ${messageOf(cause)}`, { cause });
            }
          },
          restart: async () => {
            await driver.stop();
            await driver.start();
          },
          assertHolds: async (numbers) => assert.deepEqual(new Set(await fixture.read()), new Set(numbers)),
        });
      } finally {
        await driver.stop();
      }
    },
  }));
}
