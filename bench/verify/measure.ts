import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { Child } from '../../scripts/stack/child.js';
import type { ConnectorConfig } from '../../scripts/stack/connectors.js';
import { PROJECT_ROOT } from '../../scripts/stack/paths.js';
import { abortable } from '../../src/support/waiting.js';
import type { VerifyReport } from '../../src/tools/verify/report.js';
import { PENSTOCK } from '../contenders.js';
import type { Trial } from '../scale/trial.js';
import { peakResidentBytes } from '../usage.js';
import { createTable, insertRows, settle } from '../workload.js';

const TABLE = 'orders';
const MEMORY_EVERY_MS = 50;

export interface Subject {
  readonly title: string;
  readonly settings: ConnectorConfig;
  /** Its share of the run's rows. */
  readonly share: number;
  /** Whether a copy of the table is verified too. */
  readonly hasCopy: boolean;
}

export interface Timing {
  readonly rowsPerSecond: number;
  readonly snapshotRowsPerSecond: number;
  readonly peakBytes: number;
}

export interface Timings {
  readonly topic: Timing[];
  readonly copy: Timing[];
}

interface CommandRun {
  readonly code: number | null;
  readonly report: VerifyReport;
  readonly ms: number;
  readonly peakBytes: number;
}

async function runVerify(args: readonly string[], signal: AbortSignal): Promise<CommandRun> {
  const began = performance.now();
  const command = [join(PROJECT_ROOT, 'bin/penstock.js'), 'verify', '--json', ...args];
  const child = new Child('penstock verify', process.execPath, command);
  let peakBytes = 0;
  const timer = setInterval(() => {
    try {
      peakBytes = peakResidentBytes(child.pid) || peakBytes;
    } catch {
      // It has just ended.
    }
  }, MEMORY_EVERY_MS);
  const { code } = await abortable(child.exited, signal).finally(() => clearInterval(timer));
  const ms = performance.now() - began;
  const [json] = /^\{$.*^\}$/ms.exec(child.output()) ?? [];
  if (json === undefined) throw new Error(`penstock verify gave no report:\n${child.output()}`);
  return { code, report: JSON.parse(json), ms, peakBytes };
}

/** Throws unless the command compared exactly this many rows, and found just these differences. */
function checkReport({ code, report }: CommandRun, rows: number, different: readonly object[]): void {
  const found = report.topics.map((each) => ({
    rows: each.rows,
    others: each.missing.count + each.extra.count + each.undecided.count,
    different: each.different.examples,
  }));
  if (code === Math.sign(different.length) && isDeepStrictEqual(found, [{ rows, others: 0, different }])) return;
  const wanted = `${rows} rows, of which ${different.length} differ`;
  throw new Error(`penstock verify should have found ${wanted}, but exited with ${code}: ${JSON.stringify(report)}`);
}

/** Gives the source's name, and how long it took from the POST to the last record. */
async function takeSnapshot(
  trial: Trial,
  prefix: string,
  records: number,
  settings: ConnectorConfig,
): Promise<{ name: string; ms: number }> {
  const topic = `${prefix}.public.${TABLE}`;
  await trial.rig.createTopics([topic]);
  const began = performance.now();
  const name = await trial.startConnector({
    'topic.prefix': prefix,
    'table.include.list': `public.${TABLE}`,
    'snapshot.mode': 'initial_only',
    ...settings,
  });
  await trial.until(`the records of ${topic}`, records, () => trial.rig.topics.count(topic));
  return { name, ms: performance.now() - began };
}

/** The sink creates the copy from one row, and SQL adds the others, which is quicker. Gives the command's arguments. */
async function makeCopy(trial: Trial): Promise<string[]> {
  const { database, rig } = trial;
  const prefix = `${trial.name}_copy`;
  const { name } = await takeSnapshot(trial, prefix, 1, {
    'snapshot.select.statement.overrides': `public.${TABLE}`,
    [`snapshot.select.statement.overrides.public.${TABLE}`]: `SELECT * FROM ${TABLE} WHERE id = 1`,
  });
  const sink = await trial.start({
    'connector.class': 'io.debezium.connector.jdbc.JdbcSinkConnector',
    topics: `${prefix}.public.${TABLE}`,
    'connection.url': `jdbc:postgresql://${rig.postgres.host}:${rig.postgres.port}/${trial.name}`,
    'connection.username': 'postgres',
    'connection.password': 'unused',
    'collection.name.format': 'copy',
    'schema.evolution': 'basic',
  });
  const count = async (query: string): Promise<number> => (await database.query(query)).rowCount ?? 0;
  await trial.until('the copy', 1, () => count("SELECT WHERE to_regclass('copy') IS NOT NULL"));
  await trial.until("the copy's first row", 1, () => count('SELECT FROM copy'));
  await database.query(`INSERT INTO copy SELECT * FROM ${TABLE} WHERE id > 1`);
  await settle(database, 'copy');
  return [name, '--copy', sink];
}

export interface Plan {
  readonly rows: number;
  readonly rounds: number;
  /** Whether a row is changed at the end, which each kind of verify must then find. */
  readonly plantsDifference: boolean;
  readonly workerFile: string;
}

/** Each round takes a snapshot into a new topic, and verifies that topic and then the copy. */
export async function measure(trial: Trial, subject: Subject, plan: Plan): Promise<Timings> {
  const { database, rig } = trial;
  const { rows, rounds, workerFile } = plan;
  await createTable(database, TABLE);
  await insertRows(database, TABLE, 1, rows);
  await settle(database, TABLE);
  const ofCopy = subject.hasCopy ? await makeCopy(trial) : null;
  const timings: Timings = { topic: [], copy: [] };
  for (let round = 1; round <= rounds; round++) {
    const prefix = `${trial.name}_${round}_`;
    const snapshot = await takeSnapshot(trial, prefix, rows, {
      ...PENSTOCK.sortedSnapshot(TABLE),
      ...subject.settings,
    });
    const commands = new Map([[timings.topic, [snapshot.name]]]);
    if (ofCopy) commands.set(timings.copy, ofCopy);
    for (const [results, args] of commands) {
      const run = await runVerify([...args, workerFile], rig.signal);
      checkReport(run, rows, []);
      const perSecond = (ms: number): number => (1000 * rows) / ms;
      const { ms, peakBytes } = run;
      results.push({ rowsPerSecond: perSecond(ms), snapshotRowsPerSecond: perSecond(snapshot.ms), peakBytes });
    }
    if (round === rounds && plan.plantsDifference) {
      await database.query(`UPDATE ${TABLE} SET note = note || '.' WHERE id = ${rows}`);
      for (const args of commands.values()) {
        checkReport(await runVerify([...args, workerFile], rig.signal), rows, [
          { key: `{"id":${rows}}`, fields: ['note'] },
        ]);
      }
    }
    await rig.deleteTopics(prefix);
  }
  return timings;
}
