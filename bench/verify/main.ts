import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { startPenstock, tempDirectory, writeProperties } from '../../scripts/stack/index.js';
import { step } from '../../scripts/stack/progress.js';
import { median, megabytes, table, type Verdict, verdictLines } from '../figures.js';
import { whole } from '../report.js';
import { MACHINE, Rig, withLog } from '../scale/rig.js';
import { Trial } from '../scale/trial.js';
import { SCENARIOS } from '../workload.js';
import { measure, type Subject, type Timing } from './measure.js';

const USAGE = `Usage: npm run bench -- --suite verify [options]

  --rows N           rows of the tuned topic and of the copy (default: 1000000). The default topic has three tenths of them
  --rounds N         measured rounds (default: 3)
  --kafka HOST:PORT  use this one-broker cluster instead of starting one`;

const TARGET_SHARE = 1 / 3;

const settingsOf = (scenario: string): Subject['settings'] =>
  SCENARIOS.find(({ name }) => name === scenario)?.settings ?? {};

const SUBJECTS: readonly Subject[] = [
  { title: 'Tuned topic', settings: settingsOf('tuned-snapshot'), share: 1, hasCopy: true },
  { title: 'Default topic', settings: settingsOf('default-snapshot'), share: 0.3, hasCopy: false },
];

interface Result {
  readonly title: string;
  readonly rows: number;
  readonly isTenth: boolean;
  readonly timings: readonly Timing[];
}

const shareOf = ({ timings }: Result): number =>
  median(timings.map(({ rowsPerSecond, snapshotRowsPerSecond }) => rowsPerSecond / snapshotRowsPerSecond));

function tableOf(results: readonly Result[]): string {
  const lines = results.map((result) => {
    const { title, rows, timings } = result;
    const speeds = timings.map(({ rowsPerSecond }) => rowsPerSecond);
    const range = timings.length > 1 ? ` (${whole(Math.min(...speeds))} to ${whole(Math.max(...speeds))})` : '';
    return [
      title,
      whole(rows),
      whole(median(speeds)) + range,
      whole(median(timings.map(({ snapshotRowsPerSecond }) => snapshotRowsPerSecond))),
      `${Math.floor(100 * shareOf(result))}%`,
      megabytes(Math.max(...timings.map(({ peakBytes }) => peakBytes))),
    ];
  });
  return table([['Verified', 'Rows', 'Rows a second', "The snapshot's", 'Share of that', 'Peak memory'], ...lines]);
}

function count(flag: string, text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new Error(`${flag} takes a whole number from 1 to 999999999, not "${text}".`);
  return Number(text);
}

/** The tenth comes first, and so warms the worker up. */
async function measureAll(rig: Rig, allRows: number, allRounds: number): Promise<Result[]> {
  const properties = await rig.workerProperties();
  const directory = tempDirectory('verify');
  const workerFile = join(directory.path, 'worker.properties');
  await writeProperties(workerFile, properties);
  const worker = await startPenstock(properties);
  const results: Result[] = [];
  try {
    for (const subject of SUBJECTS) {
      for (const isTenth of [true, false]) {
        const rows = Math.ceil(allRows * subject.share * (isTenth ? 0.1 : 1));
        const plan = { rows, rounds: isTenth ? 1 : allRounds, plantsDifference: isTenth, workerFile };
        const { topic, copy } = await step(`${subject.title}, ${whole(rows)} rows`, () =>
          Trial.run(rig, worker, (trial) => measure(trial, subject, plan)),
        );
        results.push({ title: subject.title, rows, isTenth, timings: topic });
        if (subject.hasCopy) results.push({ title: 'Copy in Postgres', rows, isTenth, timings: copy });
      }
    }
  } catch (error) {
    throw withLog(error, worker);
  } finally {
    await worker.kill();
    await directory.remove();
  }
  return results.toSorted((one, other) => other.title.localeCompare(one.title));
}

/** Exits with 1 if a report is wrong, or a target is missed. */
export async function bench(args: string[], signal: AbortSignal): Promise<number> {
  const { values } = parseArgs({
    args,
    options: {
      help: { type: 'boolean' },
      rows: { type: 'string', default: '1000000' },
      rounds: { type: 'string', default: '3' },
      kafka: { type: 'string' },
    },
  });
  if (values.help) {
    console.log(USAGE);
    return 0;
  }
  const [rows, rounds] = [count('--rows', values.rows), count('--rounds', values.rounds)];
  const rig = await Rig.start(values.kafka, signal);
  const results = await measureAll(rig, rows, rounds).finally(() => rig.close());
  const verdicts = results
    .filter(({ isTenth }) => !isTenth)
    .map(
      (result): Verdict => [
        `${result.title}, a third of the snapshot's rows a second`,
        shareOf(result) >= TARGET_SHARE,
      ],
    );
  console.log(`\n${tableOf(results)}\n\n${verdictLines(verdicts)}

- A round takes a sorted snapshot, timed from the POST to the last record, and then runs \`penstock verify\` in a process
  of its own, timed from its launch to its exit. It must find every row equal. The copy is set beside the tuned snapshot.
- The sink creates the copy's table, and SQL fills it.
- Figures are the median of ${rounds} rounds. The tenth has one, which warms the worker up and has no target. After it a
  row is changed, and each kind of verify must report that row and no other.
- ${MACHINE}`);
  return verdicts.every(([, isMet]) => isMet) ? 0 : 1;
}
