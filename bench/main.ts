import { writeFile } from 'node:fs/promises';
import { removeLeftovers } from '../scripts/stack/leftovers.js';
import { say } from '../scripts/stack/progress.js';
import { messageOf } from '../src/api/index.js';
import { Arena } from './arena.js';
import { chart } from './chart.js';
import { type Options, parseOptions, USAGE } from './options.js';
import { methodOf, report } from './report.js';
import type { Results } from './results.js';
import { runSuite } from './suites.js';

async function benchSources(options: Options, signal: AbortSignal): Promise<number> {
  const arena = await Arena.open(options, signal);
  const measured: Results[] = [];
  let code = 0;
  for (const suite of options.suites) {
    const results = await runSuite(arena, suite, options.rounds, signal);
    const { markdown, targetMissed } = report(results, suite.targets);
    if (targetMissed) code = 1;
    console.log(`\n## ${suite.name}\n\n${markdown}\n\n- ${suite.setup}\n${methodOf(suite.scenarios)}`);
    console.log(`- Measured rounds: ${options.rounds}, after one that warms the worker up.`);
    console.log(`- ${await arena.describeMachine()}`);
    measured.push(results);
    if (options.chartFile) await writeFile(options.chartFile, chart(measured));
  }
  await arena.close();
  return code;
}

/** Returns its exit code. Its servers are gone before the next part starts, even if it failed. */
async function runPart(part: () => Promise<number>, signal: AbortSignal): Promise<number> {
  const code = await part().catch((error: unknown) => {
    signal.throwIfAborted();
    say(`\n${messageOf(error)}`);
    return 1;
  });
  await removeLeftovers();
  return code;
}

/** Exits with 1 if a target is missed or a run fails. */
export async function bench(args: string[], signal: AbortSignal): Promise<number> {
  const options = parseOptions(args);
  if (options.help) {
    console.log(USAGE);
    return 0;
  }
  if (process.platform !== 'linux') throw new Error('The benchmark needs Linux: it reads CPU and memory from /proc.');

  const codes = options.suites.length > 0 ? [await runPart(() => benchSources(options, signal), signal)] : [];
  for (const { suite, args } of options.separateSuites) {
    console.log(`\n## ${suite.name}`);
    codes.push(await runPart(() => suite.bench(args, signal), signal));
  }
  return Math.max(...codes);
}
