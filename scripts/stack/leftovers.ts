import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Leftovers } from './janitor.js';

const groups = new Map<number, NodeJS.Signals>();
const directories = new Set<string>();
let janitor: ChildProcess | undefined;

function startJanitor(): ChildProcess {
  const script = fileURLToPath(new URL('janitor.js', import.meta.url));
  const child = spawn(process.execPath, [script], { detached: true, stdio: ['pipe', 'ignore', 'ignore'] });
  child.unref();
  (child.stdin as Socket).unref();
  return child;
}

function tellJanitor(): void {
  const leftovers: Leftovers = { groups: [...groups], directories: [...directories] };
  janitor ??= startJanitor();
  janitor.stdin?.write(`${JSON.stringify(leftovers)}\n`);
}

/** Does now what would otherwise happen just after this process ends. */
export async function removeLeftovers(): Promise<void> {
  const dismissed = janitor;
  if (!dismissed) return;
  janitor = undefined;
  dismissed.ref();
  dismissed.stdin?.end();
  await once(dismissed, 'exit');
}

/** The process group gets the signal when this process ends, unless the returned function was called before. */
export function killAtExit(leader: number, signal: NodeJS.Signals): () => void {
  groups.set(leader, signal);
  tellJanitor();
  return () => {
    groups.delete(leader);
    tellJanitor();
  };
}

export interface TempDirectory {
  readonly path: string;
  remove(): Promise<void>;
  keep(): void;
}

/** A new directory that is removed when this process ends, at the latest. */
export function tempDirectory(name: string, parent: string = tmpdir()): TempDirectory {
  const path = mkdtempSync(join(parent, `penstock-${name}-`));
  directories.add(path);
  tellJanitor();
  const keep = (): void => {
    directories.delete(path);
    tellJanitor();
  };
  return { path, keep, remove: () => rm(path, { recursive: true, force: true, maxRetries: 5 }).then(keep) };
}
