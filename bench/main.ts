import { availableParallelism, cpus, totalmem } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import {
  KAFKA_VERSION,
  run,
  STOCK_BROKER_JVM,
  startKafka,
  startPostgres,
  workerProperties,
} from '../scripts/stack/index.js';
import { locate } from '../scripts/stack/install.js';
import { say, step } from '../scripts/stack/progress.js';
import { JAVA } from '../scripts/stack/tools.js';
import { messageOf } from '../src/api/index.js';
import type { Contender } from './contenders.js';
import { type Options, parseOptions, USAGE } from './options.js';
import { type Result, report, whole } from './report.js';
import { Topics } from './topics.js';
import { type Measurement, type Rig, Trial } from './trial.js';
import { peakResidentBytes } from './usage.js';
import { createTables } from './workload.js';

const POSTGRES_SETTINGS = { shared_buffers: '1GB', max_wal_size: '8GB', autovacuum: 'off' };

/** Runs every round on one worker, which is gone before the next one starts. */
async function measure(contender: Contender, rig: Rig, bootstrap: string, options: Options): Promise<Result> {
  const properties = await workerProperties({ bootstrap, group: contender.name });
  const worker = await step(`Starting ${contender.title}`, () => contender.start(properties, options.profileDirectory));
  const rounds = new Map(options.scenarios.map(({ name }): [string, Measurement[]] => [name, []]));
  try {
    for (let round = 0; round <= options.rounds; round++) {
      for (const scenario of options.scenarios) {
        const name = `${contender.name}_${scenario.name.replace('-', '_')}_${round}`;
        const measurement = await new Trial(rig, worker, contender, scenario, name).run();
        if (round > 0) rounds.get(scenario.name)?.push(measurement);
        const label = round === 0 ? 'warm-up' : `round ${round}`;
        say(`  ${label}  ${scenario.name.padEnd(16)} ${whole(measurement.rowsPerSecond).padStart(8)} rows/s`);
      }
    }
  } catch (error) {
    throw new Error(`${messageOf(error)}\n\nThe end of the worker's log:\n${worker.output().slice(-4000)}`);
  }
  const peakBytes = peakResidentBytes(worker.pid);
  await worker.stop();
  return { contender, rounds, peakBytes };
}

async function describeMachine(database: pg.Client): Promise<string> {
  const java = (await run(join(await locate(JAVA), 'java'), ['--version'])).split(' ')[1];
  const { rows } = await database.query<{ server_version: string }>('SHOW server_version');
  return (
    `${availableParallelism()} cores (${cpus()[0]?.model}) and ${Math.round(totalmem() / 2 ** 30)} GiB, shared by ` +
    `the worker, Kafka ${KAFKA_VERSION} and Postgres ${rows[0]?.server_version.split(' ')[0]}. ` +
    `Node ${process.versions.node}, Java ${java}.`
  );
}

/** Exits with 1 if a target is missed. */
export async function bench(args: string[], signal: AbortSignal): Promise<number> {
  const options = parseOptions(args);
  if (options.help) {
    console.log(USAGE);
    return 0;
  }
  if (process.platform !== 'linux') throw new Error('The benchmark needs Linux: it reads CPU and memory from /proc.');

  const postgres = await step('Starting Postgres', () => startPostgres({ settings: POSTGRES_SETTINGS }));
  const kafka = await step('Starting Kafka', () => startKafka({ jvmFlags: STOCK_BROKER_JVM }));
  // The next query reports a lost connection.
  const database = new pg.Client(postgres.url).on('error', () => {});
  await database.connect();
  await step('Filling the tables', () => createTables(database, options.scenarios));
  const topics = new Topics(kafka.bootstrap);
  const rig: Rig = { postgres, database, topics, signal };

  const results: Result[] = [];
  for (const contender of options.contenders) results.push(await measure(contender, rig, kafka.bootstrap, options));
  const { markdown, targetMissed } = report(options.scenarios, results);
  console.log(`\n${markdown}`);
  console.log(`- Measured rounds: ${options.rounds}, after one that warms the worker up.`);
  console.log(`- ${await describeMachine(database)}`);
  topics.close();
  await database.end();
  return targetMissed ? 1 : 0;
}
