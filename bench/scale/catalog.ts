import { request } from '../../scripts/stack/index.js';
import { sleep } from '../../src/api/index.js';
import { childrenCpuMs, cpuByThread, sum } from './figures.js';
import { type Cost, growthCase } from './growth.js';
import { COLUMNS, type Trial, tableNames } from './trial.js';

const POLL_MS = 100;
const IDLE_MS = 2000;
const IDLE_SHARE_OF_CORE = 0.02;
const MAX_WAIT_MS = 30_000;

/** Creates the tables, and one more with as many partitions. Returns the settings that capture them, with no snapshot. */
async function createCatalog(trial: Trial, count: number): Promise<Record<string, string>> {
  const tables = tableNames(count);
  await trial.database.query(
    `CREATE TABLE parted (${COLUMNS}) PARTITION BY LIST (id); CREATE TABLE uncaptured (n int)`,
  );
  await trial.forEach(
    tables,
    (table, index) =>
      `CREATE TABLE ${table} (${COLUMNS}); CREATE TABLE part_${index} PARTITION OF parted FOR VALUES IN (${index})`,
  );
  const names = [...tables, 'parted'].map((name) => `public.${name}`);
  return { 'snapshot.mode': 'no_data', 'table.include.list': names.join() };
}

/** These steps are too short for the kernel's count of a whole process, which is in hundredths of a second. */
async function costWithPostgres({ worker, rig }: Trial, work: () => Promise<unknown>): Promise<Cost> {
  const postgresBefore = childrenCpuMs(rig.postgresPid);
  const began = performance.now();
  const cpuMs = sum(await cpuByThread(worker.pid, work));
  return { ms: performance.now() - began, cpuMs, postgresCpuMs: childrenCpuMs(rig.postgresPid) - postgresBefore };
}

async function validate(trial: Trial, settings: Record<string, string>): Promise<void> {
  const config = trial.sourceConfig({ ...settings, name: 'validated' });
  const path = `/connector-plugins/${config['connector.class']}/config/validate`;
  const { body, text } = await request<{ error_count?: number }>(trial.worker.url, 'PUT', path, config);
  if (body.error_count !== 0) throw new Error(`The worker refused the config: ${text.slice(0, 2000)}`);
}

/** When the task last ended a reading of the catalog, which it does with a rollback. */
async function lastReading({ database }: Trial): Promise<string | undefined> {
  const { rows } = await database.query<{ ended: string }>(
    "SELECT state_change::text AS ended FROM pg_stat_activity WHERE datname = current_database() AND query = 'ROLLBACK'",
  );
  return rows[0]?.ended;
}

/** Waits for the task's next reading, and a moment for what it does about it. `sql` moves the WAL, which prompts one. */
async function untilNextReading(trial: Trial, connector: string, sql: string | null): Promise<void> {
  const earlier = await lastReading(trial);
  const deadline = performance.now() + MAX_WAIT_MS;
  if (sql) await trial.database.query(sql);
  for (let latest = earlier; latest === earlier || latest === undefined; latest = await lastReading(trial)) {
    if (performance.now() > deadline) throw new Error('The task did not read the catalog.');
    await sleep(POLL_MS, trial.rig.signal);
  }
  // The task answers a request for its report only between two pieces of work.
  await request(trial.worker.url, 'GET', `/penstock/connectors/${connector}`);
}

export const LARGE_CATALOG = growthCase({
  name: 'catalog',
  title: 'The catalog checks, for 2,000 tables and one more with as many partitions',
  unit: 'table',
  units: 2000,
  bytesPerUnit: 100_000,
  warmUp: async (trial, count) => validate(trial, await createCatalog(trial, count)),
  async measure(trial, count) {
    const settings = await createCatalog(trial, count);
    const validation = await costWithPostgres(trial, () => validate(trial, settings));
    let connector = '';
    const start = await costWithPostgres(trial, async () => {
      connector = await trial.startConnector(settings);
      await trial.untilStreaming();
    });
    const readingAfter = async (sql: string): Promise<Cost> => ({
      ...(await costWithPostgres(trial, () => untilNextReading(trial, connector, sql))),
      pacedBy: "the task's timer",
    });
    await untilNextReading(trial, connector, 'INSERT INTO uncaptured VALUES (1)');
    const afterDdl = await readingAfter('ALTER TABLE table_0 ADD note text');
    const unchanged = await readingAfter('INSERT INTO uncaptured VALUES (2)');
    // The task reads the catalog once more after the last write.
    await untilNextReading(trial, connector, null);
    const idle = await costWithPostgres(trial, () => sleep(IDLE_MS, trial.rig.signal));
    return {
      validation,
      start,
      'a reading with no change': unchanged,
      'a reading after DDL': afterDdl,
      idle: { ...idle, maxShareOfCore: IDLE_SHARE_OF_CORE },
    };
  },
});
