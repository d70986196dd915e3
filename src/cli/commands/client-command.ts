import type { ParseArgsConfig } from 'node:util';
import type { WorkerApi } from '../client/worker-api.js';
import { UsageError } from '../terminal/command-line.js';
import { print, printJson } from '../terminal/output.js';
import { awaitStates, diagnosisOf, healthLines, readProblems } from './health.js';

export interface Invocation {
  readonly api: WorkerApi;
  readonly operands: readonly string[];
  readonly options: Readonly<Record<string, string | boolean | (string | boolean)[] | undefined>>;
  readonly json: boolean;
  /** How long to wait for a change to take effect. */
  readonly waitMs: number;
}

export interface ClientCommand {
  readonly help: string;
  readonly operands: readonly [fewest: number, most: number];
  readonly options?: ParseArgsConfig['options'];
  /** Gives the exit code. */
  run(invocation: Invocation): Promise<number>;
}

export function wholeNumber({ options }: Pick<Invocation, 'options'>, name: string, fallback: number): number {
  const text = String(options[name] ?? fallback);
  if (!/^\d{1,9}$/.test(text)) throw new UsageError(`--${name} takes a whole number.`);
  return Number(text);
}

export const DEFAULT_WAIT_SECONDS = 60;

export const WAIT_OPTION = { wait: { type: 'string' } } as const;
export const WAIT_HELP = `  --wait SECONDS  How long to wait for the result: ${DEFAULT_WAIT_SECONDS} by default, and 0 for not at all`;

/** Waits for a change that the worker has accepted. The result prints the outcome, and gives the exit code. */
export async function awaitOutcome(
  { api, json, waitMs }: Invocation,
  name: string,
  action: string,
  wanted: readonly string[],
): Promise<() => number> {
  const { outcome, status } =
    waitMs > 0 ? await awaitStates(api, name, wanted, waitMs) : { outcome: 'accepted', status: null };
  const diagnosis = status ? diagnosisOf(await readProblems(api, [name], false), name) : undefined;
  return () => {
    if (json) printJson({ name, action, outcome, status, problems: diagnosis?.summary.problems });
    else if (status) print(...healthLines(status, diagnosis));
    if (!json && outcome === 'timed out')
      print(`The change is stored, but has not taken effect within ${waitMs / 1000} s.`);
    return outcome === 'reached' || outcome === 'accepted' ? 0 : 1;
  };
}

/** Prints the outcome of a change that the worker has accepted, and gives the exit code. */
export async function reportOutcome(
  invocation: Invocation,
  name: string,
  action: string,
  wanted: readonly string[],
): Promise<number> {
  if (!invocation.json) print(`${name}: ${action}`);
  return (await awaitOutcome(invocation, name, action, wanted))();
}
