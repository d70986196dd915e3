import { readdirSync } from 'node:fs';
import { request } from '../../scripts/stack/index.js';
import { say } from '../../scripts/stack/progress.js';
import { sleep } from '../../src/api/index.js';
import { duration, median, megabytes } from '../figures.js';
import { whole } from '../report.js';
import { cpuMicros, residentBytes } from '../usage.js';
import { type Case, type Outcome, withWorker } from './case.js';
import { DeliveredIds } from './delivered-ids.js';
import { COMPACT, rowsBetween, Trial } from './trial.js';

const SECONDS = 30 * 60;
const PARTS = 5;
const WRITES_A_SECOND = 10;
const ROWS_IN_WRITE = 25;
const RESTART_EVERY_SECONDS = 10;
/** A topic that has not grown for this long is stuck. */
const STUCK_SECONDS = 60;
const ALLOWED_BYTES = 10e6;
/** A restart that is under way has a few connections more or fewer. */
const ALLOWED_FILES = 4;

/** One connector is never restarted, since that would clear whatever a task leaks. */
const TABLES = ['steady', 'restarted'];

interface Part {
  readonly bytes: number;
  readonly files: number;
  readonly cores: number;
}

class Soak {
  rows = 0;
  private seconds = 0;
  private readonly growth = new Map<string, { records: number; at: number }>();

  constructor(
    private readonly trial: Trial,
    private readonly restarted: string,
  ) {}

  /** Medians over the time, which pass over the collector's ups and downs. */
  async runFor(seconds: number): Promise<Part> {
    const { pid } = this.trial.worker;
    const [began, cpuBefore] = [performance.now(), cpuMicros(pid)];
    const [bytes, files]: [number[], number[]] = [[], []];
    while (performance.now() - began < seconds * 1000) {
      await Promise.all([this.writeForASecond(), this.operate()]);
      await this.requireGrowth();
      bytes.push(residentBytes(pid));
      files.push(readdirSync(`/proc/${pid}/fd`).length);
    }
    const cores = (cpuMicros(pid) - cpuBefore) / 1000 / (performance.now() - began);
    say(`  ${megabytes(median(bytes))} after ${whole(this.rows * TABLES.length)} rows`);
    return { bytes: median(bytes), files: median(files), cores };
  }

  private async requireGrowth(): Promise<void> {
    for (const table of TABLES) {
      const topic = this.trial.topicOf(table);
      const [records, now] = [await this.trial.rig.topics.count(topic), performance.now()];
      const last = this.growth.get(topic) ?? { records: -1, at: now };
      if (records > last.records) this.growth.set(topic, { records, at: now });
      else if (now - last.at > STUCK_SECONDS * 1000)
        throw new Error(`${topic} has stood at ${records} records for ${STUCK_SECONDS} s.`);
    }
  }

  private async writeForASecond(): Promise<void> {
    const { database, rig } = this.trial;
    for (let write = 0; write < WRITES_A_SECOND; write++) {
      const rows = rowsBetween(this.rows + 1, this.rows + ROWS_IN_WRITE);
      this.rows += ROWS_IN_WRITE;
      const inserts = TABLES.map((table) => `INSERT INTO ${table} ${rows}`).join(';');
      await Promise.all([database.query(inserts), sleep(1000 / WRITES_A_SECOND, rig.signal)]);
    }
  }

  private async operate(): Promise<void> {
    const connector = `/connectors/${this.restarted}`;
    for (const path of ['/connectors?expand=status', '/metrics', `/penstock${connector}`, `${connector}/offsets`]) {
      await this.call('GET', path);
    }
    if (++this.seconds % RESTART_EVERY_SECONDS === 0) await this.call('POST', `${connector}/restart?includeTasks=true`);
  }

  private async call(method: string, path: string): Promise<void> {
    const { status, text } = await request(this.trial.worker.url, method, path);
    if (status >= 300) throw new Error(`The worker answered ${method} ${path} with ${status}: ${text}`);
  }
}

async function soak(trial: Trial, seconds: number): Promise<Outcome> {
  await trial.createTables(TABLES);
  await trial.startConnector({ 'table.include.list': 'public.steady', 'producer.override.compression.type': 'lz4' });
  const settings = {
    ...COMPACT,
    'table.include.list': 'public.restarted',
    'producer.override.compression.type': 'none',
  };
  const load = new Soak(trial, await trial.startConnector(settings));
  await trial.untilStreaming();
  const parts: Part[] = [];
  // Counted after each part, since the broker closes a connection that is idle for ten minutes.
  while (parts.length < PARTS) {
    const rowsBefore = load.rows;
    parts.push(await load.runFor(seconds / PARTS));
    for (const table of TABLES) trial.expect(table, load.rows - rowsBefore);
    await trial.untilDelivered();
  }
  // Counts are compared as the trial ends, but a restart could hide a loss behind a repeat.
  const ids = new DeliveredIds(trial.rig, trial.topicOf('restarted'), load.rows);
  const found = await ids.readMore().finally(() => ids.close());

  // The first part has the worker's warming up.
  const growth = (measure: keyof Part): number => (parts.at(-1)?.[measure] ?? Number.NaN) - (parts[1]?.[measure] ?? 0);
  return {
    figures: [
      ['Up to', ...parts.map((_, index) => duration(((index + 1) * seconds * 1000) / PARTS))],
      ['Median memory', ...parts.map(({ bytes }) => megabytes(bytes))],
      ['Median open files', ...parts.map(({ files }) => whole(files))],
      ["Worker's cores", ...parts.map(({ cores }) => cores.toFixed(3))],
    ],
    verdicts: [
      [
        `${whole(found)} of the ${whole(load.rows)} rows came through the restarts, and ${ids.repeats} twice`,
        found === load.rows && ids.repeats === 0,
      ],
      [
        `from the second part to the last, memory grows by ${megabytes(growth('bytes'))} (at most ${megabytes(ALLOWED_BYTES)})`,
        growth('bytes') <= ALLOWED_BYTES,
      ],
      [`open files grow by ${growth('files')} (at most ${ALLOWED_FILES})`, growth('files') <= ALLOWED_FILES],
    ],
  };
}

export const SOAK: Case = {
  name: 'soak',
  title:
    `${WRITES_A_SECOND * ROWS_IN_WRITE * TABLES.length} rows a second through two connectors, with a restart of one ` +
    `every ${RESTART_EVERY_SECONDS} s, and REST and metrics read every second`,
  run: (stage) =>
    withWorker(stage, (worker) => Trial.run(stage.rig, worker, (trial) => soak(trial, SECONDS * stage.size))),
};
