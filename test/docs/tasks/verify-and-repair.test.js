import assert from 'node:assert/strict';
import { readTopic } from '../../support/topics.js';
import { followPage } from '../reader.js';
import { runningCopy, TABLES } from '../setups.js';

followPage('docs/tasks/verify-and-repair.md', async ({ site, page }) => {
  const { copy, awaitEqual } = await runningCopy(site);
  await copy(
    `DELETE FROM orders WHERE id = 1; INSERT INTO orders VALUES (99, 1, 0); UPDATE orders SET total = 0 WHERE id = 2;`,
  );
  await page.run('The copy differs', { exitCodes: [1] });
  await page.run('--repair');
  await awaitEqual(...TABLES);
  await page.run('The copy matches');
  await page.run('--topic');

  const idsIn = async (table) =>
    (await readTopic(`${site.shop}.public.${table}`)).map(({ key }) => JSON.parse(key).payload.id);
  const orders = await idsIn('orders');
  await page.run('penstock snapshot');
  assert.deepEqual(await idsIn('customers'), [1, 2, 1, 2]);
  assert.deepEqual(await idsIn('orders'), [...orders, 2]);
});
