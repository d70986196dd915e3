import { availableParallelism, cpus } from 'node:os';
import { parseArgs } from 'node:util';
import pg from 'pg';
import {
  STOCK_BROKER_JVM,
  startKafka,
  startPostgres,
  type Worker,
  workerProperties,
} from '../../scripts/stack/index.js';
import { say, step } from '../../scripts/stack/progress.js';
import { messageOf } from '../../src/api/index.js';
import { whole } from '../report.js';
import { Topics } from '../topics.js';
import { POLL_MS, type Rig } from '../trial.js';
import { peakResidentBytes } from '../usage.js';
import { type Contender, DEBEZIUM, PENSTOCK } from './contenders.js';
import { fillTopic, type Round, runRound, type SinkScenario } from './trial.js';

const TARGET_RATIO = 3;
const SHORTEST_ROUND_MS = 2500;
const POSTGRES_SETTINGS = { shared_buffers: '1GB', max_wal_size: '8GB', autovacuum: 'off' };

/** Debezium's dialect.postgres.unnest.insert.enabled fails on these rows' timestamps, so its driver batches them. */
const SCENARIOS: readonly SinkScenario[] = [
  { name: 'default', urlQuery: '', settings: {} },
  {
    name: 'tuned',
    urlQuery: '?reWriteBatchedInserts=true',
    settings: {
      'batch.size': '5000',
      'consumer.override.max.poll.records': '5000',
      'consumer.override.max.partition.fetch.bytes': '8388608',
    },
  },
];

interface Result {
  readonly title: string;
  /** Each scenario's rounds. */
  readonly rounds: readonly (readonly Round[])[];
  readonly peakBytes: number;
}

function readCounts(args: string[]): { rows: number; rounds: number } {
  const options = { rows: { type: 'string', default: '60000' }, rounds: { type: 'string', default: '3' } } as const;
  const { rows, rounds } = parseArgs({ args, options }).values;
  if ([rows, rounds].every((text) => /^[1-9]\d{0,8}$/.test(text)))
    return { rows: Number(rows), rounds: Number(rounds) };
  throw new Error('--rows and --rounds take whole numbers from 1 to 999999999.');
}

function median(rounds: readonly Round[] = [], metric: keyof Round = 'rowsPerSecond'): number {
  const values = rounds.map((round) => round[metric]).sort((a, b) => a - b);
  return ((values[(values.length - 1) >> 1] ?? 0) + (values[values.length >> 1] ?? 0)) / 2;
}

function cell(rounds: readonly Round[]): string {
  const speeds = rounds.map(({ rowsPerSecond }) => rowsPerSecond);
  const range = `${whole(Math.min(...speeds))}–${whole(Math.max(...speeds))}`;
  return `${whole(median(rounds))} (${range}), ${whole(median(rounds, 'cpuMicrosPerRow'))} µs`;
}

/** Returns whether the target is met in every scenario. */
function print(ours: Result, theirs: Result): boolean {
  const ratios = SCENARIOS.map((_, index) => median(ours.rounds[index]) / median(theirs.rounds[index]));
  const verdict = (ratio: number): string =>
    `${(Math.floor(ratio * 100) / 100).toFixed(2)}x, ${ratio >= TARGET_RATIO ? 'met' : 'MISSED'}`;
  const header = [
    "Rows a second: median (range), worker's CPU a row",
    ...SCENARIOS.map(({ name }) => name),
    'Peak memory',
  ];
  const lines = [
    header,
    header.map(() => '---'),
    ...[ours, theirs].map(({ title, rounds, peakBytes }) => [
      title,
      ...rounds.map(cell),
      `${whole(peakBytes / 1e6)} MB`,
    ]),
    [`Penstock ÷ Debezium, at least ${TARGET_RATIO}x`, ...ratios.map(verdict), ''],
  ];
  console.log(`\n${lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n')}\n`);
  return ratios.every((ratio) => ratio >= TARGET_RATIO);
}

/** Exits with 1 if the target is missed, or a copy differs from its source. */
export async function bench(args: string[], signal: AbortSignal): Promise<number> {
  const { rows, rounds } = readCounts(args);
  if (process.platform !== 'linux') throw new Error('The benchmark needs Linux: it reads CPU and memory from /proc.');
  const [postgres, kafka] = await step('Starting Postgres and Kafka', () =>
    Promise.all([startPostgres({ settings: POSTGRES_SETTINGS }), startKafka({ jvmFlags: STOCK_BROKER_JVM })]),
  );
  // The next query reports a lost connection.
  const database = new pg.Client(postgres.url).on('error', () => {});
  await database.connect();
  const rig: Rig = { postgres, database, topics: new Topics(kafka.bootstrap), signal };

  async function withWorker<T>(contender: Contender, group: string, work: (worker: Worker) => Promise<T>): Promise<T> {
    const worker = await contender.start(await workerProperties({ bootstrap: kafka.bootstrap, group }));
    try {
      return await work(worker);
    } catch (error) {
      throw new Error(`${messageOf(error)}\n\nThe end of the worker's log:\n${worker.output().slice(-4000)}`);
    } finally {
      await worker.kill();
    }
  }

  /** They take turns within each round, so that a slow spell of the machine falls on both alike. */
  async function race(seats: readonly (readonly [Contender, Worker])[]): Promise<Result[]> {
    const measured = seats.map(() => SCENARIOS.map((): Round[] => []));
    for (let round = 0; round <= rounds; round++) {
      for (const [index, scenario] of SCENARIOS.entries()) {
        for (const [seat, [{ name }, worker]] of seats.entries()) {
          const table = `${name}_${scenario.name}_${round}`;
          const result = await runRound(rig, worker, table, rows, scenario, round === 0 ? 0 : SHORTEST_ROUND_MS);
          if (round > 0) measured[seat]?.[index]?.push(result);
          const label = `${round === 0 ? 'warm-up' : `round ${round}`}  ${scenario.name.padEnd(8)} ${name}`;
          say(`  ${label} ${whole(result.rowsPerSecond).padStart(8)} rows/s`);
        }
      }
    }
    return seats.map(([{ title }, { pid }], seat) => ({
      title,
      rounds: measured[seat] ?? [],
      peakBytes: peakResidentBytes(pid),
    }));
  }

  await step('Filling the topic', () => withWorker(PENSTOCK, 'source', (worker) => fillTopic(rig, worker, rows)));
  const results = await withWorker(PENSTOCK, PENSTOCK.name, (ours) =>
    withWorker(DEBEZIUM, DEBEZIUM.name, (theirs) =>
      race([
        [PENSTOCK, ours],
        [DEBEZIUM, theirs],
      ]),
    ),
  );
  const isMet = print(...(results as [Result, Result]));
  console.log(`- Each run upserts ${whole(rows)} change events, in JSON with schemas, from one partition into an empty table.
- Both workers get the same config. Tuned adds ${SCENARIOS[1]?.urlQuery} to the URL, and ${Object.entries(
    SCENARIOS[1]?.settings ?? {},
  )
    .map((pair) => pair.join('='))
    .join(', ')}.
- Rows are counted in Postgres every ${POLL_MS} ms and timed from the first commit. Each copy must equal the source.
- Measured rounds: ${rounds}, after one run that warms the worker up. A round repeats its run until ${SHORTEST_ROUND_MS / 1000} s are timed.
- ${availableParallelism()} cores (${cpus()[0]?.model}), shared by the worker, Kafka and Postgres.`);
  rig.topics.close();
  await database.end();
  return isMet ? 0 : 1;
}
