import assert from 'node:assert/strict';
import { createConnection } from 'mysql2/promise';
import { awaitRecords } from '../../support/topics.js';
import { followPage } from '../reader.js';
import { installWorker, SECRETS_FILE } from '../setups.js';

const LARGE = '12345678901234567890.12';

followPage('docs/tasks/poll-mysql.md', async ({ t, site, page }) => {
  const startWorker = await installWorker(site);
  // To the connector's user this is a replica with no binlog. Only root can write to it.
  const [mysql] = await Promise.all([
    site.mysql({ 'log-bin': undefined, 'skip-log-bin': 1, 'read-only': 'ON' }),
    startWorker(),
  ]);
  assert.equal(await mysql.sql('SELECT @@log_bin'), '0');
  await mysql.sql(`CREATE DATABASE shop;
    CREATE TABLE shop.orders (id int PRIMARY KEY, total decimal(22, 2), note varchar(20) DEFAULT 'none');
    INSERT INTO shop.orders VALUES (1, 17.13, NULL), (2, ${LARGE}, 'large')`);

  await mysql.sql(page.code('ALTER TABLE'));
  await mysql.sql(page.code('CREATE USER'));
  page.save(SECRETS_FILE, 'shop-orders.yaml');
  await page.run('penstock apply');
  await page.run('penstock verify');

  const topic = `${site.shop}.orders`;
  const latest = async (count) =>
    Object.fromEntries((await awaitRecords(topic, count)).map(({ key, value }) => [key, value]));
  const first = await latest(2);
  assert.match(JSON.parse(first['{"id":1}']).updated_at, /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}$/);
  assert.ok(first['{"id":2}'].includes(`"total":${LARGE},`));

  const late = await createConnection({
    host: mysql.host,
    port: mysql.port,
    user: 'root',
    ssl: { rejectUnauthorized: false },
  });
  t.after(() => late.destroy());
  await late.query('BEGIN');
  await late.query(`INSERT INTO ${site.shop}.orders (id, total) VALUES (3, 3)`);
  await mysql.sql('UPDATE shop.orders SET total = 18.5 WHERE id = 1');
  assert.equal(JSON.parse((await latest(3))['{"id":1}']).total, 18.5);
  await late.query('COMMIT');
  assert.equal(JSON.parse((await latest(4))['{"id":3}']).total, 3);

  // The page's interval would have the test wait for five minutes.
  await mysql.sql('DELETE FROM shop.orders WHERE id = 2');
  await site.rest.expect(200, 'PATCH', `/connectors/${site.shop}-orders/config`, { 'reconcile.interval.ms': '200' });
  assert.equal((await latest(5))['{"id":2}'], null);
});
