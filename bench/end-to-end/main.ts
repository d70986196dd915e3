import { STOCK_BROKER_JVM, startKafka } from '../../scripts/stack/index.js';
import { say, step } from '../../scripts/stack/progress.js';
import { Datasets } from '../datasets.js';
import { duration, megabytes, table } from '../figures.js';
import { medianAndRange, whole } from '../report.js';
import { MACHINE } from '../scale/rig.js';
import { DEBEZIUM, PENSTOCK, withBothWorkers } from '../sink/contenders.js';
import { readCounts } from '../sink/counts.js';
import { openPostgres, postgresDestination } from '../sink/destinations.js';
import { Topics } from '../topics.js';
import { peakResidentBytes } from '../usage.js';
import { type Pipeline, type PipelineRun, runPipeline, TRANSACTIONS, TRANSACTIONS_PER_SECOND } from './trial.js';

const DEFAULT_ROWS = 100_000;
const KEEPS_COMMIT_TIMES = { track_commit_timestamp: 'on' };

function cells(runs: readonly PipelineRun[]): string[] {
  const of = (metric: keyof PipelineRun): number[] => runs.map((run) => run[metric]);
  return [
    medianAndRange(of('rowsPerSecond')),
    medianAndRange(of('medianDelayMs'), duration),
    medianAndRange(of('tailDelayMs'), duration),
  ];
}

/** Postgres to Kafka to Postgres, with the source and the sink in one worker. Fails if a copy differs from its source. */
export async function bench(args: string[], signal: AbortSignal): Promise<number> {
  const { rows, rounds } = readCounts(args, DEFAULT_ROWS);
  const [source, copies, { bootstrap }] = await step('Starting the servers', () =>
    Promise.all([
      openPostgres(KEEPS_COMMIT_TIMES),
      openPostgres(KEEPS_COMMIT_TIMES),
      startKafka({ jvmFlags: STOCK_BROKER_JVM }),
    ]),
  );
  const destination = postgresDestination(copies);
  const pipeline: Pipeline = { ...source, destination, copies: copies.database, topics: new Topics(bootstrap), signal };
  const dataset = await new Datasets(source.database).of({ phase: 'snapshot' }, rows);

  const lines = await withBothWorkers(bootstrap, async (ours, theirs) => {
    const entries = [
      { contender: PENSTOCK, worker: ours, runs: [] as PipelineRun[] },
      { contender: DEBEZIUM, worker: theirs, runs: [] as PipelineRun[] },
    ];
    for (let round = 0; round <= rounds; round++) {
      for (const { contender, worker, runs } of entries) {
        const run = await runPipeline(pipeline, worker, `${contender.name}_${round}`, dataset);
        if (round > 0) runs.push(run);
        const label = `${round === 0 ? 'warm-up' : `round ${round}`}  ${contender.name}`;
        say(`  ${label}: ${whole(run.rowsPerSecond)} rows/s, then a median of ${duration(run.medianDelayMs)}`);
      }
    }
    return entries.map(({ contender, worker, runs }) => [
      contender.title,
      ...cells(runs),
      megabytes(peakResidentBytes(worker.pid)),
    ]);
  });
  pipeline.topics.close();
  await Promise.all([source.database.end(), destination.close()]);

  const header = ['Worker', 'Rows a second', 'Commit to copy: median', '99th percentile', 'Peak memory'];
  console.log(`\n${table([header, ...lines])}

- One worker runs the Postgres source and the JDBC sink, with default settings. The copy is on a second server.
- Rows a second are of a snapshot of ${whole(rows)} rows, from the first POST to the last row in the copy.
- The delay is between the two servers' commit times, for ${whole(TRANSACTIONS)} one-row transactions at ${TRANSACTIONS_PER_SECOND} a second.
- Each copy must have its source's checksum. A figure is the median of ${rounds} rounds, with their range, after a warm-up.
- ${MACHINE}`);
  return 0;
}
