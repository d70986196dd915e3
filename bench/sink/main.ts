import type { ConnectorConfig } from '../../scripts/stack/connectors.js';
import { STOCK_BROKER_JVM, startKafka, type Worker } from '../../scripts/stack/index.js';
import { say, step } from '../../scripts/stack/progress.js';
import { type Dataset, Datasets } from '../datasets.js';
import { median, megabytes, table, type Verdict, verdictLines } from '../figures.js';
import type { Pace } from '../pace.js';
import { medianAndRange, times, whole } from '../report.js';
import { MACHINE } from '../scale/rig.js';
import { Topics } from '../topics.js';
import { POLL_MS, type Rig } from '../trial.js';
import { peakResidentBytes } from '../usage.js';
import { DEBEZIUM, PENSTOCK, withBothWorkers, withWorker } from './contenders.js';
import { readCounts } from './counts.js';
import { type Destination, openPostgres, postgresDestination, startMysqlDestination } from './destinations.js';
import { fillTopic, psqlCeiling, runSink } from './trial.js';

const DEFAULT_ROWS = 200_000;

interface SinkScenario {
  readonly title: string;
  readonly server: 'postgres' | 'mysql';
  /** How many times Debezium's rows a second it must reach. */
  readonly target: number;
  readonly urlQuery?: string;
  readonly settings?: ConnectorConfig;
}

/** Debezium's dialect.postgres.unnest.insert.enabled fails on these rows' timestamps, so its driver batches them. */
const TUNED: Pick<SinkScenario, 'urlQuery' | 'settings'> = {
  urlQuery: '?reWriteBatchedInserts=true',
  settings: {
    'batch.size': '5000',
    'consumer.override.max.poll.records': '5000',
    'consumer.override.max.partition.fetch.bytes': '8388608',
  },
};

const SCENARIOS: readonly SinkScenario[] = [
  { title: 'Postgres', server: 'postgres', target: 8 },
  { title: 'Postgres, tuned', server: 'postgres', target: 3, ...TUNED },
  { title: 'MySQL', server: 'mysql', target: 4 },
];

/** A table, and the topic that has its rows. */
interface Load {
  readonly dataset: Dataset;
  readonly topic: string;
}

interface Race {
  readonly scenario: SinkScenario;
  readonly ours: Pace[];
  readonly theirs: Pace[];
}

const speeds = (runs: readonly Pace[]): number[] => runs.map(({ rowsPerSecond }) => rowsPerSecond);
const ratioOf = ({ ours, theirs }: Race): number => median(speeds(ours)) / median(speeds(theirs));

const cell = (runs: readonly Pace[]): string =>
  `${medianAndRange(speeds(runs))}; ${median(runs.map(({ cpuMicrosPerRow }) => cpuMicrosPerRow)).toFixed(1)} µs`;

/** Exits with 1 if a target is missed, or a copy differs from its source. */
export async function bench(args: string[], signal: AbortSignal): Promise<number> {
  const { rows, rounds } = readCounts(args, DEFAULT_ROWS);
  const [source, { bootstrap }, mysql] = await step('Starting the servers', () =>
    Promise.all([openPostgres(), startKafka({ jvmFlags: STOCK_BROKER_JVM }), startMysqlDestination()]),
  );
  const rig: Rig = { ...source, topics: new Topics(bootstrap), signal };
  const destinations: Record<SinkScenario['server'], Destination> = { postgres: postgresDestination(source), mysql };
  const datasets = new Datasets(rig.database);
  const load = async (worker: Worker, count: number): Promise<Load> => {
    const dataset = await datasets.of({ phase: 'snapshot' }, count);
    return { dataset, topic: await fillTopic(rig, worker, dataset) };
  };
  const [full, half] = await withWorker(
    PENSTOCK,
    bootstrap,
    async (worker) => [await load(worker, rows + (rows % 2)), await load(worker, Math.ceil(rows / 2))] as const,
  );

  let runs = 0;
  async function run(
    worker: Worker,
    { server, urlQuery, settings }: SinkScenario,
    { dataset, topic }: Load,
  ): Promise<Pace> {
    const [name, destination] = [`copy_${++runs}`, destinations[server]];
    const config = { ...destination.sinkConfig(topic, name, urlQuery), ...settings };
    return runSink(rig, worker, { name, config, dataset, destination });
  }

  const races = SCENARIOS.map((scenario): Race => ({ scenario, ours: [], theirs: [] }));
  const peaks = await withBothWorkers(bootstrap, async (ours, theirs) => {
    for (let round = 0; round <= rounds; round++) {
      for (const race of races) {
        const { scenario } = race;
        const rowsOfRound = round === 0 || scenario.server === 'mysql' ? half : full;
        const paces = [await run(ours, scenario, rowsOfRound), await run(theirs, scenario, rowsOfRound)] as const;
        say(
          `  ${round === 0 ? 'warm-up' : `round ${round}`}  ${scenario.title}: ${speeds(paces).map(whole).join(' and ')} rows/s`,
        );
        if (round === 0) continue;
        race.ours.push(paces[0]);
        race.theirs.push(paces[1]);
      }
    }
    return [ours, theirs].map(({ pid }) => megabytes(peakResidentBytes(pid)));
  });
  const ceilings: number[] = [];
  while (ceilings.length < rounds) ceilings.push(await psqlCeiling(rig, full.dataset));
  rig.topics.close();
  for (const destination of Object.values(destinations)) await destination.close();

  const verdicts = races.map(
    (race): Verdict => [
      `${race.scenario.title}, ${race.scenario.target} times Debezium's rows a second`,
      ratioOf(race) >= race.scenario.target,
    ],
  );
  const figures = table([
    ["Rows a second; worker's CPU a row", PENSTOCK.title, DEBEZIUM.title, 'Ratio'],
    ...races.map((race) => [race.scenario.title, cell(race.ours), cell(race.theirs), times(ratioOf(race))]),
    ['Peak memory', ...peaks, ''],
  ]);
  console.log(`\n${figures}\n\n${verdictLines(verdicts)}

- Postgres takes ${medianAndRange(ceilings)} rows a second from psql, as upserts that are ready in a file.
- A run upserts ${whole(full.dataset.rows)} change events, or half as many into MySQL, in JSON with schemas, from one partition into an empty table.
- It is timed from the POST to the last row, which is looked for every ${POLL_MS} ms. Each copy must have its source's checksum.
- Both workers get the same config. Tuned adds ${TUNED.urlQuery} to the URL, and ${JSON.stringify(TUNED.settings)}.
- Each figure is the median of ${rounds} rounds, with their range, after one that warms the worker up.
- ${MACHINE}`);
  return verdicts.every(([, isMet]) => isMet) ? 0 : 1;
}
