import { parseArgs } from 'node:util';
import { DEBEZIUM, PENSTOCK } from '../contenders.js';
import { duration, median, table, type Verdict, verdictLines } from '../figures.js';
import { medianAndRange, whole } from '../report.js';
import { MACHINE, Rig } from '../scale/rig.js';
import {
  IDLE_MS,
  measure,
  PER_SECOND,
  type Result,
  ROUND_TRANSACTIONS,
  type Tuning,
  WARM_UP_TRANSACTIONS,
} from './measure.js';

const USAGE = `Usage: npm run bench -- --suite response [options]

  --rounds N         measured rounds of each kind (default: 3)
  --worker NAME      only ${PENSTOCK.name} or ${DEBEZIUM.name}, which leaves the targets unchecked
  --kafka HOST:PORT  use this one-broker cluster instead of starting one`;

const DEFAULTS: Tuning = { title: 'no tuning', settings: {} };

const polling = (intervalMs: number): Tuning => ({
  title: `poll.interval.ms=${intervalMs}, linger.ms=0`,
  settings: { 'poll.interval.ms': `${intervalMs}`, 'producer.override.linger.ms': '0' },
});

const ENTRIES = [
  { contender: PENSTOCK, tunings: [DEFAULTS] },
  { contender: DEBEZIUM, tunings: [polling(2), polling(1), DEFAULTS] },
];

const spread = (values: readonly number[], show = duration): string => medianAndRange(values, show);

function tables(results: readonly Result[]): string {
  const latencies = results.flatMap(({ contender, latencies }) =>
    latencies.map(({ tuning, medians, tails }) => [
      `${contender.title}, ${tuning.title}`,
      spread(medians),
      spread(tails),
    ]),
  );
  const others = results.map(({ contender, startsMs, idleCores }) => [
    contender.title,
    spread(startsMs),
    spread(idleCores, (cores) => `${(100 * cores).toFixed(2)}%`),
  ]);
  return [
    table([['Commit to consumer', 'Median', '99th percentile'], ...latencies]),
    table([['Worker', 'Start to healthy', 'Share of a core when idle'], ...others]),
  ].join('\n\n');
}

function judge(ours: Result, theirs: Result): Verdict[] {
  const tailsOf = ({ latencies }: Result): number[] => latencies.map(({ tails }) => median(tails));
  const untuned = (result: Result): number => tailsOf(result).at(-1) ?? Number.NaN;
  return [
    ["a 99th percentile of at most a tenth of Debezium's default", untuned(ours) <= untuned(theirs) / 10],
    ["a 99th percentile no worse than Debezium's best tuning", untuned(ours) <= Math.min(...tailsOf(theirs))],
    ['healthy in a sixth of the time', median(ours.startsMs) <= median(theirs.startsMs) / 6],
    ["no more CPU when idle than the JVM's", median(ours.idleCores) <= median(theirs.idleCores)],
  ];
}

/** Exits with 1 if a count is not exact, or a target is missed. */
export async function bench(args: string[], signal: AbortSignal): Promise<number> {
  const { values } = parseArgs({
    args,
    options: {
      help: { type: 'boolean' },
      rounds: { type: 'string', default: '3' },
      worker: { type: 'string' },
      kafka: { type: 'string' },
    },
  });
  if (values.help) {
    console.log(USAGE);
    return 0;
  }
  if (!/^[1-9]\d{0,2}$/.test(values.rounds)) {
    throw new Error(`--rounds takes a whole number from 1 to 999, not "${values.rounds}".`);
  }
  const entries = ENTRIES.filter(({ contender }) => contender.name === (values.worker ?? contender.name));
  if (entries.length === 0)
    throw new Error(`--worker takes ${PENSTOCK.name} or ${DEBEZIUM.name}, not "${values.worker}".`);

  const rig = await Rig.start(values.kafka, signal);
  const results: Result[] = [];
  try {
    for (const { contender, tunings } of entries)
      results.push(await measure(rig, contender, tunings, Number(values.rounds)));
  } finally {
    await rig.close();
  }
  const [ours, theirs] = results;
  const verdicts = ours && theirs ? judge(ours, theirs) : [];
  console.log(`\n${tables(results)}\n\n${verdictLines(verdicts)}

- Each figure is the median of ${values.rounds} rounds, with their range. A round of latency is ${whole(ROUND_TRANSACTIONS)} one-row transactions,
  ${PER_SECOND} a second, each timed from just before its commit to a waiting fetch's reply. ${whole(WARM_UP_TRANSACTIONS)} warm the worker up.
- A start runs from the launch until /health gives 200, on internal topics that exist, with no connector.
- A round of idleness lasts ${duration(IDLE_MS)}, with one streaming connector, no tuning and no changes.
- ${MACHINE}`);
  return verdicts.every(([, isMet]) => isMet) ? 0 : 1;
}
