import { parseArgs } from 'node:util';
import pg from 'pg';
import { startKafka, startPenstock, startPostgres, type Worker, workerProperties } from '../stack/index.js';
import { step } from '../stack/progress.js';
import { Tour } from './tour.js';

async function show(tour: Tour, once: boolean): Promise<void> {
  await tour.fillTable();
  await tour.postConnector();
  await tour.checkSnapshot();
  await tour.checkLiveChange();
  if (!once) await tour.followChanges();
}

async function failOnExit(worker: Worker): Promise<never> {
  await worker.exited;
  throw new Error(`The worker exited. The end of its log:\n${worker.output().slice(-4000)}`);
}

export async function demo(args: string[], signal: AbortSignal): Promise<number> {
  const { values } = parseArgs({ args, options: { once: { type: 'boolean' } } });
  const postgres = await step('Starting Postgres', startPostgres);
  const { bootstrap } = await step('Starting Kafka', startKafka);
  const properties = await workerProperties({ bootstrap, group: 'penstock' });
  const worker = await step('Starting a Penstock worker', () => startPenstock(properties));
  // The next query reports a lost connection.
  const database = new pg.Client(postgres.url).on('error', () => {});
  await database.connect();

  const tour = new Tour({ workerUrl: worker.url, bootstrap, postgres, database }, signal);
  await Promise.race([show(tour, values.once ?? false), failOnExit(worker)]);
  return 0;
}
