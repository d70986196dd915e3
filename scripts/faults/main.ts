import { randomInt } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { tempDirectory } from '../stack/index.js';
import { say, step } from '../stack/progress.js';
import { MODES } from './cluster.js';
import { FAULT_NAMES, JAVA_FAULTS } from './faults.js';
import { startServers } from './servers.js';
import { Trial, type TrialResult } from './trial.js';

const USAGE = `Usage: npm run faults -- [options]

  --faults N           how many faults to inject, each in every mode (default: one of each kind)
  --seed TEXT          repeats a run's choices (default: random); a range such as 1-4 makes one run after another
  --minutes N          a run begins no fault after this long (default: 8)
  --results FILE       appends a line of JSON as each run ends
  --mode NAME          only this one: ${MODES.join(', ')}
  --kind NAME          only this one, may be repeated: ${FAULT_NAMES.join(', ')}
  --java               adds a Java source and a Java sink, and the faults ${Object.keys(JAVA_FAULTS).join(' and ')}
  --session-timeout MS the workers' session.timeout.ms (default: 3000)
  --keep-logs          keeps the workers' logs also when the run passes
  --broken             breaks the workers on purpose, so the run must fail`;

const OPTIONS = {
  help: { type: 'boolean' },
  faults: { type: 'string' },
  seed: { type: 'string' },
  minutes: { type: 'string', default: '8' },
  results: { type: 'string' },
  mode: { type: 'string', multiple: true },
  kind: { type: 'string', multiple: true },
  'session-timeout': { type: 'string', default: '3000' },
  'keep-logs': { type: 'boolean', default: false },
  java: { type: 'boolean', default: false },
  broken: { type: 'boolean', default: false },
} as const;

function count(flag: string, text: string, least: number): number {
  if (/^\d{1,7}$/.test(text) && Number(text) >= least) return Number(text);
  throw new Error(`${flag} takes a whole number from ${least} up, not "${text}".`);
}

function choose<T extends string>(flag: string, choices: readonly T[], wanted: string[] = []): readonly T[] {
  const unknown = wanted.find((name) => !choices.includes(name as T));
  if (unknown !== undefined) throw new Error(`${flag} takes one of ${choices.join(', ')}, not "${unknown}".`);
  return choices.filter((name) => wanted.length === 0 || wanted.includes(name));
}

function seedsOf(text: string): string[] {
  const [, first, last] = (/^(\d{1,7})-(\d{1,7})$/.exec(text) ?? []).map(Number);
  if (first === undefined || last === undefined) return [text];
  if (last < first) throw new Error(`--seed takes a range from low to high, not "${text}".`);
  return Array.from({ length: last - first + 1 }, (_, index) => `${first + index}`);
}

function describe({ passed, modes, violations }: TrialResult): string[] {
  const seconds = (ms = 0): string => `${(ms / 1000).toFixed(2)} s`;
  const lines = modes.flatMap(({ mode, rows, repeats, failures, recoveries }) => [
    `${mode}: ${passed.length} faults, ${rows} numbered rows, ${repeats} repeats`,
    ...(failures.length > 0 ? [`  tasks failed and were restarted: ${failures.join(', ')}`] : []),
    ...[...recoveries].map(([label, times]) => {
      const sorted = times.toSorted((a, b) => a - b);
      const figures = `median ${seconds(sorted[sorted.length >> 1])}, longest ${seconds(sorted.at(-1))}`;
      return `  rows flowed again after ${label}: ${figures} (${times.length} times)`;
    }),
  ]);
  if (violations.length > 0) return [...lines, ...violations.map((violation) => `FAILED: ${violation}`)];
  return [
    ...lines,
    'Every topic and copy ended equal to its table, nothing was repeated under exactly-once, and no task was stuck.',
  ];
}

export async function faults(args: string[]): Promise<number> {
  const { values } = parseArgs({ args, options: OPTIONS });
  if (values.help) {
    console.log(USAGE);
    return 0;
  }
  const java = values.java || (values.kind ?? []).some((name) => name in JAVA_FAULTS);
  const kinds = choose('--kind', FAULT_NAMES, values.kind).filter((name) => java || !(name in JAVA_FAULTS));
  const minutes = count('--minutes', values.minutes, 1);
  const common = {
    faults: count('--faults', values.faults ?? `${kinds.length}`, 1),
    kinds,
    modes: choose('--mode', MODES, values.mode),
    sessionTimeoutMs: count('--session-timeout', values['session-timeout'], 1000),
    broken: values.broken,
    java,
    onProgress: say,
  };
  let hasFailed = false;
  for (const seed of seedsOf(values.seed ?? `${randomInt(1_000_000)}`)) {
    const [began, logs] = [performance.now(), tempDirectory('faults')];
    const options = { ...common, seed, deadline: began + minutes * 60_000, logFolder: logs.path };
    console.log(`Seed ${seed}, session.timeout.ms=${options.sessionTimeoutMs}`);
    const servers = await step('Starting three brokers and Postgres', startServers);
    const result = await new Trial(servers, options).run().finally(servers.stop);
    console.log(describe(result).join('\n'));
    const ok = result.violations.length === 0;
    const keepsLogs = !ok || values['keep-logs'];
    if (keepsLogs) {
      logs.keep();
      console.log(`The workers' logs are in ${logs.path}`);
    }
    if (values.results) {
      const seconds = Math.round((performance.now() - began) / 1000);
      const modes = result.modes.map(({ recoveries: _, ...figures }) => figures);
      const line = {
        seed,
        ok,
        faults: result.passed.length,
        seconds,
        ...result,
        modes,
        logs: keepsLogs ? logs.path : null,
      };
      appendFileSync(resolve(process.env.INIT_CWD ?? '', values.results), `${JSON.stringify(line)}\n`);
    }
    hasFailed ||= !ok;
  }
  return hasFailed ? 1 : 0;
}
