import { readdirSync, readFileSync } from 'node:fs';
import { childrenOf } from '../scripts/stack/processes.js';
import { sum } from './figures.js';

/** Linux reports CPU time in hundredths of a second, whatever the kernel's own tick. */
const TICK_MICROS = 10_000;

/** The fields of /proc/PID/stat after the process's name, which may hold spaces. */
function statOf(pid: number): number[] {
  const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  return stat
    .slice(stat.lastIndexOf(')') + 2)
    .split(' ')
    .map(Number);
}

/** User and system time of all of the process's threads. */
export const cpuMicros = (pid: number): number => sum(statOf(pid).slice(11, 13)) * TICK_MICROS;

function statusBytes(pid: number, field: string): number {
  return (
    Number(new RegExp(`^${field}:\\s*(\\d+) kB`, 'm').exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) * 1024
  );
}

export const residentBytes = (pid: number): number => statusBytes(pid, 'VmRSS');
export const peakResidentBytes = (pid: number): number => statusBytes(pid, 'VmHWM');

/** A worker, and its Java hosts. */
export const processesOf = (pid: number): number[] => [pid, ...childrenOf(pid)];

export const sumOver = (pids: readonly number[], measure: (pid: number) => number): number => sum(pids.map(measure));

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
  const endedMicros = sum(statOf(pid).slice(13, 15)) * TICK_MICROS;
  return endedMicros / 1000 + sumOver(childrenOf(pid), (child) => nanosIn(`/proc/${child}`)) / 1e6;
}
