// Runs as a process of its own and outlives its parent by a moment. Its input closes however the parent ends, SIGKILL
// included. It then removes whatever the parent's last line said was still there.
import { rmSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { setTimeout as delay } from 'node:timers/promises';

export interface Leftovers {
  readonly groups: readonly (readonly [leader: number, signal: NodeJS.Signals])[];
  readonly directories: readonly string[];
}

const PATIENCE_MS = 5000;

function signalGroup(leader: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(-leader, signal);
  } catch {
    return false;
  }
}

let leftovers: Leftovers = { groups: [], directories: [] };
for await (const line of createInterface({ input: process.stdin })) leftovers = JSON.parse(line);

let alive = leftovers.groups.filter(([leader, signal]) => signalGroup(leader, signal));
const deadline = Date.now() + PATIENCE_MS;
while (alive.length > 0 && Date.now() < deadline) {
  await delay(20);
  alive = alive.filter(([leader]) => signalGroup(leader, 0));
}
for (const [leader] of alive) signalGroup(leader, 'SIGKILL');
for (const directory of leftovers.directories) rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
