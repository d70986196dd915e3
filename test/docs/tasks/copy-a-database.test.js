import assert from 'node:assert/strict';
import { eventually } from '../../support/servers.js';
import { followPage } from '../reader.js';
import { installWorker, openShop, prepareCopy, TABLES } from '../setups.js';

const CHANGES = `
  INSERT INTO customers VALUES (3, 'Cy', NULL);
  INSERT INTO orders VALUES (4, 3, NULL);
  UPDATE customers SET country = NULL WHERE id = 2;
  DELETE FROM orders WHERE id = 1;
  DELETE FROM customers WHERE id = 1;
  TRUNCATE visits;
  INSERT INTO visits VALUES (3, '2025-01-01'), (4, '2026-01-01');
  UPDATE visits SET day = '2026-02-02' WHERE id = 3;
  UPDATE "AuditLog" SET "Line" = 'changed' WHERE "Line" IS NULL;
  DELETE FROM "AuditLog" WHERE ctid = (SELECT min(ctid) FROM "AuditLog" WHERE "Line" = 'twice');
  CREATE TABLE later (id int PRIMARY KEY);
  INSERT INTO later VALUES (1);`;

const MYSQL_ROWS = `USE copy;
  SELECT * FROM customers ORDER BY id;
  SELECT * FROM orders ORDER BY id;
  SELECT * FROM visits ORDER BY id;
  SELECT * FROM AuditLog ORDER BY Line;
  SELECT * FROM later;`;

followPage('docs/tasks/copy-a-database.md', async ({ site, page }) => {
  const startWorker = await installWorker(site);
  const [shop, mysql] = await Promise.all([openShop(site), site.mysql(), startWorker()]);
  await prepareCopy(shop, page);
  await page.run('penstock apply shop.yaml shop-copy.yaml');
  await shop.awaitEqual(...TABLES);
  await page.run('--copy shop-copy');

  page.save('shop-mysql.yaml');
  await mysql.sql(page.code('CREATE USER writer'));
  await page.run('--copy shop-mysql');

  await shop.source(CHANGES);
  await shop.awaitEqual(...TABLES, 'later');
  assert.equal(await shop.copy('SELECT id FROM visits_2026 ORDER BY id'), '3\n4');
  assert.equal(await shop.copy("SELECT count(*) FROM pg_constraint WHERE contype = 'f'"), '1');
  await eventually(
    async () =>
      assert.deepEqual((await mysql.sql(MYSQL_ROWS)).replaceAll('\t', ' ').split('\n'), [
        ...['2 Bo NULL', '3 Cy NULL'],
        ...['2 2 25.00', '3 2 -4.50', '4 3 NULL'],
        ...['3 2026-02-02', '4 2026-01-01'],
        ...['changed', 'twice'],
        '1',
      ]),
    { intervalMs: 200 },
  );
});
