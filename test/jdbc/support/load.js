import assert from 'node:assert/strict';
import { setTimeout as delay } from 'node:timers/promises';
import { eventually } from '../../support/servers.js';
import { readTopic } from '../../support/topics.js';
import { newCluster, SCHEMALESS_JSON } from '../../support/workers.js';
import { Baseline } from './baseline.js';
import { BY_BOTH, BY_ID, BY_XMIN } from './poller.js';
import { createEvents, randomFrom, runWriters } from './writers.js';

const JDBC_SOURCE = 'io.confluent.connect.jdbc.JdbcSourceConnector';
const BY_SECOND = { mode: 'timestamp', 'timestamp.column.name': 'whole_second' };

/** Rows that never arrived, or for a mode that follows updates, whose final version is not the last to arrive. */
function countLost(truth, versions, mode) {
  const isLost = ({ id, version }) =>
    mode === 'incrementing' ? !versions.has(Number(id)) : versions.get(Number(id)) !== version;
  return truth.filter(isLost).length;
}

async function repeatUntil(isOver, step) {
  while (!isOver()) await step();
}

/**
 * Runs hostile writers while a real worker polls the primary and the replica in every mode, replay is paused now and
 * then, and the worker is killed. Fails if a row is lost, or under exactly-once repeated, or if a baseline loses none.
 */
export async function hostileLoad(t, engine, plan) {
  const db = await engine.database(t);
  await createEvents(engine, db);
  await engine.awaitReplay();
  const cluster = newCluster(t, {
    'offset.flush.interval.ms': 300,
    'session.timeout.ms': plan.sessionTimeoutMs,
    'scheduled.rebalance.max.delay.ms': 0,
    'exactly.once.source.support': plan.exactlyOnce ? 'enabled' : 'disabled',
  });
  let worker = await cluster.startWorker();

  const connectors = [];
  const baselines = [];
  for (const server of ['primary', 'replica']) {
    for (const mode of [BY_ID, BY_BOTH, BY_SECOND, ...(engine.isPostgres ? [BY_XMIN] : [])]) {
      const name = `${db.name}-${server}-${mode.mode.replace('+', '-')}`;
      const own = { ...mode, ...plan.settings, 'connector.class': JDBC_SOURCE, 'topic.prefix': `${name}.` };
      if (plan.exactlyOnce) own['exactly.once.support'] = 'required';
      const config = db.config({ ...SCHEMALESS_JSON, ...own }, engine[server]);
      await eventually(() => worker.create(name, config));
      connectors.push({ name, server, mode: mode.mode });
    }
    for (const { mode } of [BY_ID, BY_BOTH]) {
      baselines.push({ server, baseline: new Baseline(engine, await db.connect(engine[server]), mode) });
    }
  }
  const pollBaselines = () => Promise.all(baselines.map(({ baseline }) => baseline.poll()));
  const awaitSending = (before) =>
    eventually(
      async () => {
        for (const { name } of connectors) {
          const { tasks } = await worker.expect(200, 'GET', `/penstock/connectors/${name}`);
          assert.ok(tasks[0].report.tables[0].records >= before, JSON.stringify(tasks));
        }
      },
      { timeoutMs: 180_000, intervalMs: 250 },
    );
  await awaitSending(0);

  // A short run may have no late commit by chance.
  const planted = plan.plantsLateRow && (await db.connect());
  if (planted)
    await planted.query(`BEGIN; INSERT INTO events VALUES (DEFAULT, -1, 1, ${engine.sql.now}, ${engine.sql.now})`);

  let isOver = false;
  let kills = 0;
  const random = randomFrom(plan.seed);
  const kill = async () => {
    await worker.kill();
    kills++;
    worker = await cluster.startWorker();
  };
  await Promise.all([
    runWriters(engine, db, plan).finally(() => {
      isOver = true;
    }),
    repeatUntil(
      () => isOver,
      () => pollBaselines().then(() => delay(40)),
    ),
    repeatUntil(
      () => isOver,
      async () => {
        await delay(random() * plan.lateMs);
        await engine.pauseReplay();
        await delay(random() * plan.lateMs);
        await engine.resumeReplay();
      },
    ),
    repeatUntil(
      () => kills === plan.kills || (isOver && kills > 0),
      async () => {
        await awaitSending(kills === 0 ? 1 : 0);
        await delay(random() * plan.lateMs);
        await kill();
      },
    ),
  ]);
  await engine.awaitReplay();
  await pollBaselines();
  if (planted) await planted.query('COMMIT');
  await engine.awaitReplay();
  await pollBaselines();

  const truth = await db.query('SELECT id, version FROM events');
  t.diagnostic(`${engine.name}: ${truth.length} rows, seed ${plan.seed}, ${kills} kills`);
  for (const { name, server, mode } of connectors) {
    const sent = await eventually(
      async () => {
        const rows = (await readTopic(`${name}.events`)).map(({ value }) => JSON.parse(value));
        const versions = new Map(rows.map(({ id, version }) => [id, version]));
        assert.equal(countLost(truth, versions, mode), 0, `rows lost by ${mode} on the ${server}`);
        assert.equal(versions.size, truth.length, 'a row that was rolled back was sent');
        return rows;
      },
      { timeoutMs: 180_000, intervalMs: 500 },
    );
    const repeats =
      sent.length - new Set(sent.map(({ id, version }) => (mode === 'incrementing' ? id : `${id} ${version}`))).size;
    t.diagnostic(`  Penstock ${mode} on the ${server}: 0 lost, ${repeats} repeated`);
    if (plan.exactlyOnce) assert.equal(repeats, 0, `versions repeated by ${mode} on the ${server}`);
  }
  for (const { server, baseline } of baselines) {
    const lost = countLost(truth, baseline.versions, baseline.mode);
    t.diagnostic(`  JDBC SQL ${baseline.mode} on the ${server}: ${lost} lost`);
    assert.ok(lost > 0, 'the load is not hostile enough');
  }
}
