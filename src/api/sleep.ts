import { setTimeout as delay } from 'node:timers/promises';

/** Node fires a longer timer at once, while Java configs use the int64 maximum for "never". */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** Rejects with the signal's reason if it aborts first. */
export async function sleep(ms: number, signal: AbortSignal): Promise<void> {
  try {
    await delay(Math.min(ms, MAX_TIMER_MS), undefined, { signal });
  } catch {
    throw signal.reason;
  }
}
