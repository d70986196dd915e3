import type { ParseArgsConfig } from 'node:util';
import { UsageError } from '../usage-error.js';
import type { WorkerApi } from './worker-api.js';

export interface Invocation {
  readonly api: WorkerApi;
  readonly operands: readonly string[];
  readonly options: Readonly<Record<string, string | boolean | (string | boolean)[] | undefined>>;
  readonly json: boolean;
}

export interface ClientCommand {
  readonly help: string;
  readonly operands: readonly [fewest: number, most: number];
  readonly options?: ParseArgsConfig['options'];
  /** Gives the exit code. */
  run(invocation: Invocation): Promise<number>;
}

export function wholeNumber({ options }: Invocation, name: string, fallback: number): number {
  const text = String(options[name] ?? fallback);
  if (!/^\d{1,9}$/.test(text)) throw new UsageError(`--${name} takes a whole number.`);
  return Number(text);
}
