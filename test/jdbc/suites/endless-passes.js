import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startProxy } from '../../support/tcp-proxy.js';
import { ordersIn, Poller, sorted, upTo } from '../support/poller.js';

const ONE_PASS = { mode: 'bulk', 'poll.interval.ms': '3600000', 'connection.backoff.ms': '1' };

export function endlessPasses(engine) {
  /** Its rows are more than the sockets and the reader's queue hold, so the statement stays open while they are sent. */
  async function keylessIn(t) {
    const db = await engine.database(t);
    await db.query(`CREATE TABLE loose (n int, body text);
      INSERT INTO loose SELECT n, REPEAT('x', 20000) FROM ${engine.sql.series(1500)}`);
    return db;
  }

  test('a pass that cannot resume and is always cut short fails the task', async (t) => {
    const db = await keylessIn(t);
    const proxy = await startProxy(t, engine.primary.port);
    const poller = new Poller(t, db.config(ONE_PASS, { host: '127.0.0.1', port: proxy.port }));
    poller.afterBatch = () => proxy.cut();
    await poller.start();
    assert.match(await poller.failed(), /table \w+.loose.*cut short 3 times in a row. Give the table a primary key/);
  });

  test('a pass whose statement always times out fails the task', async (t) => {
    const db = await ordersIn(engine, t, { rows: 1 });
    const slow = engine.isPostgres ? 'pg_sleep(600 + amount) IS NOT NULL' : 'SLEEP(600 + amount) = 0';
    const poller = await Poller.start(t, db.config({ ...ONE_PASS, 'table.where': slow, 'query.timeout.ms': '200' }));
    assert.match(await poller.failed(), /timed out 5 times in a row before it gave a row. Add an index/);
  });

  if (!engine.isPostgres) return;
  test('a slow pass of a table with no key outlasts statement_timeout', async (t) => {
    const db = await keylessIn(t);
    await db.query(`ALTER DATABASE ${db.name} SET statement_timeout = '1s'`);
    const slowly = { 'poll.max.rows.per.second': '700', 'batch.max.rows': '20' };
    const poller = await Poller.start(t, db.config({ ...ONE_PASS, ...slowly }));
    await poller.until(() => assert.equal(poller.table().passes, 1));
    assert.deepEqual(sorted(poller.column('n')), upTo(1500));
  });
}
