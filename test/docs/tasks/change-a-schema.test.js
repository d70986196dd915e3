import assert from 'node:assert/strict';
import { blockWith } from '../pages.js';
import { followPage } from '../reader.js';
import { runningCopy, TABLES } from '../setups.js';

followPage('docs/tasks/change-a-schema.md', async ({ site, page }) => {
  assert.ok(blockWith('docs/tasks/copy-a-database.md', '# shop-copy.yaml').includes(page.code('schema.evolution')));
  const { source, copy, awaitEqual } = await runningCopy(site);
  await page.run('penstock status');
  await copy(page.code('-- On the destination'));
  await source(page.code('-- On the source'));
  await source("INSERT INTO visits VALUES (3, '2027-07-07'); UPDATE orders SET total = 17.1234 WHERE id = 1;");
  await awaitEqual(...TABLES, 'refunds', 'visits_2027');
  assert.equal(await copy('SELECT DISTINCT currency FROM orders'), 'EUR');
  await page.run('penstock verify');

  // The rows of the page's table of changes that need more care.
  await source(`
    ALTER TABLE customers DROP COLUMN country;
    UPDATE customers SET full_name = 'Ada L.' WHERE id = 1;
    DROP TABLE visits_2025;
    ALTER TABLE refunds RENAME TO returns;
    DROP TABLE "AuditLog";`);
  await awaitEqual('customers', 'visits', 'returns');
  assert.equal(await copy('SELECT count(*) FROM refunds; SELECT count(*) FROM "AuditLog";'), '1\n3');
});
