import type pg from 'pg';
import { createConnector, deleteConnector } from '../../scripts/stack/connectors.js';
import type { Worker } from '../../scripts/stack/index.js';
import { sleep } from '../../src/api/index.js';
import type { Dataset } from '../datasets.js';
import { median, percentile } from '../figures.js';
import type { Destination } from '../sink/destinations.js';
import { assertCopied, sourceConfig, until } from '../sink/trial.js';
import type { Rig } from '../trial.js';
import { insertRows, settle } from '../workload.js';

export const TRANSACTIONS = 1000;
export const TRANSACTIONS_PER_SECOND = 250;

/** The source's server and Kafka, and the server of the copies. Both servers keep the time of each commit. */
export interface Pipeline extends Rig {
  readonly destination: Destination;
  readonly copies: pg.Client;
}

export interface PipelineRun {
  /** From the POST to the snapshot's last row in the copy. */
  readonly rowsPerSecond: number;
  /** From a row's commit in the source to its commit in the copy. */
  readonly medianDelayMs: number;
  readonly tailDelayMs: number;
}

async function commitTimes(database: pg.Client, table: string, afterId: number): Promise<number[]> {
  const { rows } = await database.query<{ ms: string }>(
    `SELECT 1000 * extract(epoch FROM pg_xact_commit_timestamp(xmin)) AS ms FROM ${table} WHERE id > $1 ORDER BY id`,
    [afterId],
  );
  return rows.map(({ ms }) => Number(ms));
}

/** Copies the table, and then one-row transactions as they come. The connectors, slot and copy are named after `name`. */
export async function runPipeline(
  pipeline: Pipeline,
  worker: Worker,
  name: string,
  dataset: Dataset,
): Promise<PipelineRun> {
  const { database, destination, copies, topics, signal } = pipeline;
  const { table, rows } = dataset;
  const [topic, sink] = [`${name}.${table}`, `${name}_sink`];
  const untilCopied = (id: number): Promise<void> =>
    until(worker, [name, sink], async () => (await destination.highestId(name)) >= id, signal);
  await topics.create(topic, signal);
  await destination.createTable(name);

  const posted = performance.now();
  await createConnector(worker.url, name, sourceConfig(pipeline, name, dataset));
  await createConnector(worker.url, sink, destination.sinkConfig(topic, name));
  await untilCopied(rows);
  const rowsPerSecond = (1000 * rows) / (performance.now() - posted);

  // The first change shows that the stream has begun.
  const first = rows + 1;
  await insertRows(database, table, first, first);
  await untilCopied(first);
  const began = performance.now();
  for (let count = 1; count <= TRANSACTIONS; count++) {
    const earlyMs = began + (1000 * count) / TRANSACTIONS_PER_SECOND - performance.now();
    if (earlyMs > 0) await sleep(earlyMs, signal);
    await insertRows(database, table, first + count, first + count);
  }
  await untilCopied(first + TRANSACTIONS);
  for (const connector of [name, sink]) await deleteConnector(worker.url, connector);

  await assertCopied(pipeline, table, destination, name);
  const [committed, copied] = [await commitTimes(database, table, first), await commitTimes(copies, name, first)];
  const delays = committed.map((ms, index) => (copied[index] as number) - ms);
  await database.query(`DELETE FROM ${table} WHERE id > $1`, [rows]);
  await settle(database, table);
  await destination.dropTable(name);
  return { rowsPerSecond, medianDelayMs: median(delays), tailDelayMs: percentile(delays, 0.99) };
}
