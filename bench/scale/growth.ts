import type { Worker } from '../../scripts/stack/index.js';
import { duration, megabytes, type Verdict } from '../figures.js';
import { whole } from '../report.js';
import { cpuMicros, peakResidentBytes } from '../usage.js';
import { type Case, type Outcome, type Stage, withWorker } from './case.js';
import { Trial } from './trial.js';

/** Quadratic work would cost ten times as much for each unit. These leave room for noise only. */
const CPU_GROWTH = 1.5;
const TIME_GROWTH = 2;
/** The collector lets resident memory wander by about this much. */
export const MEMORY_SLACK_BYTES = 48e6;

export interface Cost {
  readonly ms: number;
  readonly cpuMs: number;
  readonly postgresCpuMs?: number;
  /** What sets the time, if the worker's speed does not. The time is then shown, but not judged. */
  readonly pacedBy?: string;
  /** For a step with no work to do, the share of a core that the worker and Postgres may each take at any size. */
  readonly maxShareOfCore?: number;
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

function growthVerdict(unit: string, tenth: Cost, full: Cost, sizeRatio: number): Verdict {
  const limits = [
    ["the worker's CPU", 'cpuMs', CPU_GROWTH],
    ["Postgres's CPU", 'postgresCpuMs', CPU_GROWTH],
    ['the time', 'ms', full.pacedBy ? null : TIME_GROWTH],
  ] as const;
  const findings = limits.flatMap(([what, measure, limit]): Verdict[] => {
    const [small, large] = [tenth[measure], full[measure]];
    if (small === undefined || large === undefined) return [];
    const growth = large / small / sizeRatio;
    const bound = limit === null ? `set by ${full.pacedBy}` : `at most ${limit}`;
    return [[`${growth.toFixed(2)} times ${what} (${bound})`, limit === null || growth <= limit]];
  });
  const texts = findings.map(([text]) => text).join(', ');
  return [`each ${unit} takes, against a tenth, ${texts}`, findings.every(([, isMet]) => isMet)];
}

function idleVerdict({ ms, cpuMs, postgresCpuMs = 0 }: Cost, maxShare: number): Verdict {
  const percent = (share: number): string => `${(100 * share).toFixed(2)}%`;
  const shares = `the worker takes ${percent(cpuMs / ms)} of a core, and Postgres ${percent(postgresCpuMs / ms)}`;
  return [`${shares} (at most ${percent(maxShare)} each)`, Math.max(cpuMs, postgresCpuMs) / ms <= maxShare];
}

export function judgeGrowth({ unit, bytesPerUnit = 0 }: Work, tenth: Run, full: Run): Outcome {
  const showsPostgres = Object.values(full.costs).some(({ postgresCpuMs }) => postgresCpuMs !== undefined);
  const rowsOf = ({ units, costs, peakBytes }: Run): string[][] =>
    Object.entries(costs).map(([step, { ms, cpuMs, postgresCpuMs = 0 }]) => [
      step,
      whole(units),
      ...[ms, ms / units, cpuMs / units, ...(showsPostgres ? [postgresCpuMs / units] : [])].map(duration),
      megabytes(peakBytes),
    ]);
  const verdicts = Object.entries(full.costs).map(([step, cost]): Verdict => {
    const [text, isMet] =
      cost.maxShareOfCore === undefined
        ? growthVerdict(unit, tenth.costs[step] as Cost, cost, full.units / tenth.units)
        : idleVerdict(cost, cost.maxShareOfCore);
    return [`${step}: ${text}`, isMet];
  });
  const grown = full.peakBytes - tenth.peakBytes;
  const allowed = MEMORY_SLACK_BYTES + bytesPerUnit * (full.units - tenth.units);
  const allowance = bytesPerUnit > 0 ? `, with ${whole(bytesPerUnit / 1000)} kB for each ${unit}` : '';
  verdicts.push([
    `peak memory grows by ${megabytes(grown)} (at most ${megabytes(allowed)}${allowance})`,
    grown <= allowed,
  ]);
  const cpu = ["Worker's CPU for each", ...(showsPostgres ? ["Postgres's CPU for each"] : [])];
  const header = ['Step', `Number of ${unit}s`, 'Time', 'Time for each', ...cpu, 'Peak memory'];
  return { figures: [header, ...rowsOf(tenth), ...rowsOf(full)], verdicts };
}

export interface Growth extends Work, Pick<Case, 'name' | 'title'> {
  measure(trial: Trial, units: number): Promise<Run['costs']>;
  /** A shorter first run, where `measure` spends its time in waiting. */
  warmUp?(trial: Trial, units: number): Promise<unknown>;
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
      const { measure, warmUp = measure } = growth;
      await Trial.run(stage.rig, worker, (trial) => warmUp(trial, Math.ceil(tenth / 2)));
      return judgeGrowth(growth, await runAt(tenth), await runAt(full));
    });
  return { name: growth.name, title: growth.title, run };
}
