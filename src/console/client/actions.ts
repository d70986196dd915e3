// The actions that the user has begun. They outlast the page that began them, so that each can say how it ended.
import { useEffect, useState } from 'preact/hooks';
import { messageOf } from '../../api/errors.js';

const SUCCESS_SHOWN_MS = 6000;

export interface Action {
  /** What it does, such as "Pausing orders". A new action replaces an ended one of the same title. */
  readonly title: string;
  readonly state: 'running' | 'succeeded' | 'failed';
  readonly outcome: string;
}

let actions: readonly Action[] = [];
const listeners = new Set<(actions: readonly Action[]) => void>();

function publish(next: readonly Action[]): void {
  actions = next;
  for (const listener of listeners) listener(actions);
}

export const dismiss = (action: Action): void => publish(actions.filter((other) => other !== action));

function show(action: Action): Action {
  publish([...actions.filter(({ title }) => title !== action.title), action]);
  return action;
}

/** `work` resolves to a sentence that says how it ended. The result is whether it succeeded. */
export async function runAction(title: string, work: () => Promise<string>): Promise<boolean> {
  show({ title, state: 'running', outcome: '' });
  try {
    const action = show({ title, state: 'succeeded', outcome: await work() });
    setTimeout(() => dismiss(action), SUCCESS_SHOWN_MS);
    return true;
  } catch (error) {
    show({ title, state: 'failed', outcome: messageOf(error) });
    return false;
  }
}

export function useActions(): readonly Action[] {
  const [current, setCurrent] = useState(actions);
  useEffect(() => {
    listeners.add(setCurrent);
    return () => void listeners.delete(setCurrent);
  }, []);
  return current;
}
