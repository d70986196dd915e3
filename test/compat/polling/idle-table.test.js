import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as delay } from 'node:timers/promises';
import { startMysql, startPostgres } from '#scripts/stack/index.js';
import { KINDS } from '../../jdbc/support/engines.js';
import { BY_BOTH, BY_ID, Poller } from '../../jdbc/support/poller.js';
import { eventually } from '../../support/servers.js';

const ROWS = Number(process.env.PENSTOCK_TEST_ROWS ?? 1_000_000);
const IDLE_MS = 20_000;
const PATIENT = { timeoutMs: 1_500_000, intervalMs: 200 };

/** The CPU seconds of a process and of its children, running or ended. */
function cpuSeconds(pid) {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').match(/\d+/g) ?? [];
    const own = fields.slice(11, 15).reduce((sum, ticks) => sum + ticks / 100, 0);
    return children.reduce((sum, child) => sum + cpuSeconds(child), own);
  } catch (error) {
    if (error.code === 'ENOENT' || error.code === 'ESRCH') return 0;
    throw error;
  }
}

async function shareOfCore(pid) {
  const [before, began] = [cpuSeconds(pid), performance.now()];
  await delay(IDLE_MS);
  return (1000 * (cpuSeconds(pid) - before)) / (performance.now() - began);
}

/** The ids are even, so that there is a gap beside each. */
async function bigTable(t, name) {
  const isPostgres = name === 'postgres';
  const { connect, driver, sql } = KINDS[name];
  const server = await (isPostgres ? startPostgres({}) : startMysql({ flavor: name }));
  t.after(server.stop);
  const admin = await connect(server);
  await admin.query('CREATE DATABASE shop').finally(admin.end);
  const db = await connect(server, 'shop');
  t.after(db.end);
  await db.query(`CREATE TABLE big (id ${sql.serial}, amount int, updated ${sql.stamp(6)} NOT NULL)`);
  if (!isPostgres) await db.query('SET sql_log_bin = 0');
  const step = isPostgres ? "n * interval '1 second'" : 'INTERVAL n SECOND';
  await db.query(`INSERT INTO big SELECT 2 * n, n, TIMESTAMP '2020-01-01 00:00:00' + ${step}
    FROM ${sql.series(ROWS - 1)} ${isPostgres ? '' : 'ORDER BY n'}`);
  await db.query('CREATE INDEX by_time ON big (updated, id)');
  for (const each of isPostgres ? ['VACUUM ANALYZE big', 'CHECKPOINT'] : ['ANALYZE TABLE big']) await db.query(each);
  const pidFile = isPostgres
    ? join(server.dataDirectory, 'postmaster.pid')
    : (await db.query('SELECT @@pid_file AS f'))[0].f;
  const config = {
    'connection.url': `jdbc:${driver}://${server.host}:${server.port}/shop`,
    'connection.user': isPostgres ? 'postgres' : 'root',
  };
  return { db, config, pid: Number.parseInt(readFileSync(pidFile, 'utf8'), 10) };
}

for (const name of Object.keys(KINDS)) {
  test(`${name}: an idle table costs under 2% of a core, and a late row among its oldest arrives alone`, async (t) => {
    const { db, config, pid } = await bigTable(t, name);
    for (const [index, mode] of [BY_ID, BY_BOTH].entries()) {
      const poller = await Poller.start(t, { ...config, ...mode }, { keepsRecords: false });
      const lookedBack = async () => {
        const asked = new Date().toISOString();
        await eventually(() => assert.ok(poller.table().lookBack.completeAsOf > asked), PATIENT);
      };
      await eventually(() => assert.equal(poller.table().phase, 'polling'), PATIENT);
      const polled = await shareOfCore(pid);
      const { bytes } = poller.table().lookBack;
      await poller.stop();
      const alone = await shareOfCore(pid);

      // Without a pause between polls, the look-back has a large share of the time.
      await db.query(`DELETE FROM big WHERE id BETWEEN ${1000 * index + 100} AND ${1000 * index + 300}`);
      await db.query(`INSERT INTO big VALUES (${2 * index + 1}, 0, '2020-01-01 00:00:01')`);
      await poller.restart({ 'poll.interval.ms': '0' });
      await lookedBack();
      assert.deepEqual([poller.table().records, poller.table().lookBack.rangesSentAgain], [1, 0]);
      await poller.stop();
      const percent = (share) => `${(100 * share).toFixed(2)}%`;
      t.diagnostic(`${mode.mode}: ${percent(polled)} polled, ${percent(alone)} alone, ${bytes} bytes of fingerprints`);
      assert.ok(polled - alone < 0.02);
      assert.ok(bytes <= 17 * 2 ** 20);
    }
  });
}
