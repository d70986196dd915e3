import { readFileSync } from 'node:fs';
import { childrenOf } from '../scripts/stack/processes.js';

/** Linux reports CPU time in hundredths of a second, whatever the kernel's own tick. */
const TICK_MICROS = 10_000;

/** User and system time of all of the process's threads. */
export function cpuMicros(pid: number): number {
  const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  const fieldsAfterName = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return (Number(fieldsAfterName[11]) + Number(fieldsAfterName[12])) * TICK_MICROS;
}

export function peakResidentBytes(pid: number): number {
  return Number(/^VmHWM:\s*(\d+) kB/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) * 1024;
}

/** A worker, and its Java hosts. */
export const processesOf = (pid: number): number[] => [pid, ...childrenOf(pid)];

export const sumOver = (pids: readonly number[], measure: (pid: number) => number): number =>
  pids.reduce((sum, pid) => sum + measure(pid), 0);
