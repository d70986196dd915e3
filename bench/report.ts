import { type Contender, DEBEZIUM, PENSTOCK, PENSTOCK_AGAIN, SMALL_DEBEZIUM } from './contenders.js';
import { median, table } from './figures.js';
import type { Entry, Results } from './results.js';
import { POLL_MS } from './trial.js';
import { type Scenario, TRANSACTION_ROWS } from './workload.js';

/** How many times better than Debezium with its stock heap, and the most memory. */
export interface Targets {
  readonly speed: number;
  readonly cpu?: number;
  readonly memory?: number;
  readonly peakMegabytes?: number;
}

export interface Report {
  readonly markdown: string;
  /** A target was missed, or a run failed. */
  readonly targetMissed: boolean;
}

interface Check {
  readonly what: string;
  readonly ratio: number;
  readonly least: number;
}

export const whole = (value: number): string => Math.round(value).toLocaleString('en-US');

/** Rounds down, so that a miss never reads as 2.00. */
export const times = (ratio: number, digits = 2): string =>
  Number.isNaN(ratio) ? '' : `${(Math.floor(ratio * 10 ** digits) / 10 ** digits).toFixed(digits)}x`;

export const medianAndRange = (values: readonly number[], show = whole): string =>
  `${show(median(values))} (${show(Math.min(...values))}–${show(Math.max(...values))})`;

const speedCell = (_results: Results, { runs }: Entry): string =>
  medianAndRange(runs.map(({ rowsPerSecond }) => rowsPerSecond));

function cpuCell(results: Results, { contender, scenario }: Entry): string {
  return `${results.median(contender, scenario, 'cpuMicrosPerRow').toFixed(1)} µs`;
}

function runCell(results: Results, { contender, scenario }: Entry): string {
  const seconds = results.median(contender, scenario, 'totalSeconds');
  return `${whole(contender.rowsIn(scenario) ?? 0)} rows in ${seconds.toFixed(1)} s`;
}

type Column = readonly [heading: string, cell: (scenario: Scenario) => string];

function byScenario(results: Results, title: string, cell: typeof speedCell, more: readonly Column[] = []): string {
  const columnOf = (contender: Contender): Column => [
    contender.title,
    (scenario) => {
      const entry = results.entry(contender, scenario);
      return entry?.failed ? 'FAILED' : entry ? cell(results, entry) : '';
    },
  ];
  const columns = [...results.contenders.map(columnOf), ...more];
  return table([
    [title, ...columns.map(([heading]) => heading)],
    ...results.scenarios.map((scenario) => [scenario.title, ...columns.map(([, cell]) => cell(scenario))]),
  ]);
}

function speedComparisons(results: Results): Column[] {
  const { contenders, ceilings } = results;
  const others = [
    [DEBEZIUM, 'Penstock ÷ Debezium'],
    [SMALL_DEBEZIUM, 'Penstock ÷ 256 MB heap'],
    [PENSTOCK_AGAIN, 'Penstock ÷ itself'],
  ] as const;
  const ratios = others
    .filter(([other]) => contenders.includes(PENSTOCK) && contenders.includes(other))
    .map(
      ([other, heading]): Column => [heading, (each) => times(results.ratio(PENSTOCK, other, each, 'rowsPerSecond'))],
    );
  const ceiling: Column = ['Postgres alone', (each) => (ceilings.get(each) ? whole(ceilings.get(each) ?? 0) : '')];
  return ceilings.size > 0 ? [ceiling, ...ratios] : ratios;
}

function checksOf(results: Results, { speed, cpu, memory }: Targets): Check[] {
  if (![PENSTOCK, DEBEZIUM].every((contender) => results.contenders.includes(contender))) return [];
  const checks = results.scenarios.map((scenario) => ({
    what: `${scenario.title}: more rows a second`,
    ratio: results.ratio(PENSTOCK, DEBEZIUM, scenario, 'rowsPerSecond'),
    least: scenario.speedTarget ?? speed,
  }));
  if (cpu) {
    for (const scenario of results.scenarios) {
      const ratio = results.ratio(DEBEZIUM, PENSTOCK, scenario, 'cpuMicrosPerRow');
      checks.push({ what: `${scenario.title}: less CPU a row`, ratio, least: cpu });
    }
  }
  const ratio = results.peakBytes(DEBEZIUM) / results.peakBytes(PENSTOCK);
  if (memory) checks.push({ what: 'Less memory at the peak', ratio, least: memory });
  return checks;
}

const isMet = ({ ratio, least }: Check): boolean => ratio >= least;

export function report(results: Results, targets: Targets): Report {
  const checks = checksOf(results, targets);
  const verdicts = checks.map((check) => [
    check.what,
    `${check.least}x`,
    times(check.ratio),
    isMet(check) ? 'met' : 'MISSED',
  ]);
  const { peakMegabytes } = targets;
  if (peakMegabytes && results.contenders.includes(PENSTOCK)) {
    const peak = Math.ceil(results.peakBytes(PENSTOCK) / 1e6);
    verdicts.push(['Peak memory', `${peakMegabytes} MB`, `${peak} MB`, peak <= peakMegabytes ? 'met' : 'MISSED']);
  }
  const peaks = results.contenders.map((each) => [each.title, `${whole(results.peakBytes(each) / 1e6)} MB`]);
  const sections = [
    byScenario(results, 'Rows a second: median (range)', speedCell, speedComparisons(results)),
    byScenario(results, "Worker's CPU a row", cpuCell),
    byScenario(results, 'From the POST to the last record', runCell),
    table([['Worker', 'Peak memory'], ...peaks]),
    ...(verdicts.length > 0 ? [table([['Beside Debezium', 'Target', 'Measured', 'Result'], ...verdicts])] : []),
  ];
  const targetMissed =
    verdicts.some((cells) => cells.includes('MISSED')) || results.entries.some(({ failed }) => failed);
  return { markdown: sections.join('\n\n'), targetMissed };
}

const WHOLE_TIMING = '- Rows a second and CPU are taken from the POST to the last record.';
const STEADY_TIMING = `- Rows a second and CPU are taken from a tenth of the rows to nine tenths, which leaves out start-up and the sort.
  Debezium's queue drains near the end, which counts a little in its favour.`;

export const methodOf = (scenarios: readonly Scenario[]): string =>
  [
    `- A stream is a backlog in transactions of ${whole(TRANSACTION_ROWS)} rows, unless its name says otherwise.`,
    `- Records are counted at the broker every ${POLL_MS} ms, and each run's count must be exact.`,
    scenarios.every(({ isTimedWhole }) => isTimedWhole) ? WHOLE_TIMING : STEADY_TIMING,
    '- Postgres alone is the same query or stream, to a reader that throws the rows away.',
    "- Peak memory is the worker's highest resident size since it started, added to that of its Java host if it has one.",
  ].join('\n');
