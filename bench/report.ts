import { type Contender, DEBEZIUM, PENSTOCK } from './contenders.js';
import { type Measurement, POLL_MS } from './trial.js';
import { type Scenario, TRANSACTION_ROWS } from './workload.js';

const TARGET_RATIO = 2;
const TARGET_MEGABYTES = 300;

export interface Result {
  readonly contender: Contender;
  /** Each scenario's rounds, by its name. */
  readonly rounds: ReadonlyMap<string, readonly Measurement[]>;
  readonly peakBytes: number;
}

export interface Report {
  readonly markdown: string;
  readonly targetMissed: boolean;
}

export const whole = (value: number): string => Math.round(value).toLocaleString('en-US');

const megabytes = (result: Result): number => result.peakBytes / 1e6;

/** Rounds down, so that a miss never reads as 2.00. */
const times = (ratio: number): string => `${(Math.floor(ratio * 100) / 100).toFixed(2)}x`;

function valuesOf(result: Result, scenario: Scenario, metric: keyof Measurement): number[] {
  return (result.rounds.get(scenario.name) ?? []).map((round) => round[metric]).sort((a, b) => a - b);
}

function median(result: Result, scenario: Scenario, metric: keyof Measurement): number {
  const values = valuesOf(result, scenario, metric);
  const middle = values.slice(Math.floor((values.length - 1) / 2), Math.floor(values.length / 2) + 1);
  return middle.reduce((sum, value) => sum + value, 0) / middle.length;
}

function table(header: readonly string[], rows: readonly (readonly string[])[]): string {
  return [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

function speedCell(result: Result, scenario: Scenario): string {
  const speeds = valuesOf(result, scenario, 'rowsPerSecond');
  const spread = `${whole(Math.min(...speeds))}–${whole(Math.max(...speeds))}`;
  return `${whole(median(result, scenario, 'rowsPerSecond'))} (${spread})`;
}

function costCell(result: Result, scenario: Scenario): string {
  const seconds = median(result, scenario, 'totalSeconds');
  return `${seconds.toFixed(1)} s, ${median(result, scenario, 'cpuMicrosPerRow').toFixed(1)} µs`;
}

function method(scenarios: readonly Scenario[]): string {
  return [
    `- Rows in a run: ${scenarios.map(({ title, rows }) => `${title.toLowerCase()} ${whole(rows)}`).join(', ')}.`,
    `  A stream is a backlog in transactions of ${whole(TRANSACTION_ROWS)} rows, written while the connector is stopped.`,
    `- Records are counted at the broker every ${POLL_MS} ms, and each run's count must be exact.`,
    "- Rows a second are timed from the first record to the last, which leaves out start-up and Postgres's sort.",
    '  The second table includes both: it runs from the POST to the last record.',
    "- Peak memory is the worker's highest resident size over all of its runs.",
  ].join('\n');
}

export function report(scenarios: readonly Scenario[], results: readonly Result[]): Report {
  const rowOf = (result: Result, cell: typeof speedCell): string[] => [
    result.contender.title,
    ...scenarios.map((scenario) => cell(result, scenario)),
  ];
  const speeds = results.map((result) => [...rowOf(result, speedCell), `${whole(megabytes(result))} MB`]);
  const costs = results.map((result) => rowOf(result, costCell));
  const targets: [target: string, met: boolean][] = [];

  const ours = results.find(({ contender }) => contender === PENSTOCK);
  const theirs = results.find(({ contender }) => contender === DEBEZIUM);
  if (ours && theirs) {
    const ratio = (scenario: Scenario, metric: keyof Measurement): number =>
      median(ours, scenario, metric) / median(theirs, scenario, metric);
    const label = 'Penstock ÷ Debezium';
    speeds.push([
      label,
      ...scenarios.map((scenario) => times(ratio(scenario, 'rowsPerSecond'))),
      times(ours.peakBytes / theirs.peakBytes),
    ]);
    costs.push([
      label,
      ...scenarios.map((each) => `${times(ratio(each, 'totalSeconds'))}, ${times(ratio(each, 'cpuMicrosPerRow'))}`),
    ]);
    for (const scenario of scenarios) {
      const met = ratio(scenario, 'rowsPerSecond') >= TARGET_RATIO;
      targets.push([`${scenario.title}, at least ${TARGET_RATIO}x Debezium's rows a second`, met]);
    }
  }
  if (ours) targets.push([`Peak memory under ${TARGET_MEGABYTES} MB`, megabytes(ours) < TARGET_MEGABYTES]);

  const titles = scenarios.map(({ title }) => title);
  const verdicts = targets.map(([target, met]) => [target, met ? 'met' : 'MISSED']);
  const sections = [
    table(['Rows a second: median (range)', ...titles, 'Peak memory'], speeds),
    table(["Whole run, worker's CPU a row: medians", ...titles], costs),
    ...(targets.length > 0 ? [table(['Target', 'Result'], verdicts)] : []),
    method(scenarios),
  ];
  return { markdown: sections.join('\n\n'), targetMissed: targets.some(([, met]) => !met) };
}
