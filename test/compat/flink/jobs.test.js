import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startFlink } from '#scripts/stack/flink.js';
import { preloading, startPenstock } from '#scripts/stack/index.js';
import { createDatabase, eventually } from '../../support/servers.js';
import { createTopic } from '../../support/topics.js';
import { newCluster, postgresSource } from '../../support/workers.js';
import { CONNECTOR_SETTINGS, jobsFor, POSTGRES_SETUP, TTL_MS } from './recipe.js';

const [ORDERS, PAYMENTS] = [20_000, 18_000];
/** Reading the orders alone outlasts the join's TTL. */
const RECORD_MS = (1.25 * TTL_MS) / ORDERS;
const PATIENT = { timeoutMs: 300_000, intervalMs: 250 };

/** 90 days, shuffled on disk. Some payments come too late for the interval join. Order 0 closes the history's windows. */
const HISTORY = `
  INSERT INTO orders SELECT g, g * 31 % 9000, timestamptz '2025-01-01Z' + g * 7919 % ${ORDERS} * interval '388 s'
    FROM generate_series(1, ${ORDERS}) g;
  INSERT INTO payments SELECT id, id, created_at + id * 13 % 4000 * interval '1 s' FROM orders WHERE id % 10 <> 0;
  INSERT INTO orders VALUES (0, 1, '2025-06-01Z');
  CREATE SCHEMA unmoved;
  CREATE TABLE unmoved.orders AS TABLE orders;
  CREATE TABLE unmoved.payments AS TABLE payments;`;

/** Rows cross the cursor both ways, and unpaid orders go. */
const moves = (round) => `
  UPDATE orders SET created_at = '2025-01-01Z'::timestamptz + ('2025-04-01Z' - created_at) WHERE id % 100 = ${round};
  UPDATE payments SET paid_at = '2025-01-02Z'::timestamptz + ('2025-04-01Z' - paid_at) WHERE id % 100 = ${round + 2};
  DELETE FROM orders WHERE id % 100 = ${round * 10};`;

const sale = (id, time) =>
  ['public', 'unmoved']
    .map(
      (schema) =>
        `INSERT INTO ${schema}.orders VALUES (${id}, 5, '${time}'); INSERT INTO ${schema}.payments VALUES (${id}, ${id}, '${time}');`,
    )
    .join('');

/** A job by event time drops changes to old rows as late, so those two are asked of the rows as they first were. */
const QUESTIONS = {
  window: `SELECT concat_ws('|', to_char(date_trunc('hour', created_at AT TIME ZONE 'UTC'), 'YYYY-MM-DD"T"HH24:MI'), count(*), sum(cents))
    FROM unmoved.orders WHERE id <> -2 GROUP BY date_trunc('hour', created_at AT TIME ZONE 'UTC')`,
  intervalJoin: `SELECT concat_ws('|', o.id, p.id, o.cents) FROM unmoved.orders o JOIN unmoved.payments p
    ON p.order_id = o.id AND p.paid_at BETWEEN o.created_at AND o.created_at + interval '1 hour'`,
  ttlJoin: `SELECT concat_ws('|', o.id, p.id, o.cents) FROM orders o JOIN payments p ON p.order_id = o.id`,
};
const LAST_ROWS = { window: '2025-07-01T00:00|1|5', intervalJoin: '-2|-2|5', ttlJoin: '-2|-2|5' };

const slowWorker = (properties) =>
  startPenstock(properties, { runtimeFlags: preloading(new URL('slow-plugin.js', import.meta.url)) });

async function openShop(t, overrides) {
  const db = await createDatabase(t);
  await db.query(POSTGRES_SETUP + HISTORY);
  for (const table of ['orders', 'payments']) await createTopic(`${db.name}.public.${table}`);
  const cluster = newCluster(t, {
    'exactly.once.source.support': 'enabled',
    'session.timeout.ms': 6000,
    'scheduled.rebalance.max.delay.ms': 0,
  });
  const config = postgresSource(db, {
    ...CONNECTOR_SETTINGS,
    'topic.prefix': db.name,
    transforms: 'slow',
    'transforms.slow.type': 'test.Slow',
    'transforms.slow.record.ms': `${RECORD_MS}`,
    ...overrides,
  });
  let worker = await cluster.startWorker({}, slowWorker);
  const awaitReport = (check) =>
    eventually(async () => {
      const [{ report }] = (await worker.expect(200, 'GET', `/penstock/connectors/${db.name}`)).tasks;
      check(report);
      return report;
    }, PATIENT);
  return {
    db,
    start: () => worker.create(db.name, config),
    async killAfter(rows, whileDown) {
      const { phase } = await awaitReport(({ snapshot }) => assert.ok(snapshot.tables[0].rowsDone >= rows));
      assert.equal(phase, 'snapshot');
      await worker.kill();
      await db.query(whileDown);
      worker = await cluster.startWorker({}, slowWorker);
    },
    /** The last sale closes the window of the one before it. */
    async finish() {
      await db.query(sale(-1, '2025-07-01Z') + sale(-2, '2025-08-01Z'));
      return awaitReport(({ phase }) => assert.equal(phase, 'streaming'));
    },
  };
}

test("the recipe's jobs, running on Flink during the snapshot", async (suite) => {
  const shops = {
    calm: await openShop(suite),
    killed: await openShop(suite),
    unmerged: await openShop(suite, { 'snapshot.scan.order.merge': 'false' }),
  };
  const scripts = Object.entries(shops).flatMap(([shop, { db }]) =>
    Object.entries(jobsFor(db.name))
      .filter(([job]) => shop !== 'unmerged' || job === 'ttlJoin')
      .map(([job, sql]) => [`${shop}-${job}`, sql]),
  );
  const flink = await startFlink(Object.fromEntries(scripts));
  suite.after(() => flink.stop());

  const answers = async (shop, job) => {
    const hasEnded = () => assert.ok(flink.rows(`${shop}-${job}`).includes(LAST_ROWS[job]), `${shop} ${job} has ended`);
    await Promise.race([eventually(hasEnded, PATIENT), flink.failed]);
    const { rows } = await shops[shop].db.query({ text: QUESTIONS[job], rowMode: 'array' });
    return { found: flink.rows(`${shop}-${job}`).sort(), expected: rows.flat().sort() };
  };

  for (const shop of Object.values(shops)) await shop.start();
  await shops.killed.killAfter(ORDERS / 4, moves(1));
  await shops.killed.killAfter((2 * ORDERS) / 3, moves(2));
  const [, { snapshot }] = await Promise.all(Object.values(shops).map((shop) => shop.finish()));
  assert.deepEqual(
    snapshot.tables.map(({ resumed }) => resumed),
    ['exact', 'exact'],
  );

  for (const [shop, when] of [
    ['calm', 'undisturbed'],
    ['killed', 'with the worker killed twice while rows move'],
  ]) {
    for (const job of Object.keys(QUESTIONS)) {
      await suite.test(`${job} gives Postgres's answer, ${when}`, async (t) => {
        const { found, expected } = await answers(shop, job);
        t.diagnostic(`${found.length} of ${expected.length} rows`);
        assert.ok(expected.length > 2000);
        assert.deepEqual(found, expected);
      });
    }
  }

  await suite.test('ttlJoin loses most pairs if the tables are sorted but not merged', async (t) => {
    const { found, expected } = await answers('unmerged', 'ttlJoin');
    t.diagnostic(`${found.length} of ${expected.length} rows`);
    assert.equal(expected.length, PAYMENTS + 2);
    assert.ok(found.length < PAYMENTS / 2);
  });
});
