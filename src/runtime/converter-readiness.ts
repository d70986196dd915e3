import { type Logger, type NotReady, RetriableError, sleep } from '../api/index.js';

const FIRST_DELAY_MS = 300;

/** Gets what a converter lacks. An outage is no fault of the record, so it is waited out and never tolerated. */
export async function untilReady(
  pending: NotReady,
  { longestDelayMs, log }: { readonly longestDelayMs: number; readonly log: Logger },
  signal: AbortSignal,
): Promise<void> {
  for (let delayMs = FIRST_DELAY_MS; ; delayMs *= 2) {
    try {
      return await pending.prepare(signal);
    } catch (error) {
      if (signal.aborted || !(error instanceof RetriableError)) throw error;
      log.warn(`${error.message} Trying again.`);
      await sleep(Math.min(delayMs, longestDelayMs), signal);
    }
  }
}
