import { useRef, useState } from 'preact/hooks';
import { messageOf } from '../../api/errors.js';
import type { Config } from '../../api/settings.js';
import { configText } from './draft.js';

/** What the worker said about one config. It must not be shown as true of another. */
export interface Answer<T> {
  readonly config: Config;
  readonly value?: T;
  readonly error?: string;
}

export interface Question<T> {
  /** The latest answer, even if the config has changed since. */
  readonly latest: Answer<T> | null;
  /** The answer about the config as it is now. */
  readonly current: Answer<T> | null;
  readonly isAsking: boolean;
  ask(config: Config): Promise<void>;
}

export function useAnswer<T>(config: Config, load: (config: Config, signal: AbortSignal) => Promise<T>): Question<T> {
  const [latest, setLatest] = useState<Answer<T> | null>(null);
  const [isAsking, setAsking] = useState(false);
  const pending = useRef<AbortController | null>(null);
  const ask = async (asked: Config): Promise<void> => {
    pending.current?.abort();
    pending.current = new AbortController();
    const { signal } = pending.current;
    setAsking(true);
    const outcome = await load(asked, signal).then(
      (value) => ({ value }),
      (error: unknown) => ({ error: messageOf(error) }),
    );
    if (signal.aborted) return;
    // A failure keeps the earlier value, which the form is laid out by.
    setLatest((earlier) => ({ value: earlier?.value, config: asked, ...outcome }));
    setAsking(false);
  };
  const current = latest && configText(latest.config) === configText(config) ? latest : null;
  return { latest, current, isAsking, ask };
}
