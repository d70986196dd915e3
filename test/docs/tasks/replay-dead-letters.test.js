import assert from 'node:assert/strict';
import { eventually } from '../../support/servers.js';
import { blockWith } from '../pages.js';
import { followPage } from '../reader.js';
import { readyToCopy, TABLES } from '../setups.js';

followPage('docs/tasks/replay-dead-letters.md', async ({ site, page }) => {
  const { source, copy, awaitEqual } = await readyToCopy(site);
  page.save('shop-copy.yaml');
  assert.ok(page.code('# shop-copy.yaml').startsWith(blockWith('docs/tasks/copy-a-database.md', '# shop-copy.yaml')));
  await copy('ALTER TABLE orders ADD CONSTRAINT positive CHECK (total > 0)');
  await site.shell.run('penstock apply shop.yaml shop-copy.yaml');
  // Order 3 is refused, and so is the first version of order 4.
  await source('INSERT INTO orders VALUES (4, 1, -1)');
  await page.run('2 dead letters');
  await source('UPDATE orders SET total = 1 WHERE id = 4');
  await eventually(async () => assert.equal(await copy('SELECT id FROM orders ORDER BY id'), '1\n2\n4'));
  assert.match(await site.shell.run('penstock status shop-copy', { exitCode: 1 }), /RECORDS_DEAD_LETTERED/);
  assert.match(await site.shell.run('penstock tail shop-copy --topic shop-dead-letters'), /"after":\{"id":3,/);

  await copy(page.code('DROP CONSTRAINT'));
  await page.run('--replay');
  await awaitEqual(...TABLES);
  await page.run('No dead letter');

  await copy('UPDATE orders SET total = 0');
  await page.run('--dry-run');
  assert.equal(await copy('SELECT sum(total) FROM orders'), '0.00');
  await page.run('shop-copy: moved');
  await awaitEqual(...TABLES);
});
