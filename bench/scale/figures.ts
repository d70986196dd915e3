import { readdirSync, readFileSync } from 'node:fs';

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

function threadNanos(pid: number): Map<string, number> {
  const nanos = new Map<string, number>();
  for (const thread of readdirSync(`/proc/${pid}/task`)) {
    try {
      nanos.set(thread, Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, 'utf8'), 10));
    } catch {
      // It has ended since the listing.
    }
  }
  return nanos;
}

/** The share of a core that each of the process's threads takes during `work`, the busiest first. */
export async function coresByThread(pid: number, work: () => Promise<unknown>): Promise<number[]> {
  const before = threadNanos(pid);
  const began = performance.now();
  await work();
  const elapsedNanos = (performance.now() - began) * 1e6;
  return [...threadNanos(pid)]
    .map(([thread, nanos]) => (nanos - (before.get(thread) ?? 0)) / elapsedNanos)
    .sort((a, b) => b - a);
}

export const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);
