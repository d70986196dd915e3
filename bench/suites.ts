import { say } from '../scripts/stack/progress.js';
import { messageOf } from '../src/api/index.js';
import type { Arena } from './arena.js';
import { APICURIO_VERSION, type Contender, DEBEZIUM, PENSTOCK, PENSTOCK_AGAIN, SMALL_DEBEZIUM } from './contenders.js';
import { median } from './figures.js';
import { type Targets, whole } from './report.js';
import { type Entry, Results } from './results.js';
import { JAVA_CONNECTOR, JAVA_TRANSFORM, SCENARIOS, type Scenario, VARIANTS } from './workload.js';

/** Scenarios in which source connectors race. */
export interface Suite {
  readonly name: string;
  readonly scenarios: readonly Scenario[];
  readonly contenders: readonly Contender[];
  readonly targets: Targets;
  /** How its connectors are set up. */
  readonly setup: string;
}

export const SUITES: readonly Suite[] = [
  {
    name: 'source',
    scenarios: SCENARIOS,
    contenders: [PENSTOCK, DEBEZIUM, PENSTOCK_AGAIN, SMALL_DEBEZIUM],
    targets: { speed: 4.5, cpu: 10, peakMegabytes: 170 },
    setup: 'Default is JSON with schemas, uncompressed. Tuned is JSON without schemas, lz4 and large batches.',
  },
  {
    name: 'variants',
    scenarios: VARIANTS,
    contenders: [PENSTOCK, DEBEZIUM],
    targets: { speed: 2 },
    setup:
      "Each variant is one change to the tuned settings. Avro goes through a real registry, on the JVM with Apicurio's " +
      `converter ${APICURIO_VERSION}. Exactly-once has workers of its own, and only committed records count.`,
  },
  {
    name: 'java',
    scenarios: JAVA_CONNECTOR,
    contenders: [PENSTOCK, DEBEZIUM],
    targets: { speed: 0.8, memory: 1 },
    setup:
      "Both workers run Debezium's Postgres source from its jars. Penstock's CPU and memory include its Java host.",
  },
  {
    name: 'java-transform',
    scenarios: JAVA_TRANSFORM,
    contenders: [PENSTOCK, DEBEZIUM],
    targets: { speed: 1.5 },
    setup:
      "Penstock runs its built-in source and converter, with the transform from Debezium's jars. The settings are the " +
      'tuned ones, and its CPU and memory include its Java host.',
  },
];

const MAX_WARM_UP_ROWS = 200_000;

/** The JVM needs the longest to warm up, so its rows are enough for anyone. */
const warmUpRows = ({ scenario }: Entry): number => Math.min(DEBEZIUM.rowsIn(scenario) ?? 0, MAX_WARM_UP_ROWS);

async function runRound(arena: Arena, entry: Entry, round: number, signal: AbortSignal): Promise<void> {
  const { contender, scenario } = entry;
  const label = `  ${round === 0 ? 'warm-up' : `round ${round}`}  ${scenario.name.padEnd(22)} ${contender.name.padEnd(14)}`;
  try {
    const run = await arena.run(
      contender,
      scenario,
      round === 0 ? warmUpRows(entry) : (contender.rowsIn(scenario) ?? 0),
    );
    if (round > 0) entry.runs.push(run);
    const [speed, cpu] = [whole(run.rowsPerSecond).padStart(8), run.cpuMicrosPerRow.toFixed(1).padStart(6)];
    say(
      `${label} ${speed} rows/s ${cpu} µs ${whole(run.peakBytes / 1e6).padStart(6)} MB ${run.totalSeconds.toFixed(1).padStart(5)} s`,
    );
  } catch (error) {
    signal.throwIfAborted();
    entry.failed = true;
    say(`${label} FAILED: ${messageOf(error)}`);
  }
}

async function measureCeilings(
  arena: Arena,
  suite: Suite,
  rounds: number,
  signal: AbortSignal,
): Promise<Map<Scenario, number>> {
  const ceilings = new Map<Scenario, number>();
  for (const scenario of suite.scenarios.filter(({ hasCeiling }) => hasCeiling)) {
    const speeds: number[] = [];
    try {
      while (speeds.length < rounds) speeds.push(await arena.ceiling(scenario));
    } catch (error) {
      signal.throwIfAborted();
      say(`  Postgres alone FAILED in ${scenario.name}: ${messageOf(error)}`);
    }
    ceilings.set(scenario, median(speeds));
  }
  return ceilings;
}

/** Contenders take turns within each round, so that a slow spell of the machine falls on all alike. */
export async function runSuite(arena: Arena, suite: Suite, rounds: number, signal: AbortSignal): Promise<Results> {
  await arena.keepOnly(suite.contenders);
  const entries: Entry[] = [];
  for (const scenario of suite.scenarios) {
    for (const contender of suite.contenders) {
      const rows = contender.rowsIn(scenario);
      if (rows === null) continue;
      await arena.prepare(scenario, rows);
      entries.push({ contender, scenario, runs: [], failed: false });
    }
  }
  for (const exactlyOnce of [false, true]) {
    const onSameWorkers = entries.filter(({ scenario }) => Boolean(scenario.exactlyOnce) === exactlyOnce);
    // The JVM compiles code by how often it has run, so the runs with the most rows warm it up soonest.
    const warmUps = onSameWorkers.toSorted((one, other) => other.scenario.rows - one.scenario.rows);
    for (let round = 0; round <= rounds; round++) {
      for (const entry of round === 0 ? warmUps : onSameWorkers)
        if (!entry.failed) await runRound(arena, entry, round, signal);
    }
  }
  return new Results(entries, await measureCeilings(arena, suite, rounds, signal));
}
