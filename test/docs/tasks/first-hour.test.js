import assert from 'node:assert/strict';
import { readTopic } from '../../support/topics.js';
import { blockWith } from '../pages.js';
import { followPage } from '../reader.js';

followPage('docs/first-hour.md', async ({ site, page }) => {
  // test/compat/tasks runs these commands, which take a while.
  assert.equal(page.code('npm pack'), blockWith('docs/tasks/install.md', 'npm pack'));
  const admin = (await site.postgres()).session('postgres');
  page.save('worker.properties', 'shop.yaml');
  const worker = await site.startWorker(page.code('penstock worker'));
  await page.run('CREATE DATABASE');
  await page.run('penstock apply');
  await page.run('curl ');
  await page.run('penstock tail shop');
  await page.run('UPDATE orders');
  await page.run('penstock verify');
  assert.match((await site.rest.call('GET', '/console')).text, /<script/);

  await page.run('penstock delete');
  assert.equal(await admin('SELECT count(*) FROM pg_replication_slots'), '0');
  assert.equal(await worker.stop('SIGINT'), 0);
  const records = await readTopic(`${site.shop}.public.orders`);
  assert.deepEqual(
    records.map(({ value }) => JSON.parse(value).after.item),
    ['lamp', 'desk', 'kettle', 'teapot'],
  );
});
