import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import kafkajs from 'kafkajs';
import { type Postgres, startKafka, startPostgres, tempDirectory } from '../stack/index.js';
import { step } from '../stack/progress.js';
import { type DestinationServer, ENGINES, type Engine, startDestinationServer } from './copy/destination.js';
import { copyScenarioOf } from './copy/scenario.js';
import { CopyTrial } from './copy/trial.js';
import { prepareServer } from './database.js';
import { FEATURES, type Feature, type FeatureChoice } from './features.js';
import type { Config } from './lists.js';
import { checkPolling } from './polling/main.js';
import { scenarioOf } from './scenario.js';
import { details, headline, type Outcome, summary } from './summary.js';
import { Trial } from './trial.js';

const USAGE = `Usage: npm run exact -- [options]

  --pipeline NAME    topics compares the source's topics with its tables, copy goes on through the JDBC sink,
                     and polling compares the polling source's topics with its tables
  --from LIST        what is polled: some of ${ENGINES.join(', ')} (default: all)
  --into LIST        where copies go: some of ${ENGINES.join(', ')} (default: postgres,mysql)
  --seeds LIST       numbers and ranges, such as 1-100,207 (default: 1-20)
  --postgres LIST    major versions, such as 14-18, which the seeds take in turn (default: the one installed)
  --concurrency N    how many seeds run at once (default: 4)
  --kafka HOST:PORT  uses this one-broker cluster instead of starting one
  --checkout DIR     runs the worker of that built checkout
  --features LIST    gives every seed exactly these features; may be empty
  --without LIST     takes these features away
  --set KEY=VALUE    adds a setting to every connector; may be repeated
  --set-sink KEY=VALUE adds a setting to every sink; may be repeated
  --patience SECONDS how long a difference may last unchanged (default: 40)
  --brief            prints no config and SQL for a failure

Features: ${FEATURES.join(', ')}`;

const OPTIONS = {
  help: { type: 'boolean' },
  pipeline: { type: 'string', default: 'topics' },
  from: { type: 'string', default: ENGINES.join() },
  into: { type: 'string', default: 'postgres,mysql' },
  'set-sink': { type: 'string', multiple: true },
  seeds: { type: 'string', default: '1-20' },
  postgres: { type: 'string' },
  concurrency: { type: 'string', default: '4' },
  kafka: { type: 'string' },
  checkout: { type: 'string' },
  features: { type: 'string' },
  without: { type: 'string' },
  set: { type: 'string', multiple: true },
  patience: { type: 'string', default: '40' },
  brief: { type: 'boolean', default: false },
} as const;

export interface RunOptions {
  readonly seeds: readonly number[];
  /** By default, the one that is installed. */
  readonly versions?: readonly number[];
  readonly choice?: FeatureChoice;
  readonly kafka: string;
  readonly concurrency: number;
  readonly patienceMs: number;
  readonly checkout?: string;
  readonly settings?: Config;
  /** Makes each seed go on through the sink, into one of these. */
  readonly into?: readonly Engine[];
  readonly sinkSettings?: Config;
  onOutcome(outcome: Outcome): void;
}

function count(flag: string, text: string): number {
  if (/^[1-9]\d{0,5}$/.test(text)) return Number(text);
  throw new Error(`${flag} takes a whole number from 1 up, not "${text}".`);
}

function numbers(flag: string, list: string): number[] {
  return list.split(',').flatMap((item) => {
    const [, first, last = first] = /^(\d{1,7})(?:-(\d{1,7}))?$/.exec(item) ?? [];
    const length = Number(last) - Number(first) + 1;
    if (!(length > 0)) throw new Error(`${flag} takes numbers and ranges such as 3,14-18, not "${item}".`);
    return Array.from({ length }, (_, index) => Number(first) + index);
  });
}

function features(flag: string, list?: string): Feature[] | undefined {
  const names = list?.split(',').filter(Boolean);
  const unknown = names?.find((name) => !FEATURES.includes(name as Feature));
  if (unknown !== undefined) throw new Error(`${flag} takes some of ${FEATURES.join(', ')}, not "${unknown}".`);
  return names as Feature[] | undefined;
}

function engines(flag: string, list: string): Engine[] {
  return list.split(',').map((name) => {
    const engine = ENGINES.find((each) => each === name);
    if (!engine) throw new Error(`${flag} takes some of ${ENGINES.join(', ')}, not "${name}".`);
    return engine;
  });
}

function setting(text: string): [key: string, value: string] {
  const equals = text.indexOf('=');
  if (equals < 1) throw new Error(`--set takes KEY=VALUE, not "${text}".`);
  return [text.slice(0, equals), text.slice(equals + 1)];
}

async function startServer(wanted?: number): Promise<{ postgres: Postgres; version: number }> {
  const postgres = await step(`Starting Postgres${wanted ? ` ${wanted}` : ''}`, () =>
    startPostgres({ version: wanted }),
  );
  return { postgres, version: await prepareServer(postgres) };
}

/** Starts its own Postgres servers, because creating a slot waits for every open transaction on a server. */
export async function runSeeds(options: RunOptions): Promise<Outcome[]> {
  const { kafka, patienceMs, checkout, settings, into, sinkSettings } = options;
  const servers = await Promise.all((options.versions ?? [undefined]).map(startServer));
  // A dump is restored by a server that is no older than its own.
  const newest = options.versions && Math.max(...options.versions);
  const destinations = new Map<Engine, DestinationServer>();
  for (const engine of new Set(into)) {
    destinations.set(
      engine,
      await step(`Starting ${engine} for the copies`, () => startDestinationServer(engine, newest)),
    );
  }
  const admin = new kafkajs.Kafka({ brokers: [kafka], logLevel: kafkajs.logLevel.NOTHING }).admin();
  const logs = tempDirectory('exact');
  const waiting = [...options.seeds];
  const outcomes: Outcome[] = [];

  async function work(): Promise<void> {
    for (let seed = waiting.shift(); seed !== undefined; seed = waiting.shift()) {
      const { postgres, version } = servers[seed % servers.length] as (typeof servers)[number];
      const source = scenarioOf(seed, version, options.choice, into !== undefined);
      const copy = into && copyScenarioOf(source, into);
      const scenario = copy ?? source;
      const started = performance.now();
      const shared = { postgres, kafka, admin, patienceMs, checkout, settings, logFolder: logs.path };
      const server = copy && destinations.get(copy.engine);
      const trial = server ? new CopyTrial(copy, shared, { server, sinkSettings }) : new Trial(source, shared);
      const outcome = { ...(await trial.run()), scenario, seconds: (performance.now() - started) / 1000 };
      if (outcome.failure) logs.keep();
      outcomes.push(outcome);
      options.onOutcome(outcome);
    }
  }

  try {
    await admin.connect();
    await Promise.all(Array.from({ length: options.concurrency }, work));
  } finally {
    const all = [...servers.map(({ postgres }) => postgres), ...destinations.values()];
    await Promise.all([admin.disconnect(), ...all.map((server) => server.stop())]);
  }
  return outcomes;
}

export async function exact(args: string[]): Promise<number> {
  const { values } = parseArgs({ args, options: OPTIONS });
  if (values.help) {
    console.log(USAGE);
    return 0;
  }
  const checkout = values.checkout && resolve(values.checkout);
  if (checkout && !existsSync(join(checkout, 'dist'))) throw new Error(`Run "npm run build" in ${checkout} first.`);
  const { pipeline } = values;
  if (!/^(topics|copy|polling)$/.test(pipeline))
    throw new Error(`--pipeline takes topics, copy or polling, not "${pipeline}".`);
  const from = engines('--from', values.from);
  const options = {
    seeds: numbers('--seeds', values.seeds),
    versions: values.postgres === undefined ? undefined : numbers('--postgres', values.postgres),
    choice: { only: features('--features', values.features), without: features('--without', values.without) },
    concurrency: count('--concurrency', values.concurrency),
    patienceMs: count('--patience', values.patience) * 1000,
    checkout,
    settings: Object.fromEntries((values.set ?? []).map(setting)),
    into: pipeline === 'copy' ? engines('--into', values.into) : undefined,
    sinkSettings: Object.fromEntries((values['set-sink'] ?? []).map(setting)),
    kafka: values.kafka ?? (await step('Starting Kafka', startKafka)).bootstrap,
  };
  if (pipeline === 'polling') return checkPolling({ ...options, engines: from }, !values.brief);
  const outcomes = await runSeeds({
    ...options,
    onOutcome(outcome) {
      console.log(headline(outcome));
      if (outcome.failure) console.log(details(outcome, !values.brief));
    },
  });
  console.log(summary(outcomes));
  return outcomes.some(({ failure }) => failure) ? 1 : 0;
}
