import kafkajs from 'kafkajs';
import { tempDirectory } from '../../stack/index.js';
import { step } from '../../stack/progress.js';
import type { Engine } from '../copy/destination.js';
import type { Config } from '../lists.js';
import { type PollingScenario, pollingScenarioOf } from './scenario.js';
import { type PolledServer, startPolledServer } from './servers.js';
import { type PollingResult, PollingTrial } from './trial.js';

const SHOWN_STATEMENT_CHARS = 300;

export interface PollingRunOptions {
  readonly seeds: readonly number[];
  /** The seeds take them in turn. */
  readonly engines: readonly Engine[];
  readonly kafka: string;
  readonly concurrency: number;
  readonly patienceMs: number;
  readonly checkout?: string;
  readonly settings?: Config;
}

export interface PollingOutcome extends PollingResult {
  readonly scenario: PollingScenario;
  readonly seconds: number;
}

const interruptionsOf = ({ steps }: PollingScenario): string[] =>
  steps.flatMap((each) => ('how' in each ? each.how : []));

export function pollingHeadline({ scenario, failure, seconds }: PollingOutcome): string {
  const notes = [
    `${scenario.engine} ${scenario.onReplica ? 'replica' : 'primary'}`,
    scenario.config.mode,
    scenario.isExactlyOnce ? 'exactly-once' : 'at-least-once',
    ...interruptionsOf(scenario),
    `${seconds.toFixed(1)} s`,
  ];
  return `seed ${scenario.seed}: ${failure ? `FAILED, ${failure.kind}` : 'ok'} (${notes.join(', ')})`;
}

export function pollingDetails(
  { scenario, config, history, failure, folder }: PollingOutcome,
  withSql: boolean,
): string {
  const lines = [
    `Repeat: --pipeline polling --from ${scenario.engine} --seeds ${scenario.seed}`,
    ...(withSql
      ? [`Config: ${JSON.stringify(config)}`, ...history.map((line) => line.slice(0, SHOWN_STATEMENT_CHARS))]
      : []),
    failure?.message,
    `The worker's log and the whole SQL are in ${folder}`,
  ];
  return lines.join('\n').replace(/^/gm, '    ');
}

export async function runPollingSeeds(
  options: PollingRunOptions,
  onOutcome: (outcome: PollingOutcome) => void,
): Promise<PollingOutcome[]> {
  const { seeds, engines, kafka } = options;
  const engineOf = (seed: number): Engine => engines[seed % engines.length] as Engine;
  const servers = new Map<Engine, PolledServer>();
  const admin = new kafkajs.Kafka({ brokers: [kafka], logLevel: kafkajs.logLevel.NOTHING }).admin();
  const logs = tempDirectory('exact');
  const waiting = [...seeds];
  const outcomes: PollingOutcome[] = [];

  async function work(): Promise<void> {
    for (let seed = waiting.shift(); seed !== undefined; seed = waiting.shift()) {
      const scenario = pollingScenarioOf(seed, engineOf(seed));
      const server = servers.get(scenario.engine) as PolledServer;
      const started = performance.now();
      const result = await new PollingTrial(scenario, { ...options, server, admin, logFolder: logs.path }).run();
      const outcome = { ...result, scenario, seconds: (performance.now() - started) / 1000 };
      if (outcome.failure) logs.keep();
      outcomes.push(outcome);
      onOutcome(outcome);
    }
  }

  try {
    for (const engine of new Set(seeds.map(engineOf))) {
      servers.set(engine, await step(`Starting ${engine} and its replica`, () => startPolledServer(engine)));
    }
    await admin.connect();
    await Promise.all(Array.from({ length: options.concurrency }, work));
  } finally {
    await Promise.all([admin.disconnect(), ...[...servers.values()].map((server) => server.stop())]);
  }
  return outcomes;
}

/** Prints each outcome and a summary, and returns the exit code. */
export async function checkPolling(options: PollingRunOptions, withSql: boolean): Promise<number> {
  const outcomes = await runPollingSeeds(options, (outcome) => {
    console.log(pollingHeadline(outcome));
    if (outcome.failure) console.log(pollingDetails(outcome, withSql));
  });
  const failed = outcomes.flatMap(({ failure, scenario }) => (failure ? scenario.seed : [])).sort((a, b) => a - b);
  const passed = outcomes.flatMap(({ failure, scenario }) => (failure ? [] : scenario));
  const interruptions = passed.flatMap(interruptionsOf);
  const counts = [...new Set(interruptions)]
    .sort()
    .map((how) => `${interruptions.filter((each) => each === how).length} × ${how}`);
  const lateCommits = passed.reduce((sum, scenario) => sum + scenario.lateCommits, 0);
  console.log(
    `${outcomes.length} seeds, of which ${failed.length} failed${failed.length > 0 ? `: ${failed.join()}` : ''}`,
  );
  console.log(`Those that passed had ${[`${lateCommits} late commits`, ...counts].join(', ')}`);
  return failed.length > 0 ? 1 : 0;
}
