import { type Logger, NotReady, RetriableError, sleep } from '../../api/index.js';

const FIRST_DELAY_MS = 300;

export interface ReadinessOptions {
  readonly longestDelayMs: number;
  readonly log: Logger;
  onOutage?(error: RetriableError): void;
}

/** Gets what a converter lacks. An outage is no fault of the record, so it is waited out and never tolerated. */
export async function untilReady(pending: NotReady, options: ReadinessOptions, signal: AbortSignal): Promise<void> {
  for (let delayMs = FIRST_DELAY_MS; ; delayMs *= 2) {
    try {
      return await pending.prepare(signal);
    } catch (error) {
      if (signal.aborted || !(error instanceof RetriableError)) throw error;
      options.log.warn(`${error.message} Trying again.`);
      options.onOutage?.(error);
      await sleep(Math.min(delayMs, options.longestDelayMs), signal);
    }
  }
}

/**
 * Repeats a conversion that threw `first`, for as long as a converter is only not ready. Gives its result, or else the
 * error that the record is to blame for. It rejects only when the signal aborts.
 */
export async function convertWhenReady<T>(
  first: unknown,
  convert: () => T,
  options: ReadinessOptions,
  signal: AbortSignal,
): Promise<{ readonly result: T } | { readonly error: unknown }> {
  let error = first;
  while (error instanceof NotReady) {
    try {
      await untilReady(error, options, signal);
      return { result: convert() };
    } catch (next) {
      signal.throwIfAborted();
      error = next;
    }
  }
  return { error };
}
