import { randomBytes } from 'node:crypto';
import { availableParallelism, cpus, totalmem } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import {
  KAFKA_VERSION,
  run,
  STOCK_BROKER_JVM,
  startKafka,
  startPostgres,
  type Worker,
  workerProperties,
} from '../scripts/stack/index.js';
import { locate } from '../scripts/stack/install.js';
import { step } from '../scripts/stack/progress.js';
import { type Registry, startRegistry } from '../scripts/stack/registry.js';
import { JAVA } from '../scripts/stack/tools.js';
import { messageOf } from '../src/api/index.js';
import { postgresCeiling } from './ceiling.js';
import type { Contender } from './contenders.js';
import { Datasets } from './datasets.js';
import type { Options } from './options.js';
import type { Run } from './results.js';
import { Topics } from './topics.js';
import { type Rig, Trial } from './trial.js';
import { peakResidentBytes, processesOf, sumOver } from './usage.js';
import { POSTGRES_SETTINGS, type Scenario } from './workload.js';

interface Seat {
  readonly worker: Worker;
  readonly exactlyOnce: boolean;
  readonly java: Scenario['java'];
}

/** The servers, the rows and a worker for each contender, which stay warm from one run to the next. */
export class Arena {
  private readonly datasets: Datasets;
  private readonly seats = new Map<Contender, Seat>();
  private registry: Registry | undefined;
  private readonly prefix = `b${randomBytes(2).toString('hex')}`;
  private names = 0;

  private constructor(
    private readonly rig: Rig,
    private readonly bootstrap: string,
    private readonly options: Options,
  ) {
    this.datasets = new Datasets(rig.database);
  }

  static async open(options: Options, signal: AbortSignal): Promise<Arena> {
    const broker = async (): Promise<string> =>
      options.bootstrap ?? (await startKafka({ jvmFlags: STOCK_BROKER_JVM })).bootstrap;
    const [postgres, bootstrap] = await step('Starting the servers', () =>
      Promise.all([startPostgres({ settings: POSTGRES_SETTINGS }), broker()]),
    );
    // The next query reports a lost connection.
    const database = new pg.Client(postgres.url).on('error', () => {});
    await database.connect();
    return new Arena({ postgres, database, topics: new Topics(bootstrap), signal }, bootstrap, options);
  }

  /** Writes the rows ahead of the runs, so that the disk is quiet in the measured ones. */
  async prepare(scenario: Scenario, rows: number): Promise<void> {
    await this.datasets.of(scenario, rows);
  }

  /** A failure takes the worker with it, so that the next run starts clean. */
  async run(contender: Contender, scenario: Scenario, rows: number): Promise<Run> {
    const dataset = await this.datasets.of(scenario, rows);
    if (scenario.avro) this.registry ??= await step('Starting the schema registry', startRegistry);
    const worker = await this.workerFor(contender, scenario);
    const plan = { name: this.newName(), contender, scenario, dataset, registryUrl: this.registry?.url };
    try {
      const measurement = await new Trial(this.rig, worker, plan).run();
      return { ...measurement, peakBytes: sumOver(processesOf(worker.pid), peakResidentBytes) };
    } catch (error) {
      this.seats.delete(contender);
      await worker.kill();
      throw new Error(`${messageOf(error)}\n\nThe end of the worker's log:\n${worker.output().slice(-4000)}`);
    }
  }

  async ceiling(scenario: Scenario): Promise<number> {
    return postgresCeiling(this.rig, await this.datasets.of(scenario, scenario.rows));
  }

  /** Stops all workers but these contenders'. */
  async keepOnly(contenders: readonly Contender[]): Promise<void> {
    for (const contender of this.seats.keys()) if (!contenders.includes(contender)) await this.dismiss(contender);
  }

  async describeMachine(): Promise<string> {
    const java = (await run(join(await locate(JAVA), 'java'), ['--version'])).split(' ')[1];
    const { rows } = await this.rig.database.query<{ server_version: string }>('SHOW server_version');
    const kafka = this.options.bootstrap ? `the broker at ${this.bootstrap}` : `Kafka ${KAFKA_VERSION}`;
    return (
      `${availableParallelism()} cores (${cpus()[0]?.model}) and ${Math.round(totalmem() / 2 ** 30)} GiB, with ` +
      `the worker, ${kafka} and Postgres ${rows[0]?.server_version.split(' ')[0]}. ` +
      `Node ${process.versions.node}, Java ${java}.`
    );
  }

  async close(): Promise<void> {
    await this.keepOnly([]);
    this.rig.topics.close();
    await this.rig.database.end();
  }

  /** Exactly-once is a setting of the whole worker, so it takes a new one. So do jars, for a peak of memory of their own. */
  private async workerFor(contender: Contender, { exactlyOnce = false, java }: Scenario): Promise<Worker> {
    const seat = this.seats.get(contender);
    if (seat?.exactlyOnce === exactlyOnce && seat.java === java) return seat.worker;
    await this.dismiss(contender);
    const properties = await workerProperties({
      bootstrap: this.bootstrap,
      group: this.newName(),
      'exactly.once.source.support': exactlyOnce ? 'enabled' : 'disabled',
    });
    const { profileDirectory, suites } = this.options;
    const withAvro = !java && suites.some(({ scenarios }) => scenarios.some(({ avro }) => avro));
    const worker = await step(`Starting ${contender.title}`, () =>
      contender.start(properties, profileDirectory, { avro: withAvro, java: java !== undefined }),
    );
    this.seats.set(contender, { worker, exactlyOnce, java });
    return worker;
  }

  /** A profile is written only at a clean stop. */
  private async dismiss(contender: Contender): Promise<void> {
    const worker = this.seats.get(contender)?.worker;
    this.seats.delete(contender);
    await (this.options.profileDirectory ? worker?.stop() : worker?.kill());
  }

  /** A connector's name is part of every record, so all have one length. */
  private newName(): string {
    return `${this.prefix}_${String(++this.names).padStart(3, '0')}`;
  }
}
