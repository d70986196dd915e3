import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { type Contender, DEBEZIUM, PENSTOCK } from './contenders.js';
import { SCENARIOS, type Scenario } from './workload.js';

const CONTENDERS = [PENSTOCK, DEBEZIUM];

const names = (choices: readonly { name: string }[]): string => choices.map(({ name }) => name).join(', ');

export const USAGE = `Usage: npm run bench -- [options]

  --rows N         rows in each run (default: 100,000 with default settings, 400,000 tuned)
  --rounds N       measured rounds, after one that warms the worker up (default: 3)
  --worker NAME    only this one: ${names(CONTENDERS)}
  --scenario NAME  only this one, may be repeated: ${names(SCENARIOS)}
  --profile DIR    write a CPU profile of each of Penstock's threads, which slows it down`;

export interface Options {
  readonly help: boolean;
  readonly rounds: number;
  readonly contenders: readonly Contender[];
  readonly scenarios: readonly Scenario[];
  readonly profileDirectory: string | undefined;
}

function count(flag: string, text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new Error(`${flag} takes a whole number from 1 to 999999999, not "${text}".`);
  return Number(text);
}

function choose<T extends { name: string }>(flag: string, choices: readonly T[], wanted: string[] = []): readonly T[] {
  const unknown = wanted.find((name) => !choices.some((choice) => choice.name === name));
  if (unknown !== undefined) throw new Error(`${flag} takes one of ${names(choices)}, not "${unknown}".`);
  return choices.filter(({ name }) => wanted.length === 0 || wanted.includes(name));
}

export function parseOptions(args: string[]): Options {
  const { values } = parseArgs({
    args,
    options: {
      help: { type: 'boolean' },
      rows: { type: 'string' },
      rounds: { type: 'string' },
      worker: { type: 'string', multiple: true },
      scenario: { type: 'string', multiple: true },
      profile: { type: 'string' },
    },
  });
  const rows = values.rows === undefined ? undefined : count('--rows', values.rows);
  return {
    help: values.help ?? false,
    rounds: count('--rounds', values.rounds ?? '3'),
    contenders: choose('--worker', CONTENDERS, values.worker),
    scenarios: choose('--scenario', SCENARIOS, values.scenario).map((each) => ({ ...each, rows: rows ?? each.rows })),
    profileDirectory: values.profile && resolve(process.env.INIT_CWD ?? '', values.profile),
  };
}
