import { useEffect, useState } from 'preact/hooks';
import { messageOf } from '../../api/errors.js';

const POLL_INTERVAL_MS = 1500;
/** With the interval, this keeps old data from passing as live for more than 5 s. */
const LATE_AFTER_MS = 3000;
const POLL_TIMEOUT_MS = 10_000;

export interface Reading<T> {
  /** The latest answer, which a failure does not remove. Undefined before the first. */
  readonly value: T | undefined;
  /** Why `value` is missing or old. */
  readonly error: string | null;
  readonly isLoading: boolean;
  /** Asks again at once. */
  reload(): void;
}

type Load<T> = (signal: AbortSignal) => Promise<T>;

function useReading<T>(subject: string, load: Load<T>, isPolled: boolean): Reading<T> {
  const blank = { subject, value: undefined as T | undefined, error: null as string | null, isLoading: true };
  const [stored, store] = useState(blank);
  const [reloads, setReloads] = useState(0);
  const reload = (): void => setReloads((count) => count + 1);

  useEffect(() => {
    const ended = new AbortController();
    let timer: ReturnType<typeof setTimeout> | undefined;
    const update = (change: Partial<typeof blank>): void => {
      if (!ended.signal.aborted) store((old) => ({ ...(old.subject === subject ? old : blank), ...change }));
    };
    const read = async (): Promise<void> => {
      if (isPolled) timer = setTimeout(() => update({ error: 'The worker does not answer.' }), LATE_AFTER_MS);
      else update({ isLoading: true });
      const signal = isPolled ? AbortSignal.any([ended.signal, AbortSignal.timeout(POLL_TIMEOUT_MS)]) : ended.signal;
      await load(signal).then(
        (value) => update({ value, error: null, isLoading: false }),
        (error: unknown) => update({ error: messageOf(error), isLoading: false }),
      );
      clearTimeout(timer);
      if (isPolled && !ended.signal.aborted) timer = setTimeout(read, POLL_INTERVAL_MS);
    };
    // A browser slows the timers of a hidden tab.
    if (isPolled) document.addEventListener('visibilitychange', reload, { signal: ended.signal });
    void read();
    return () => {
      ended.abort();
      clearTimeout(timer);
    };
  }, [subject, reloads, isPolled]);

  return { ...(stored.subject === subject ? stored : blank), reload };
}

/** Loads once for each `subject`, which must change whenever `load` would ask for something else. */
export function useLoaded<T>(subject: string, load: Load<T>): Reading<T> {
  return useReading(subject, load, false);
}

/** Like `useLoaded`, but asks again and again, and counts a late answer as an error. */
export function usePolled<T>(subject: string, load: Load<T>): Reading<T> {
  return useReading(subject, load, true);
}
