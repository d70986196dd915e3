import {
  type ConnectorConfig,
  createConnector,
  deleteConnector,
  postgresSource,
  throwIfFailed,
} from '../../scripts/stack/connectors.js';
import type { Worker } from '../../scripts/stack/index.js';
import { sleep } from '../../src/api/index.js';
import { POLL_MS, type Rig } from '../trial.js';
import { cpuMicros } from '../usage.js';
import { createTables, PUBLICATION, type Scenario, tableOf } from '../workload.js';

const PREFIX = 'bench';
const STATUS_EVERY_MS = 2000;
const MAX_RUN_MS = 600_000;

export interface SinkScenario {
  readonly name: string;
  readonly urlQuery: string;
  readonly settings: ConnectorConfig;
}

export interface Round {
  readonly rowsPerSecond: number;
  readonly cpuMicrosPerRow: number;
}

interface Run {
  readonly timedRows: number;
  readonly timedMs: number;
  /** From the POST to the last row. */
  readonly cpuMicros: number;
}

const snapshotOf = (rows: number): Scenario => ({ name: 'orders', title: '', phase: 'snapshot', rows, settings: {} });
const SOURCE_TABLE = tableOf(snapshotOf(0));
const TOPIC = `${PREFIX}.${SOURCE_TABLE}`;

async function until(rig: Rig, worker: Worker, name: string, holds: () => Promise<boolean>): Promise<void> {
  const began = performance.now();
  for (let statusDue = began + STATUS_EVERY_MS; !(await holds()); await sleep(POLL_MS, rig.signal)) {
    if (performance.now() < statusDue) continue;
    await throwIfFailed(worker.url, name);
    statusDue = performance.now() + STATUS_EVERY_MS;
    if (statusDue > began + MAX_RUN_MS) throw new Error(`${name} did not finish in ${MAX_RUN_MS / 1000} s.`);
  }
}

/** Puts the benchmark's rows on one topic, in the order of their ids, as change events in JSON with schemas. */
export async function fillTopic(rig: Rig, worker: Worker, rows: number): Promise<void> {
  await createTables(rig.database, [snapshotOf(rows)]);
  await rig.topics.create(TOPIC, rig.signal);
  await createConnector(worker.url, 'source', {
    ...postgresSource(rig.postgres),
    'topic.prefix': PREFIX,
    'publication.name': PUBLICATION,
    'snapshot.mode': 'initial_only',
    'snapshot.scan.order.columns': 'id',
  });
  await until(rig, worker, 'source', async () => (await rig.topics.count(TOPIC)) >= rows);
  await deleteConnector(worker.url, 'source');
}

async function assertCopied({ database }: Rig, table: string): Promise<void> {
  const { rows } = await database.query<{ wrong: string }>(`
    SELECT count(*) AS wrong FROM ${SOURCE_TABLE} s FULL JOIN ${table} t USING (id) WHERE s::text IS DISTINCT FROM t::text`);
  if (rows[0]?.wrong !== '0') throw new Error(`${rows[0]?.wrong} rows of ${table} differ from the source's.`);
}

/** Upserts the whole topic into a new table called `name`. */
async function runSink(
  rig: Rig,
  worker: Worker,
  name: string,
  rows: number,
  { urlQuery, settings }: SinkScenario,
): Promise<Run> {
  const { database, postgres } = rig;
  await database.query(`CREATE TABLE ${name} (LIKE ${SOURCE_TABLE} INCLUDING ALL)`);
  await database.query('CHECKPOINT');
  const cpuBefore = cpuMicros(worker.pid);
  const posted = performance.now();
  await createConnector(worker.url, name, {
    'connector.class': 'io.debezium.connector.jdbc.JdbcSinkConnector',
    topics: TOPIC,
    'connection.url': `jdbc:postgresql://${postgres.host}:${postgres.port}/postgres${urlQuery}`,
    'connection.username': 'postgres',
    'connection.password': 'unused',
    'collection.name.format': name,
    'insert.mode': 'upsert',
    'primary.key.mode': 'record_key',
    'delete.enabled': 'true',
    ...settings,
  });
  let first = { rows: 0, at: posted };
  await until(rig, worker, name, async () => {
    const written = Number((await database.query<{ max: string }>(`SELECT max(id) FROM ${name}`)).rows[0]?.max ?? 0);
    if (first.rows === 0 && written > 0 && written < rows) first = { rows: written, at: performance.now() };
    return written >= rows;
  });
  const ended = performance.now();
  const cpu = cpuMicros(worker.pid) - cpuBefore;
  await deleteConnector(worker.url, name);
  await assertCopied(rig, name);
  await database.query(`DROP TABLE ${name}`);
  return { timedRows: rows - first.rows, timedMs: ended - first.at, cpuMicros: cpu };
}

/** Repeats the run until `shortestMs` of it are timed, since a short time says little. */
export async function runRound(
  rig: Rig,
  worker: Worker,
  name: string,
  rows: number,
  scenario: SinkScenario,
  shortestMs: number,
): Promise<Round> {
  const runs: Run[] = [];
  const sum = (metric: keyof Run): number => runs.reduce((total, run) => total + run[metric], 0);
  do runs.push(await runSink(rig, worker, `${name}_${runs.length}`, rows, scenario));
  while (sum('timedMs') < shortestMs);
  return {
    rowsPerSecond: (1000 * sum('timedRows')) / sum('timedMs'),
    cpuMicrosPerRow: sum('cpuMicros') / (rows * runs.length),
  };
}
