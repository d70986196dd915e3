import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import {
  type ConnectorConfig,
  createConnector,
  deleteConnector,
  postgresSource,
  throwIfFailed,
} from '../../scripts/stack/connectors.js';
import { run, tempDirectory, type Worker } from '../../scripts/stack/index.js';
import { sleep } from '../../src/api/index.js';
import type { Dataset } from '../datasets.js';
import type { Pace } from '../pace.js';
import { POLL_MS, type Rig } from '../trial.js';
import { cpuMicros } from '../usage.js';
import { createTable } from '../workload.js';
import { type Destination, postgresChecksum } from './destinations.js';

const STATUS_EVERY_MS = 2000;
const MAX_RUN_MS = 600_000;
const PSQL_STATEMENT_ROWS = 1000;

/** Gives up when one of the connectors fails. */
export async function until(
  worker: Worker,
  connectors: readonly string[],
  holds: () => Promise<boolean>,
  signal: AbortSignal,
): Promise<void> {
  const began = performance.now();
  for (let statusDue = began + STATUS_EVERY_MS; !(await holds()); await sleep(POLL_MS, signal)) {
    if (performance.now() < statusDue) continue;
    for (const name of connectors) await throwIfFailed(worker.url, name);
    statusDue = performance.now() + STATUS_EVERY_MS;
    if (statusDue > began + MAX_RUN_MS) throw new Error(`${connectors} did not finish in ${MAX_RUN_MS / 1000} s.`);
  }
}

/** A source of the table's rows, whose prefix and slot are called `name`. They come in the order of their ids. */
export const sourceConfig = (rig: Rig, name: string, { table, publication }: Dataset): ConnectorConfig => ({
  ...postgresSource(rig.postgres),
  'topic.prefix': name,
  'slot.name': name,
  'publication.name': publication,
  'publication.autocreate.mode': 'disabled',
  'table.include.list': table,
});

/** Puts the rows on a new topic, as change events in JSON with schemas, and returns its name. */
export async function fillTopic(rig: Rig, worker: Worker, dataset: Dataset): Promise<string> {
  const name = dataset.publication;
  const topic = `${name}.${dataset.table}`;
  await rig.topics.create(topic, rig.signal);
  await createConnector(worker.url, name, { ...sourceConfig(rig, name, dataset), 'snapshot.mode': 'initial_only' });
  await until(worker, [name], async () => (await rig.topics.count(topic)) >= dataset.rows, rig.signal);
  await deleteConnector(worker.url, name);
  return topic;
}

export async function assertCopied(rig: Rig, source: string, destination: Destination, copy: string): Promise<void> {
  const [wanted, found] = [await postgresChecksum(rig.database, source), await destination.checksum(copy)];
  if (wanted !== found) throw new Error(`${copy} has the count and checksum ${found}, and ${source} has ${wanted}.`);
}

export interface SinkRun {
  /** Of the connector and its table. */
  readonly name: string;
  readonly config: ConnectorConfig;
  readonly dataset: Dataset;
  readonly destination: Destination;
}

/** Upserts a whole topic into a new table, timed from the POST to the last row. */
export async function runSink(
  rig: Rig,
  worker: Worker,
  { name, config, dataset, destination }: SinkRun,
): Promise<Pace> {
  const { rows } = dataset;
  await destination.createTable(name);
  const [cpuBefore, posted] = [cpuMicros(worker.pid), performance.now()];
  await createConnector(worker.url, name, config);
  await until(worker, [name], async () => (await destination.highestId(name)) >= rows, rig.signal);
  const rowsPerSecond = (1000 * rows) / (performance.now() - posted);
  const cpuMicrosPerRow = (cpuMicros(worker.pid) - cpuBefore) / rows;
  await deleteConnector(worker.url, name);
  await assertCopied(rig, dataset.table, destination, name);
  await destination.dropTable(name);
  return { rowsPerSecond, cpuMicrosPerRow };
}

/** The rows a second that Postgres takes from psql, as upserts that are ready in a file. */
export async function psqlCeiling({ postgres, database }: Rig, { table, rows }: Dataset): Promise<number> {
  const columns = (await database.query(`SELECT * FROM ${table} LIMIT 0`)).fields.map(({ name }) => name);
  const tuple = `format('(${columns.map(() => '%L')})', ${columns})`;
  const onConflict = `ON CONFLICT (id) DO UPDATE SET ${columns.slice(1).map((name) => `${name} = excluded.${name}`)}`;
  const statements = await database.query<{ tuples: string }>(
    `SELECT string_agg(${tuple}, ',' ORDER BY id) AS tuples FROM ${table} GROUP BY id / ${PSQL_STATEMENT_ROWS} ORDER BY min(id)`,
  );
  const directory = tempDirectory('psql');
  const file = join(directory.path, 'upserts.sql');
  await writeFile(
    file,
    statements.rows.map(({ tuples }) => `INSERT INTO from_psql VALUES ${tuples} ${onConflict};\n`),
  );
  await createTable(database, 'from_psql');
  const began = performance.now();
  await run(join(postgres.binDirectory, 'psql'), ['-Xq', '-v', 'ON_ERROR_STOP=1', '-f', file, postgres.url]);
  const elapsedMs = performance.now() - began;
  await database.query('DROP TABLE from_psql');
  await directory.remove();
  return (1000 * rows) / elapsedMs;
}
