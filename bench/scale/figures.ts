import { readdirSync, readFileSync } from 'node:fs';
import { childrenOf } from '../../scripts/stack/processes.js';

const TICK_MS = 10;

export type Verdict = readonly [target: string, isMet: boolean];

/** By nearest rank, so it is always one of the values. */
export function percentile(values: readonly number[], share: number): number {
  return [...values].sort((a, b) => a - b)[Math.ceil(share * values.length) - 1] ?? Number.NaN;
}

export const median = (values: readonly number[]): number => percentile(values, 0.5);

export const megabytes = (bytes: number): string => `${Math.round(bytes / 1e6)} MB`;

/** Three significant digits, in the unit that suits. */
export function duration(ms: number): string {
  const [value, unit] = ms >= 1000 ? [ms / 1000, 's'] : ms >= 1 ? [ms, 'ms'] : [ms * 1000, 'µs'];
  return `${Number(value.toPrecision(3))} ${unit}`;
}

export function table([header = [], ...rows]: readonly (readonly string[])[]): string {
  return [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

export const verdictLines = (verdicts: readonly Verdict[]): string =>
  verdicts.map(([target, isMet]) => `- ${isMet ? 'Met' : 'MISSED'}: ${target}`).join('\n');

export function residentBytes(pid: number): number {
  return Number(/^VmRSS:\s*(\d+) kB/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) * 1024;
}

/** Zero for a process or thread that has ended since it was listed. */
function nanosIn(directory: string): number {
  try {
    return Number.parseInt(readFileSync(`${directory}/schedstat`, 'utf8'), 10);
  } catch {
    return 0;
  }
}

function threadNanos(pid: number): Map<string, number> {
  return new Map(readdirSync(`/proc/${pid}/task`).map((thread) => [thread, nanosIn(`/proc/${pid}/task/${thread}`)]));
}

/** The CPU time in milliseconds that each of the process's threads takes during `work`, the busiest first. */
export async function cpuByThread(pid: number, work: () => Promise<unknown>): Promise<number[]> {
  const before = threadNanos(pid);
  await work();
  return [...threadNanos(pid)]
    .map(([thread, nanos]) => (nanos - (before.get(thread) ?? 0)) / 1e6)
    .sort((a, b) => b - a);
}

/** The share of a core that each of them takes. */
export async function coresByThread(pid: number, work: () => Promise<unknown>): Promise<number[]> {
  const began = performance.now();
  const cpuMs = await cpuByThread(pid, work);
  const elapsedMs = performance.now() - began;
  return cpuMs.map((ms) => ms / elapsedMs);
}

/** The CPU time so far, in milliseconds, of a server whose work is done by child processes that come and go. */
export function childrenCpuMs(pid: number): number {
  const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  const [endedUser, endedSystem] = stat
    .slice(stat.lastIndexOf(')') + 2)
    .split(' ')
    .slice(13);
  const running = childrenOf(pid).map((child) => nanosIn(`/proc/${child}`));
  return (Number(endedUser) + Number(endedSystem)) * TICK_MS + sum(running) / 1e6;
}

export const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);
