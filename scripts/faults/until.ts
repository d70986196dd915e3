import { setTimeout as delay } from 'node:timers/promises';
import { messageOf } from '../../src/api/index.js';

const PATIENCE_MS = 90_000;

/** Waits for a condition, which counts as false while it throws. `what` continues "Gave up waiting for". */
export async function until(
  what: string,
  holds: () => unknown,
  intervalMs = 20,
  patienceMs = PATIENCE_MS,
): Promise<void> {
  const deadline = performance.now() + patienceMs;
  for (let detail = ''; ; await delay(intervalMs)) {
    try {
      if (await holds()) return;
    } catch (error) {
      detail = ` ${messageOf(error)}`;
    }
    if (performance.now() > deadline) throw new Error(`Gave up waiting for ${what}.${detail}`);
  }
}
