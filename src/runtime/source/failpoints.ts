import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** The moments around each step that stores or confirms a position, for each kind of delivery. */
export const FAILPOINTS = {
  'at-least-once': ['after-write', 'before-store', 'after-store', 'after-confirm'],
  'exactly-once': ['after-write', 'before-store', 'before-commit', 'after-commit', 'after-confirm'],
} as const;

export type Failpoint = (typeof FAILPOINTS)[keyof typeof FAILPOINTS][number];

export interface Trap {
  readonly signal: 'SIGKILL' | 'SIGSTOP';
  /** How many times the failpoint is passed before the signal is sent. */
  readonly passes: number;
}

const folder = process.env.PENSTOCK_FAILPOINTS;

/** For tests: if the folder holds a trap of this name, the worker renames it to `sprung-<pid>` and signals itself. */
export function failpoint(name: Failpoint): void {
  if (!folder) return;
  const path = join(folder, name);
  try {
    const trap = JSON.parse(readFileSync(path, 'utf8')) as Trap;
    if (trap.passes > 0) writeFileSync(path, JSON.stringify({ ...trap, passes: trap.passes - 1 }));
    else {
      renameSync(path, join(folder, `sprung-${process.pid}`));
      process.kill(process.pid, trap.signal);
    }
  } catch {
    // No trap is set, or another worker has sprung it.
  }
}
