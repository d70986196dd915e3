import assert from 'node:assert/strict';
import { followPage, openPage } from '../../docs/reader.js';
import { installWorker, openShop, SECRETS_FILE, WORKER_FILE } from '../../docs/setups.js';
import { awaitRecords, createTopic } from '../../support/topics.js';

const ROWS = 500;

followPage('docs/tasks/feed-flink.md', async ({ site, page }) => {
  const startWorker = await installWorker(site);
  page.save(WORKER_FILE);
  const [{ postgres, source }] = await Promise.all([openShop(site, page.code('REPLICA IDENTITY FULL')), startWorker()]);
  await source(`
    INSERT INTO orders SELECT n, n, timestamptz '2025-01-01Z' - n * interval '1 h' FROM generate_series(1, ${ROWS}) n;
    INSERT INTO payments SELECT id, id, created_at + interval '1 min' FROM orders;`);
  const copyPage = openPage(site, 'docs/tasks/copy-a-database.md');
  await postgres.session('shop')(copyPage.code('CREATE ROLE capture'));
  copyPage.save(SECRETS_FILE);
  const topics = ['orders', 'payments'].map((table) => `${site.shop}.public.${table}`);
  for (const topic of topics) await createTopic(topic, { configs: { 'retention.ms': '-1' } });
  // jobs.test.js runs these on Flink, during a snapshot.
  for (const text of ['WATERMARK FOR created_at', 'TUMBLE', 'state.ttl', 'order_events']) page.code(text);

  page.save('shop.yaml');
  await page.run('penstock apply');
  for (const topic of topics) {
    assert.deepEqual(
      (await awaitRecords(topic, ROWS)).map(({ value }) => JSON.parse(value).after.id),
      Array.from({ length: ROWS }, (_, index) => ROWS - index),
    );
  }
  await page.run('penstock verify');
});
