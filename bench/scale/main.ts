import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { step } from '../../scripts/stack/progress.js';
import { duration, table, verdictLines } from '../figures.js';
import { MANY_CONNECTORS, MANY_TABLES } from './breadth.js';
import type { Case } from './case.js';
import { LARGE_CATALOG } from './catalog.js';
import { TWO_CORES } from './cores.js';
import { LONG_OFFSETS_TOPIC } from './offsets.js';
import { MACHINE, Rig } from './rig.js';
import { SINK_ROWS, SINK_TABLES } from './sink.js';
import { SOAK } from './soak.js';
import { STALLED_BROKER } from './stall.js';
import { LARGE_TRANSACTION, MANY_ROWS, WIDE_ROWS } from './volume.js';

/** The cases with many topics come last, because the broker keeps those. */
const DEFAULT_CASES = [
  MANY_ROWS,
  TWO_CORES,
  LARGE_TRANSACTION,
  WIDE_ROWS,
  LONG_OFFSETS_TOPIC,
  STALLED_BROKER,
  SINK_ROWS,
  LARGE_CATALOG,
  MANY_CONNECTORS,
  SINK_TABLES,
  MANY_TABLES,
];
const CASES = [...DEFAULT_CASES, SOAK];
const NAMES = CASES.map(({ name }) => name).join(', ');

const USAGE = `Usage: npm run bench:scale -- [options]

  --case NAME        only this one, may be repeated: ${NAMES}
                     (default: all but soak, which takes 30 minutes)
  --size FRACTION    this much of each case's size or length, for a smoke run (default: 1)
  --kafka HOST:PORT  use this one-broker cluster instead of starting one, and leave out the stall
  --profile DIR      write a CPU profile of each of the worker's threads, which slows it down`;

function caseNamed(wanted: string): Case {
  const found = CASES.find(({ name }) => name === wanted);
  if (!found) throw new Error(`--case takes one of ${NAMES}, not "${wanted}".`);
  return found;
}

/** Exits with 1 if a count is not exact, or a target is missed. */
export async function bench(args: string[], signal: AbortSignal): Promise<number> {
  const { values } = parseArgs({
    args,
    options: {
      help: { type: 'boolean' },
      case: { type: 'string', multiple: true },
      size: { type: 'string', default: '1' },
      kafka: { type: 'string' },
      profile: { type: 'string' },
    },
  });
  if (values.help) {
    console.log(USAGE);
    return 0;
  }
  const size = Number(values.size);
  if (!(size > 0 && size <= 1)) throw new Error(`--size takes a number above 0 and up to 1, not "${values.size}".`);
  const cases = values.case?.map(caseNamed) ?? DEFAULT_CASES.filter((each) => !values.kafka || each !== STALLED_BROKER);
  const profileDirectory = values.profile && resolve(process.env.INIT_CWD ?? '', values.profile);

  const rig = await Rig.start(values.kafka, signal);
  let isMissed = false;
  try {
    for (const { name, title, run } of cases) {
      const began = performance.now();
      const { figures, verdicts } = await step(`Case ${name}`, () => run({ rig, size, profileDirectory }));
      const notes = [...(size < 1 ? [`at ${size} of the size`] : []), `took ${duration(performance.now() - began)}`];
      console.log(`\n### ${title} (${notes.join(', ')})\n\n${table(figures)}\n\n${verdictLines(verdicts)}\n`);
      isMissed ||= verdicts.some(([, isMet]) => !isMet);
    }
  } finally {
    await rig.close();
  }
  console.log(MACHINE);
  return isMissed ? 1 : 0;
}
