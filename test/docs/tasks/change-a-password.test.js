import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { eventually } from '../../support/servers.js';
import { awaitRecords } from '../../support/topics.js';
import { blockWith } from '../pages.js';
import { followPage } from '../reader.js';
import { readyToCopy, SECRETS_FILE } from '../setups.js';

followPage('docs/tasks/change-a-password.md', async ({ site, page }) => {
  assert.ok(blockWith('docs/tasks/copy-a-database.md', '# shop.yaml').includes(page.code('database.password')));
  const { postgres, source } = await readyToCopy(site);
  const admin = postgres.session('postgres');
  const secrets = site.pathOf(SECRETS_FILE);
  const changeLine = (line) => writeFileSync(secrets, readFileSync(secrets, 'utf8').replace(/^capture=.*\n/m, line));
  const customerIds = async (count) =>
    (await awaitRecords(`${site.shop}.public.customers`, count)).map(({ key }) => JSON.parse(key).payload.id);
  await site.shell.run('penstock apply shop.yaml');
  await customerIds(2);

  await admin(page.code('ALTER ROLE'));
  changeLine(page.code('capture=new-secret'));
  await site.shell.run('penstock diff shop.yaml', { exitCode: 1 });
  await source("INSERT INTO customers VALUES (3, 'Cy')");
  await page.run('penstock apply');
  await page.run('penstock diff');
  await source("INSERT INTO customers VALUES (4, 'Di')");
  assert.deepEqual(await customerIds(4), [1, 2, 3, 4]);

  // A task that has to log in before the file is changed fails, and then recovers with no command.
  await admin(`ALTER ROLE capture PASSWORD 'third-secret';
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'capture';`);
  await site.rest.awaitStates(site.shop, 'RUNNING', 'FAILED');
  await source("INSERT INTO customers VALUES (5, 'Ed')");
  changeLine('capture=third-secret\n');
  await eventually(async () => assert.deepEqual([...new Set(await customerIds(5))], [1, 2, 3, 4, 5]));
});
