import { request } from '../../scripts/stack/index.js';
import { sleep } from '../../src/api/index.js';
import { whole } from '../report.js';
import { type Case, type Outcome, withWorker } from './case.js';
import { coresByThread, duration, median, percentile, sum } from './figures.js';
import { rowsBetween, Trial } from './trial.js';

const ROWS = 400_000;
const TABLES = ['left_orders', 'right_orders'];
const REQUEST_GAP_MS = 50;
const SLOWEST_ANSWER_MS = 100;
/** Kafka and Postgres share the cores, so two whole ones are out of reach. One thread could never pass this. */
const LEAST_CORES = 1.3;

async function runBoth(trial: Trial, rows: number): Promise<Outcome> {
  const { rig, worker } = trial;
  await trial.createTables(TABLES);
  const connectors: string[] = [];
  for (const table of TABLES) {
    await trial.database.query(`INSERT INTO ${table} ${rowsBetween(1, rows)}`);
    trial.expect(table, rows);
  }
  for (const table of TABLES) {
    // Compressing the schemas is work for the worker alone, so that it is what the cores wait for.
    const settings = { 'table.include.list': `public.${table}`, 'producer.override.compression.type': 'gzip' };
    connectors.push(await trial.startConnector(settings));
  }
  const count = (table: string): Promise<number> => rig.topics.count(trial.topicOf(table));
  const areBothBusy = async (): Promise<boolean> => {
    for (const table of TABLES) if ((await count(table)) >= rows) return false;
    return true;
  };
  for (const table of TABLES) await trial.until(`the first record of ${table}`, 1, () => count(table));

  const paths = ['/connectors?expand=status', '/metrics', ...connectors.map((name) => `/penstock/connectors/${name}`)];
  const answers: number[] = [];
  const cores = await coresByThread(worker.pid, async () => {
    do {
      const path = paths[answers.length % paths.length] as string;
      const asked = performance.now();
      const { status, text } = await request(worker.url, 'GET', path);
      answers.push(performance.now() - asked);
      if (status !== 200) throw new Error(`The worker answered ${path} with ${status}: ${text}`);
      await sleep(REQUEST_GAP_MS, rig.signal);
    } while (await areBothBusy());
  });
  await trial.untilDelivered();

  const [busiest = 0, second = 0] = cores;
  const slowest = percentile(answers, 1);
  return {
    figures: [
      ["Worker's cores", 'Its two busiest threads', 'REST requests', 'Median answer', 'Slowest'],
      [
        sum(cores).toFixed(2),
        `${busiest.toFixed(2)}, ${second.toFixed(2)}`,
        whole(answers.length),
        ...[median(answers), slowest].map(duration),
      ],
    ],
    verdicts: [
      [`two threads take at least ${LEAST_CORES} cores between them`, busiest + second >= LEAST_CORES],
      [`statuses, metrics and task reports all come within ${SLOWEST_ANSWER_MS} ms`, slowest <= SLOWEST_ANSWER_MS],
    ],
  };
}

export const TWO_CORES: Case = {
  name: 'cores',
  title: 'Two busy connectors, and REST meanwhile',
  run: (stage) =>
    withWorker(stage, (worker) =>
      Trial.run(stage.rig, worker, (trial) => runBoth(trial, Math.ceil(ROWS * stage.size))),
    ),
};
