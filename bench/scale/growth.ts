import type { Worker } from '../../scripts/stack/index.js';
import { whole } from '../report.js';
import { cpuMicros, peakResidentBytes } from '../usage.js';
import { type Case, type Outcome, type Stage, withWorker } from './case.js';
import { duration, megabytes, type Verdict } from './figures.js';
import { Trial } from './trial.js';

/** Quadratic work would cost ten times as much for each unit. These leave room for noise only. */
const CPU_GROWTH = 1.5;
const TIME_GROWTH = 2;
/** The collector lets resident memory wander by about this much. */
export const MEMORY_SLACK_BYTES = 48e6;

export interface Cost {
  readonly ms: number;
  readonly cpuMs: number;
  /** Its time is shown, but not held against the worker. */
  readonly isPacedByPostgres?: boolean;
}

export interface Run {
  readonly units: number;
  /** By the name of the step. */
  readonly costs: Readonly<Record<string, Cost>>;
  readonly peakBytes: number;
}

export interface Work {
  readonly unit: string;
  readonly units: number;
  /** What the worker may keep for each unit, where it has to know every one of them. */
  readonly bytesPerUnit?: number;
}

export const sizesOf = ({ units }: Work, { size }: Stage): [tenth: number, full: number] => {
  const tenth = Math.max(1, Math.round((units * size) / 10));
  return [tenth, 10 * tenth];
};

export async function costOf({ pid }: Worker, work: () => Promise<unknown>): Promise<Cost> {
  const [began, cpuBefore] = [performance.now(), cpuMicros(pid)];
  await work();
  return { ms: performance.now() - began, cpuMs: (cpuMicros(pid) - cpuBefore) / 1000 };
}

export function judgeGrowth({ unit, bytesPerUnit = 0 }: Work, tenth: Run, full: Run): Outcome {
  const rowsOf = ({ units, costs, peakBytes }: Run): string[][] =>
    Object.entries(costs).map(([step, { ms, cpuMs }]) => [
      step,
      whole(units),
      ...[ms, ms / units, cpuMs / units].map(duration),
      megabytes(peakBytes),
    ]);
  const verdicts = Object.keys(full.costs).map((step): Verdict => {
    const growth = (measure: 'ms' | 'cpuMs'): number =>
      ((full.costs[step]?.[measure] ?? Number.NaN) / (tenth.costs[step]?.[measure] ?? 0)) * (tenth.units / full.units);
    const timeLimit = full.costs[step]?.isPacedByPostgres ? null : TIME_GROWTH;
    return [
      `${step}: each ${unit} takes ${growth('cpuMs').toFixed(2)} times the CPU (at most ${CPU_GROWTH}) and ` +
        `${growth('ms').toFixed(2)} times the time (${timeLimit ? `at most ${timeLimit}` : 'set by Postgres'}) that it does at a tenth`,
      growth('cpuMs') <= CPU_GROWTH && (timeLimit === null || growth('ms') <= timeLimit),
    ];
  });
  const grown = full.peakBytes - tenth.peakBytes;
  const allowed = MEMORY_SLACK_BYTES + bytesPerUnit * (full.units - tenth.units);
  const allowance = bytesPerUnit > 0 ? `, with ${whole(bytesPerUnit / 1000)} kB for each ${unit}` : '';
  verdicts.push([
    `peak memory grows by ${megabytes(grown)} (at most ${megabytes(allowed)}${allowance})`,
    grown <= allowed,
  ]);
  const header = ['Step', `Number of ${unit}s`, 'Time', 'Time for each', "Worker's CPU for each", 'Peak memory'];
  return { figures: [header, ...rowsOf(tenth), ...rowsOf(full)], verdicts };
}

export interface Growth extends Work, Pick<Case, 'name' | 'title'> {
  measure(trial: Trial, units: number): Promise<Run['costs']>;
}

/** A first run is not counted: the cost of a cold worker would make the tenth look dear, and hide growth. */
export function growthCase(growth: Growth): Case {
  const run = (stage: Stage): Promise<Outcome> =>
    withWorker(stage, async (worker) => {
      const runAt = async (units: number): Promise<Run> => {
        const costs = await Trial.run(stage.rig, worker, (trial) => growth.measure(trial, units));
        return { units, costs, peakBytes: peakResidentBytes(worker.pid) };
      };
      const [tenth, full] = sizesOf(growth, stage);
      await runAt(Math.ceil(tenth / 2));
      return judgeGrowth(growth, await runAt(tenth), await runAt(full));
    });
  return { name: growth.name, title: growth.title, run };
}
