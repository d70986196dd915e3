import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startPgBouncer } from '#scripts/stack/index.js';
import { followPage, openPage } from '../reader.js';
import { installWorker, openShop, SECRETS_FILE } from '../setups.js';

followPage('docs/tasks/use-a-managed-database.md', async ({ t, site, page }) => {
  const startWorker = await installWorker(site);
  const [{ postgres, source, awaitEqual }] = await Promise.all([openShop(site), startWorker()]);
  const superuser = postgres.session('postgres');
  // Like a service's administrator, this role is no superuser.
  await superuser('CREATE ROLE administrator CREATEROLE IN ROLE app;');
  const administrator = postgres.session('shop', 'administrator');

  await administrator(page.code('CREATE ROLE capture'));
  page.save(SECRETS_FILE, 'shop.yaml');
  assert.match(await site.shell.run('penstock apply shop.yaml', { exitCode: 1 }), /ALTER ROLE "?capture"? REPLICATION/);
  await superuser(page.code('REPLICATION;'));
  await page.run('penstock apply shop.yaml');
  await page.run('The topics match');

  await source('CREATE TABLE invoices (id int PRIMARY KEY); INSERT INTO invoices VALUES (1);');
  await administrator(page.code('ADD TABLE'));
  const file = site.pathOf('shop.yaml');
  writeFileSync(file, readFileSync(file, 'utf8').replace('public.orders', 'public.orders,public.invoices'));
  await page.run('penstock apply shop.yaml');

  const pooler = await startPgBouncer({
    server: postgres,
    users: { writer: 'writer-secret' },
    settings: {
      client_tls_sslmode: 'require',
      client_tls_key_file: join(postgres.dataDirectory, 'server.key'),
      client_tls_cert_file: join(postgres.dataDirectory, 'server.crt'),
      server_tls_sslmode: 'require',
    },
  });
  t.after(() => pooler.stop());
  site.replace('pooler.example.com:6432', `localhost:${pooler.port}`);
  const copyPage = openPage(site, 'docs/tasks/copy-a-database.md');
  await superuser(copyPage.code('CREATE ROLE writer'));
  copyPage.save(SECRETS_FILE);
  page.save('shop-copy.yaml');
  await page.run('--copy shop-copy');
  await source('DELETE FROM orders WHERE id = 1; INSERT INTO invoices VALUES (2);');
  await awaitEqual('customers', 'orders', 'invoices');
});
