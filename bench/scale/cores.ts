import { request } from '../../scripts/stack/index.js';
import { sleep } from '../../src/api/index.js';
import { whole } from '../report.js';
import { type Case, type Outcome, withWorker } from './case.js';
import { coresByThread, duration, median, percentile, sum } from './figures.js';
import { COMPACT, rowsBetween, Trial } from './trial.js';

const ROWS = 1_000_000;
const TABLES = ['left_orders', 'right_orders'];
const REQUEST_GAP_MS = 50;
/** A scrape opens a Postgres session for each connector, so it is timed apart, and not often. */
const REQUESTS_PER_SCRAPE = 40;
const SLOWEST_ANSWER_MS = 100;
/** Kafka and Postgres share the cores, so two whole ones are out of reach. One thread could never pass this. */
const LEAST_CORES = 1.3;

/** Work for the worker alone, so that it is what the cores wait for. */
const TRANSFORMS = {
  transforms: 'flatten,cast',
  'transforms.flatten.type': 'org.apache.kafka.connect.transforms.Flatten$Value',
  'transforms.cast.type': 'org.apache.kafka.connect.transforms.Cast$Value',
  'transforms.cast.spec': 'after.id:string',
};

async function runBoth(trial: Trial, rows: number): Promise<Outcome> {
  const { rig, worker } = trial;
  await trial.createTables(TABLES);
  const connectors: string[] = [];
  for (const table of TABLES) {
    await trial.database.query(`INSERT INTO ${table} ${rowsBetween(1, rows)}`);
    trial.expect(table, rows);
  }
  for (const table of TABLES) {
    const settings = { ...COMPACT, ...TRANSFORMS, 'table.include.list': `public.${table}` };
    connectors.push(await trial.startConnector(settings));
  }
  const count = (table: string): Promise<number> => rig.topics.count(trial.topicOf(table));
  const areBothBusy = async (): Promise<boolean> => {
    for (const table of TABLES) if ((await count(table)) >= rows) return false;
    return true;
  };
  for (const table of TABLES) await trial.until(`the first record of ${table}`, 1, () => count(table));

  const timeOf = async (path: string): Promise<number> => {
    const asked = performance.now();
    const { status, text } = await request(worker.url, 'GET', path);
    if (status !== 200) throw new Error(`The worker answered ${path} with ${status}: ${text}`);
    return performance.now() - asked;
  };
  const paths = ['/connectors?expand=status', ...connectors.map((name) => `/penstock/connectors/${name}`)];
  const [answers, scrapes]: [number[], number[]] = [[], []];
  const cores = await coresByThread(worker.pid, async () => {
    do {
      answers.push(await timeOf(paths[answers.length % paths.length] as string));
      if (answers.length % REQUESTS_PER_SCRAPE === 0) scrapes.push(await timeOf('/metrics'));
      await sleep(REQUEST_GAP_MS, rig.signal);
    } while (await areBothBusy());
  });
  await trial.untilDelivered();

  const [busiest = 0, second = 0] = cores;
  const slowest = percentile(answers, 1);
  return {
    figures: [
      ["Worker's cores", 'Its two busiest threads', 'REST requests', 'Median answer', 'Slowest', 'Median scrape'],
      [
        sum(cores).toFixed(2),
        `${busiest.toFixed(2)}, ${second.toFixed(2)}`,
        whole(answers.length),
        ...[median(answers), slowest, median(scrapes)].map(duration),
      ],
    ],
    verdicts: [
      [`two threads take at least ${LEAST_CORES} cores between them`, busiest + second >= LEAST_CORES],
      [`statuses and task reports all come within ${SLOWEST_ANSWER_MS} ms`, slowest <= SLOWEST_ANSWER_MS],
    ],
  };
}

export const TWO_CORES: Case = {
  name: 'cores',
  title: 'Two busy connectors, and REST meanwhile',
  run: (stage) =>
    withWorker(stage, async (worker) => {
      const once = (): Promise<Outcome> =>
        Trial.run(stage.rig, worker, (trial) => runBoth(trial, Math.ceil(ROWS * stage.size)));
      // A cold broker's compiler takes most of a core.
      await once();
      return once();
    }),
};
