import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { bench as benchEndToEnd } from './end-to-end/main.js';
import { bench as benchResponse } from './response/main.js';
import { bench as benchSink } from './sink/main.js';
import { SUITES, type Suite } from './suites.js';
import { bench as benchVerify } from './verify/main.js';

/** A benchmark with servers and a report of its own. */
export interface SeparateSuite {
  readonly name: string;
  /** The flags of ours that it takes too. */
  readonly flags: readonly ('rows' | 'rounds')[];
  bench(args: string[], signal: AbortSignal): Promise<number>;
}

const SEPARATE_SUITES: readonly SeparateSuite[] = [
  { name: 'sink', flags: ['rows', 'rounds'], bench: benchSink },
  { name: 'end-to-end', flags: ['rows', 'rounds'], bench: benchEndToEnd },
  { name: 'response', flags: ['rounds'], bench: benchResponse },
  { name: 'verify', flags: ['rows', 'rounds'], bench: benchVerify },
];
const ALL_SUITES = [...SUITES, ...SEPARATE_SUITES];
const CONTENDERS = [...new Set(SUITES.flatMap(({ contenders }) => contenders))];
const SCENARIOS = SUITES.flatMap(({ scenarios }) => scenarios);

const names = (choices: readonly { name: string }[]): string => choices.map(({ name }) => name).join(', ');

export const USAGE = `Usage: npm run bench -- [options]

  --suite NAME       only this one, may be repeated: ${names(ALL_SUITES)}
  --rows N           rows in each run (default: enough for some seconds, by scenario and worker)
  --rounds N         measured rounds, after one that warms the worker up (default: 3)

For ${names(SUITES)}. Without --suite, the first three leave out the other suites:
  --worker NAME      only this one, may be repeated: ${names(CONTENDERS)}
  --scenario NAME    only this one, may be repeated: ${names(SCENARIOS)}
  --profile DIR      write a CPU profile of each of Penstock's threads, which slows it down
  --chart FILE       write the rows a second as an SVG chart
  --kafka HOST:PORT  use this one-broker cluster, and leave the workers' topics on it`;

export interface Options {
  readonly help: boolean;
  readonly rounds: number;
  /** With only the scenarios and contenders that were asked for. */
  readonly suites: readonly Suite[];
  readonly separateSuites: readonly { readonly suite: SeparateSuite; readonly args: string[] }[];
  readonly profileDirectory: string | undefined;
  readonly chartFile: string | undefined;
  readonly bootstrap: string | undefined;
}

function count(flag: string, text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new Error(`${flag} takes a whole number from 1 to 999999999, not "${text}".`);
  return Number(text);
}

function chooser(flag: string, choices: readonly { name: string }[], wanted: string[] = []) {
  const unknown = wanted.find((name) => !choices.some((choice) => choice.name === name));
  if (unknown !== undefined) throw new Error(`${flag} takes one of ${names(choices)}, not "${unknown}".`);
  return ({ name }: { name: string }): boolean => wanted.length === 0 || wanted.includes(name);
}

const fromCaller = (path: string | undefined): string | undefined => path && resolve(process.env.INIT_CWD ?? '', path);

export function parseOptions(args: string[]): Options {
  const { values } = parseArgs({
    args,
    options: {
      help: { type: 'boolean' },
      suite: { type: 'string', multiple: true },
      rows: { type: 'string' },
      rounds: { type: 'string' },
      worker: { type: 'string', multiple: true },
      scenario: { type: 'string', multiple: true },
      profile: { type: 'string' },
      chart: { type: 'string' },
      kafka: { type: 'string' },
    },
  });
  const rows = values.rows === undefined ? undefined : count('--rows', values.rows);
  const wantsSuite = chooser('--suite', ALL_SUITES, values.suite);
  const wantsWorker = chooser('--worker', CONTENDERS, values.worker);
  const wantsScenario = chooser('--scenario', SCENARIOS, values.scenario);
  const suites = SUITES.filter(wantsSuite)
    .map((suite) => ({
      ...suite,
      contenders: suite.contenders.filter((each) => (values.worker ? wantsWorker(each) : !each.isOptional)),
      scenarios: suite.scenarios.filter(wantsScenario).map((each) => (rows ? { ...each, rows, jvmRows: rows } : each)),
    }))
    .filter(({ contenders, scenarios }) => contenders.some(({ rowsIn }) => scenarios.some(rowsIn)));
  const isSourceOnly = !values.suite && (values.worker || values.scenario || values.profile);
  const separateSuites = (isSourceOnly ? [] : SEPARATE_SUITES.filter(wantsSuite)).map((suite) => ({
    suite,
    args: suite.flags.flatMap((flag) => (values[flag] ? [`--${flag}`, values[flag]] : [])),
  }));
  if (suites.length + separateSuites.length === 0) {
    throw new Error('No run matches all of --suite, --worker and --scenario. Leave one of them out.');
  }
  return {
    help: values.help ?? false,
    rounds: count('--rounds', values.rounds ?? '3'),
    suites,
    separateSuites,
    profileDirectory: fromCaller(values.profile),
    chartFile: fromCaller(values.chart),
    bootstrap: values.kafka,
  };
}
