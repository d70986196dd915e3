import { readdirSync, readFileSync } from 'node:fs';

/** The processes that this one has started, such as a worker's Java hosts. Linux only. */
export function childrenOf(pid: number): number[] {
  const parentOf = (other: string): number => {
    try {
      const stat = readFileSync(`/proc/${other}/stat`, 'utf8');
      return Number(stat.slice(stat.lastIndexOf(')') + 2).split(' ')[1]);
    } catch {
      // It has ended since it was listed.
      return 0;
    }
  };
  return readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name) && parentOf(name) === pid)
    .map(Number);
}
