import { availableParallelism, cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { createConnector, throwIfFailed } from '../../scripts/stack/connectors.js';
import { STOCK_BROKER_JVM, startKafka, startPenstock, workerProperties } from '../../scripts/stack/index.js';
import { step } from '../../scripts/stack/progress.js';
import { sleep } from '../../src/api/index.js';
import { whole } from '../report.js';
import { Topics } from '../topics.js';
import { cpuMicros, peakResidentBytes } from '../usage.js';
import { DATABASE_NAMES, type Database, type DatabaseName, startDatabase } from './databases.js';

const USAGE = `Options:
  --rows N         Rows in the table. The default is 10,000,000
  --database NAME  Only ${DATABASE_NAMES.join(', ')}. May be repeated
  --kafka ADDRESS  Uses this one-broker cluster instead of starting one
  --profile DIR    Writes a .cpuprofile for each of the worker's threads`;

const TARGET_ROWS_PER_SECOND = 100_000;
/** Memory is flat if the peak grows by less than this after the first fifth of the rows. */
const MAX_MEMORY_GROWTH = 1.25;
const STALL_MS = 120_000;

const MODES = [
  { mode: 'incrementing', order: 'id' },
  { mode: 'timestamp+incrementing', order: 'updated_at, id' },
];

const TUNED = {
  'connector.class': 'io.confluent.connect.jdbc.JdbcSourceConnector',
  'table.whitelist': 'orders',
  'timestamp.column.name': 'updated_at',
  'batch.max.rows': '4000',
  'value.converter': 'org.apache.kafka.connect.json.JsonConverter',
  'value.converter.schemas.enable': 'false',
  'producer.override.compression.type': 'lz4',
  'producer.override.batch.size': '1048576',
  'producer.override.linger.ms': '10',
};

interface Rig {
  readonly bootstrap: string;
  readonly topics: Topics;
  readonly rows: number;
  readonly profile: string | undefined;
  readonly signal: AbortSignal;
}

/** On a new worker, so that its peak memory is this run's. The clock runs from the first record to the last. */
async function poll({ bootstrap, topics, rows, profile, signal }: Rig, database: Database, mode: string, name: string) {
  const topic = `${name}.orders`;
  await topics.create(topic, signal);
  const runtimeFlags = profile ? ['--cpu-prof', `--cpu-prof-dir=${profile}`] : [];
  const worker = await startPenstock(await workerProperties({ bootstrap, group: name }), { runtimeFlags });
  const cpuBefore = cpuMicros(worker.pid);
  const connection = { 'connection.url': database.url, 'connection.user': database.user };
  let began = performance.now();
  await createConnector(worker.url, name, { ...TUNED, ...connection, mode, 'topic.prefix': `${name}.` });
  let earlyBytes = 0;
  for (let arrived = 0, movedAt = performance.now(); arrived < rows; ) {
    await sleep(20, signal);
    const asked = performance.now();
    const count = await topics.count(topic);
    if (count === 0) began = asked;
    if (count > arrived) movedAt = asked;
    else if (asked > movedAt + 2000) await throwIfFailed(worker.url, name);
    if (asked > movedAt + STALL_MS)
      throw new Error(`${name} stood still at ${count} rows:\n${worker.output().slice(-4000)}`);
    if (earlyBytes === 0 && count >= rows / 5) earlyBytes = peakResidentBytes(worker.pid);
    arrived = count;
  }
  const measured = {
    rate: (1000 * rows) / (performance.now() - began),
    cpuPerRow: (cpuMicros(worker.pid) - cpuBefore) / rows,
    earlyBytes,
    peakBytes: peakResidentBytes(worker.pid),
  };
  await worker.stop();
  const written = await topics.count(topic);
  if (written !== rows) throw new Error(`${name} wrote ${written} records for ${rows} rows.`);
  await topics.delete(topic);
  return measured;
}

async function dumpRate(database: Database, order: string, rows: number): Promise<number> {
  const began = performance.now();
  await database.dump(`SELECT * FROM orders ORDER BY ${order}`);
  return (1000 * rows) / (performance.now() - began);
}

/** Exits with 1 if a run is below both 100,000 rows a second and half the dump's rate, or its memory is not flat. */
export async function bench(args: string[], signal: AbortSignal): Promise<number> {
  const { values } = parseArgs({
    args,
    options: {
      rows: { type: 'string', default: '10000000' },
      database: { type: 'string', multiple: true, default: [...DATABASE_NAMES] },
      kafka: { type: 'string' },
      profile: { type: 'string' },
      help: { type: 'boolean' },
    },
  });
  const rows = Number(values.rows);
  const names = values.database as DatabaseName[];
  if (values.help || !Number.isSafeInteger(rows) || rows < 1 || names.some((name) => !DATABASE_NAMES.includes(name))) {
    console.log(USAGE);
    return values.help ? 0 : 1;
  }
  const bootstrap =
    values.kafka ?? (await step('Starting Kafka', () => startKafka({ jvmFlags: STOCK_BROKER_JVM }))).bootstrap;
  const rig: Rig = { bootstrap, topics: new Topics(bootstrap), rows, profile: values.profile, signal };
  const megabytes = (bytes: number): string => whole(bytes / 2 ** 20);
  const lines = [
    '| Database | Mode | Client, rows/s | Penstock, rows/s | CPU µs a row | Peak MB at a fifth, at the end | Targets |',
    '|---|---|---|---|---|---|---|',
  ];
  let allMet = true;
  for (const name of names) {
    const database = await step(`Starting ${name}`, () => startDatabase(name));
    await step(`Filling it with ${whole(rows)} rows`, () => database.fill(rows));
    for (const [index, { mode, order }] of MODES.entries()) {
      const dumped = await step('Dumping', () => dumpRate(database, order, rows));
      const run = await step(`Polling in mode ${mode}`, () =>
        poll(rig, database, mode, `${name}_${index}_${process.pid}`),
      );
      const isMet =
        run.rate >= Math.min(TARGET_ROWS_PER_SECOND, dumped / 2) && run.peakBytes <= MAX_MEMORY_GROWTH * run.earlyBytes;
      allMet &&= isMet;
      const memory = `${megabytes(run.earlyBytes)}, ${megabytes(run.peakBytes)}`;
      const cells = [database.version, mode, whole(dumped), whole(run.rate), run.cpuPerRow.toFixed(1), memory];
      lines.push(`| ${cells.join(' | ')} | ${isMet ? 'met' : 'missed'} |`);
    }
    await database.stop();
  }
  rig.topics.close();
  console.log(`\n${lines.join('\n')}\n`);
  console.log(
    `${whole(rows)} rows, one run each on a cold worker. ${availableParallelism()} cores (${cpus()[0]?.model}), ` +
      `shared by the worker, Kafka and the database. Node ${process.versions.node}.`,
  );
  return allMet ? 0 : 1;
}
