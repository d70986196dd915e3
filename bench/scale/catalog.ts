import { request } from '../../scripts/stack/index.js';
import { sleep } from '../../src/api/index.js';
import { median, sum } from '../figures.js';
import { childrenCpuMs, cpuByThread } from '../usage.js';
import { type Cost, growthCase } from './growth.js';
import { COLUMNS, type Trial, tableNames } from './trial.js';

const POLL_MS = 100;
const IDLE = { slices: 7, sliceMs: 500, maxShareOfCore: 0.02 };
const MAX_WAIT_MS = 30_000;

/** Creates the tables, and one more with as many partitions. Returns the settings that capture them. */
async function createCatalog(trial: Trial, count: number): Promise<Record<string, string>> {
  const tables = tableNames(count);
  await trial.database.query(`CREATE TABLE parted (${COLUMNS}) PARTITION BY LIST (id)`);
  await trial.forEach(
    tables,
    (table, index) =>
      `CREATE TABLE ${table} (${COLUMNS}); CREATE TABLE part_${index} PARTITION OF parted FOR VALUES IN (${index})`,
  );
  const names = [...tables, 'parted'].map((name) => `public.${name}`);
  return { 'snapshot.include.collection.list': 'public.parted', 'table.include.list': names.join() };
}

/** These steps are too short for the kernel's count of a whole process, which is in hundredths of a second. */
async function costWithPostgres({ worker, rig }: Trial, work: () => Promise<unknown>): Promise<Cost> {
  const postgresBefore = childrenCpuMs(rig.postgresPid);
  const began = performance.now();
  const cpuMs = sum(await cpuByThread(worker.pid, work));
  return { ms: performance.now() - began, cpuMs, postgresCpuMs: childrenCpuMs(rig.postgresPid) - postgresBefore };
}

/** The median of several slices, since V8 tidies its heap once when the work ends. */
async function idleCost(trial: Trial): Promise<Cost> {
  const slices: Cost[] = [];
  while (slices.length < IDLE.slices)
    slices.push(await costWithPostgres(trial, () => sleep(IDLE.sliceMs, trial.rig.signal)));
  const medianOf = (measure: 'ms' | 'cpuMs' | 'postgresCpuMs'): number =>
    median(slices.map((slice) => slice[measure] ?? 0));
  return {
    ms: medianOf('ms'),
    cpuMs: medianOf('cpuMs'),
    postgresCpuMs: medianOf('postgresCpuMs'),
    maxShareOfCore: IDLE.maxShareOfCore,
  };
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
    await trial.rig.createTopics([trial.topicOf('parted')]);
    await trial.fill(['parted'], 0, count - 1);
    let connector = '';
    const start = await costWithPostgres(trial, async () => {
      connector = await trial.startConnector(settings);
      await trial.untilDelivered();
      await trial.untilStreaming();
    });
    const readingAfter = async (sql: string | null): Promise<Cost> => ({
      ...(await costWithPostgres(trial, () => untilNextReading(trial, connector, sql))),
      pacedBy: "the task's timer",
    });
    await readingAfter('SELECT txid_current()');
    const changes = await costWithPostgres(trial, async () => {
      await trial.database.query('UPDATE parted SET quantity = 0');
      trial.expect('parted', count);
      await trial.untilDelivered();
    });
    const afterDdl = await readingAfter('ALTER TABLE table_0 ADD note text');
    // The task reads the catalog once more after the last write.
    const unchanged = await readingAfter(null);
    return {
      validation,
      'start, with a snapshot of the partitions': start,
      'a change in each partition': changes,
      'a reading after DDL': afterDdl,
      'a reading with no change': unchanged,
      idle: await idleCost(trial),
    };
  },
});
