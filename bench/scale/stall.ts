import { sleep } from '../../src/api/index.js';
import { duration, megabytes } from '../figures.js';
import { whole } from '../report.js';
import { peakResidentBytes, residentBytes } from '../usage.js';
import { type Case, type Outcome, withWorker } from './case.js';
import { DeliveredIds } from './delivered-ids.js';
import { costOf } from './growth.js';
import { COMPACT, rowsBetween, Trial } from './trial.js';

/** Longer than the group's session and than a request's timeout, so the worker goes through both. */
const STALL_MS = 12_000;
const SHORT_TIMEOUTS = {
  'session.timeout.ms': 6000,
  'heartbeat.interval.ms': 1000,
  'request.timeout.ms': 8000,
  'producer.request.timeout.ms': 8000,
};
const ROWS = 1_000_000;
const STEPS = 10;
const ALLOWED_BYTES = 16e6;

async function stall(trial: Trial, brokerPid: number, size: number): Promise<Outcome> {
  const { worker, rig } = trial;
  const rowsInStep = Math.ceil((ROWS * size) / STEPS);
  const write = (step: number): Promise<unknown> =>
    trial.database.query(`INSERT INTO orders ${rowsBetween(step * rowsInStep + 1, (step + 1) * rowsInStep)}`);
  await trial.createTables(['orders']);
  await trial.startConnector({ ...COMPACT, 'producer.override.compression.type': 'none' });
  await trial.untilStreaming();
  await write(0);
  await trial.until('the first rows', rowsInStep, () => rig.topics.count(trial.topicOf('orders')));

  const resident: number[] = [];
  process.kill(brokerPid, 'SIGSTOP');
  try {
    for (let step = 1; step <= STEPS; step++) {
      await Promise.all([write(step), sleep((STALL_MS * size) / STEPS, rig.signal)]);
      resident.push(residentBytes(worker.pid));
    }
  } finally {
    process.kill(brokerPid, 'SIGCONT');
  }

  const rows = (STEPS + 1) * rowsInStep;
  const ids = new DeliveredIds(rig, trial.topicOf('orders'), rows);
  const recovery = await costOf(worker, () => trial.until('every row', rows, () => ids.readMore())).finally(() =>
    ids.close(),
  );
  const [first = 0] = resident;
  const grown = Math.max(...resident) - first;
  return {
    figures: [
      [
        'Stalled for',
        'Rows written meanwhile',
        'Memory a tenth in',
        'At the end',
        'Peak',
        'All rows in after',
        'Repeated',
      ],
      [
        duration(STALL_MS * size),
        whole(STEPS * rowsInStep),
        ...[first, resident.at(-1) ?? 0, peakResidentBytes(worker.pid)].map(megabytes),
        duration(recovery.ms),
        whole(ids.repeats),
      ],
    ],
    verdicts: [
      [
        `memory grows by ${megabytes(grown)} during the stall (at most ${megabytes(ALLOWED_BYTES)})`,
        grown <= ALLOWED_BYTES,
      ],
    ],
  };
}

export const STALLED_BROKER: Case = {
  name: 'stall',
  title: 'A stalled broker, after which every row is looked for by its key',
  async run(stage) {
    const { rig, size } = stage;
    const { brokerPid } = rig;
    if (brokerPid === undefined) throw new Error('The stall case suspends its broker, so it cannot run with --kafka.');
    const properties = await rig.workerProperties(SHORT_TIMEOUTS);
    return withWorker(stage, (worker) => Trial.run(rig, worker, (trial) => stall(trial, brokerPid, size)), properties);
  },
};
