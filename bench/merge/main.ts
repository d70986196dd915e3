import { parseArgs } from 'node:util';
import pg from 'pg';
import { STOCK_BROKER_JVM, startKafka, startPostgres, workerProperties } from '../../scripts/stack/index.js';
import { say, step } from '../../scripts/stack/progress.js';
import { PENSTOCK } from '../contenders.js';
import { median } from '../figures.js';
import { whole } from '../report.js';
import { type Measurement, type Rig, Trial } from '../trial.js';
import { createTables, POSTGRES_SETTINGS, PUBLICATION, SCENARIOS, type Scenario, tableOf } from '../workload.js';
import { TableTopics } from './table-topics.js';

const TARGET_RATIO = 0.7;
const WAYS = ['sorted', 'merged'] as const;

/** With the tuned settings Kafka costs the least, so the merge's own cost shows the most. */
const TUNED = { ...(SCENARIOS.find(({ name }) => name === 'tuned-snapshot') as Scenario), isTimedWhole: false };

const OPTIONS = {
  tables: { type: 'string', default: '4' },
  rows: { type: 'string', default: '400000' },
  rounds: { type: 'string', default: '3' },
} as const;

function parseOptions(args: string[]): { tables: number; rowsEach: number; rounds: number } {
  const { values } = parseArgs({ args, options: OPTIONS });
  const count = (name: keyof typeof OPTIONS, least: number): number => {
    const value = Number(values[name]);
    if (Number.isSafeInteger(value) && value >= least) return value;
    throw new Error(`--${name} takes a whole number of at least ${least}, not "${values[name]}".`);
  };
  const tables = count('tables', 2);
  return { tables, rowsEach: Math.floor(count('rows', tables) / tables), rounds: count('rounds', 1) };
}

const medianOf = (rounds: readonly Measurement[], metric: keyof Measurement): number =>
  median(rounds.map((round) => round[metric]));

/** Returns whether the target is met. */
function report(rounds: Record<(typeof WAYS)[number], Measurement[]>): boolean {
  const ratio = (metric: keyof Measurement): number =>
    medianOf(rounds.merged, metric) / medianOf(rounds.sorted, metric);
  const percent = (share: number): string => `${Math.floor(share * 100)}%`;
  // A merge does all its sorting before the first record, which rows a second would hide.
  const shares = [ratio('rowsPerSecond'), 1 / ratio('totalSeconds')];
  const isMet = shares.every((share) => share >= TARGET_RATIO);
  const lines = WAYS.map((way) => {
    const [speed, seconds] = [medianOf(rounds[way], 'rowsPerSecond'), medianOf(rounds[way], 'totalSeconds')];
    return `| ${way} | ${whole(speed)} | ${seconds.toFixed(2)} s |`;
  });
  console.log(`\n| Medians | Rows a second | From the POST to the last record |\n| --- | --- | --- |`);
  console.log(`${lines.join('\n')}\n| merged speed ÷ sorted | ${shares.map(percent).join(' | ')} |`);
  console.log(`\nThe target of ${percent(TARGET_RATIO)} is ${isMet ? 'met' : 'MISSED'}.`);
  return isMet;
}

/** Snapshots the same tables one after another and merged, by turns. Exits with 1 if the target is missed. */
export async function benchMerge(args: string[], signal: AbortSignal): Promise<number> {
  const options = parseOptions(args);
  // All have the same times, so the merge changes table at every row.
  const parts = Array.from({ length: options.tables }, (_, at) => ({
    ...TUNED,
    name: `part${at}`,
    rows: options.rowsEach,
  }));
  const tables = parts.map(tableOf);
  const postgres = await step('Starting Postgres', () => startPostgres({ settings: POSTGRES_SETTINGS }));
  const kafka = await step('Starting Kafka', () => startKafka({ jvmFlags: STOCK_BROKER_JVM }));
  // The next query reports a lost connection.
  const database = new pg.Client(postgres.url).on('error', () => {});
  await database.connect();
  await step('Filling the tables', () => createTables(database, parts));
  const rig: Rig = { postgres, database, topics: new TableTopics(kafka.bootstrap, tables), signal };
  const worker = await PENSTOCK.start(
    await workerProperties({ bootstrap: kafka.bootstrap, group: 'merge' }),
    undefined,
  );

  const dataset = {
    table: tables.join(),
    publication: PUBLICATION,
    rows: options.rowsEach * tables.length,
    slot: null,
  };
  const rounds = { sorted: [] as Measurement[], merged: [] as Measurement[] };
  for (let round = 0; round <= options.rounds; round++) {
    for (const way of WAYS) {
      const order = { 'table.include.list': tables.join(), 'snapshot.scan.order.merge': `${way === 'merged'}` };
      const scenario = { ...TUNED, settings: { ...TUNED.settings, ...order } };
      const plan = { name: `${way}_${round}`, contender: PENSTOCK, scenario, dataset };
      const measurement = await new Trial(rig, worker, plan).run();
      if (round > 0) rounds[way].push(measurement);
      say(
        `  ${round === 0 ? 'warm-up' : `round ${round}`}  ${way} ${whole(measurement.rowsPerSecond).padStart(8)} rows/s`,
      );
    }
  }
  await worker.stop();
  rig.topics.close();
  await database.end();
  return report(rounds) ? 0 : 1;
}
