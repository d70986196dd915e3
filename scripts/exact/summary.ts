import { abbreviate } from './compare.js';
import type { CopyScenario } from './copy/scenario.js';
import type { Scenario } from './scenario.js';
import type { TrialResult } from './trial.js';

const SHOWN_STATEMENT_CHARS = 600;

export interface Outcome extends TrialResult {
  readonly scenario: Scenario & Partial<CopyScenario>;
  readonly seconds: number;
}

function tally(names: readonly string[]): string[] {
  return [...new Set(names)].sort().map((name) => `  ${names.filter((other) => other === name).length} × ${name}`);
}

export function headline({ scenario, seconds, failure, refusals, interruptions }: Outcome): string {
  const notes = [
    `Postgres ${scenario.version}`,
    ...(scenario.engine ? [`into ${scenario.isDumped ? 'its dump' : scenario.engine}`] : []),
    scenario.features.has('exactly-once') ? 'exactly-once' : 'at-least-once',
    ...interruptions.map(
      ({ how, inSnapshot, ofSink }) => `${ofSink ? 'sink ' : ''}${how}${inSnapshot ? ' in snapshot' : ''}`,
    ),
    ...(refusals.length > 0 ? ['refused'] : []),
    `${seconds.toFixed(1)} s`,
  ];
  return `seed ${scenario.seed}: ${failure ? `FAILED, ${failure.kind}` : 'ok'} (${notes.join(', ')})`;
}

/** All that is needed to understand a failure and to repeat it. */
export function details({ scenario, config, history, failure, folder }: Outcome, withSql: boolean): string {
  const shorten = (line: string): string =>
    line.startsWith('INSERT') && line.length > SHOWN_STATEMENT_CHARS
      ? `${line.slice(0, SHOWN_STATEMENT_CHARS)} …`
      : line;
  const lines = [
    `Repeat: ${scenario.engine ? `--pipeline copy --into ${scenario.engine} ` : ''}--seeds ${scenario.seed} --postgres ${scenario.version} --features=${[...scenario.features].join()}`,
    ...(withSql ? [`Config: ${JSON.stringify(config)}`, ...history.map(abbreviate).map(shorten)] : []),
    failure?.message,
    `The worker's log and the whole SQL are in ${folder}`,
  ];
  return lines.join('\n').replace(/^/gm, '    ');
}

export function summary(outcomes: readonly Outcome[]): string {
  const failed = outcomes.filter(({ failure }) => failure);
  const refused = outcomes.filter(({ refusals }) => refusals.length > 0);
  const interruptions = outcomes.flatMap((outcome) => outcome.interruptions);
  const inside = interruptions.filter(({ inSnapshot }) => inSnapshot);
  const seeds = failed.map(({ scenario }) => scenario.seed).sort((a, b) => a - b);
  return [
    `${outcomes.length} seeds, of which ${failed.length} failed${seeds.length > 0 ? `: ${seeds.join()}` : ''}`,
    ...tally(failed.map(({ failure }) => `${failure?.kind}`)),
    `${refused.length} schemas were refused with a remedy`,
    ...tally(refused.flatMap(({ refusals }) => [...new Set(refusals)])),
    `${interruptions.length} stops and kills, of which ${inside.length} were inside a snapshot`,
    ...tally(inside.map(({ how }) => how)),
    ...tally(interruptions.flatMap(({ how, ofSink }) => (ofSink ? `${how} of the sink` : []))),
  ].join('\n');
}
