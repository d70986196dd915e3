import { request } from '../../scripts/stack/index.js';
import { sleep } from '../../src/api/index.js';
import { duration, median, percentile, sum } from '../figures.js';
import { whole } from '../report.js';
import { coresByThread } from '../usage.js';
import { type Case, type Outcome, withWorker } from './case.js';
import { COMPACT, rowsBetween, Trial } from './trial.js';

const ROWS = 400_000;
const TABLES = ['left_orders', 'right_orders'];
const REQUEST_GAP_MS = 25;
const SLOWEST_ANSWER_MS = 100;
const SLOWEST_SCRAPE_MS = 50;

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
      await sleep(REQUEST_GAP_MS, rig.signal);
      scrapes.push(await timeOf('/metrics'));
      await sleep(REQUEST_GAP_MS, rig.signal);
    } while (await areBothBusy());
  });
  await trial.untilDelivered();

  const [busiest = 0, second = 0] = cores;
  const rowOf = (what: string, times: readonly number[]): string[] => [
    what,
    whole(times.length),
    ...[median(times), percentile(times, 0.99), percentile(times, 1)].map(duration),
    `${sum(cores).toFixed(2)} (${busiest.toFixed(2)}, ${second.toFixed(2)})`,
  ];
  return {
    figures: [
      ['Request', 'Number', 'Median', '99th percentile', 'Slowest', "Worker's cores (its two busiest threads)"],
      rowOf('Statuses and task reports', answers),
      rowOf('/metrics', scrapes),
    ],
    verdicts: [
      [
        `statuses and task reports all come within ${SLOWEST_ANSWER_MS} ms`,
        percentile(answers, 1) <= SLOWEST_ANSWER_MS,
      ],
      [`every scrape is answered within ${SLOWEST_SCRAPE_MS} ms`, percentile(scrapes, 1) <= SLOWEST_SCRAPE_MS],
    ],
  };
}

export const TWO_CORES: Case = {
  name: 'cores',
  title: 'Two busy connectors, and REST meanwhile',
  run: (stage) =>
    withWorker(stage, async (worker) => {
      const runAt = (size: number): Promise<Outcome> =>
        Trial.run(stage.rig, worker, (trial) => runBoth(trial, Math.ceil(ROWS * size)));
      // A cold broker's compiler takes most of a core.
      await runAt(stage.size / 4);
      return runAt(stage.size);
    }),
};
