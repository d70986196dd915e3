import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { PROJECT_ROOT } from '#scripts/stack/paths.js';
import { eventually } from '../../support/servers.js';
import { followPage } from '../reader.js';
import { readyToCopy, WORKER_FILE } from '../setups.js';

followPage('docs/tasks/write-a-plugin.md', async ({ site, page }) => {
  // Links stand in for the install, which test/compat/tasks runs.
  page.code('npm install');
  mkdirSync(site.pathOf('node_modules'));
  symlinkSync(PROJECT_ROOT, site.pathOf('node_modules/penstock'));
  for (const name of ['.bin', '@types'])
    symlinkSync(join(PROJECT_ROOT, 'node_modules', name), site.pathOf(`node_modules/${name}`));
  site.shell.env.TMPDIR = site.pathOf('');

  page.save('folder.penstock.mts', 'lines.penstock.mts', 'lowercase.penstock.mts', 'plugins.test.mjs');
  await page.run('npx tsc');
  assert.match(await page.run('node --test'), /pass 12\n/);
  await page.run('cp *.penstock.mjs');
  const { source } = await readyToCopy(site, () => page.save(WORKER_FILE));
  await site.shell.run('penstock apply shop.yaml');

  site.replace('topic: arrivals', 'topic: shop-arrivals');
  page.save('plugins.yaml');
  await page.run('penstock apply');
  await page.run('penstock tail');

  await source(`ALTER TABLE customers REPLICA IDENTITY FULL;
    INSERT INTO customers VALUES (3, 'CY'); DELETE FROM customers WHERE id = 3; TRUNCATE customers CASCADE;`);
  await eventually(() => {
    const lines = readFileSync(site.pathOf('/var/lib/penstock/customers.jsonl'), 'utf8').trim().split('\n');
    assert.deepEqual(
      lines.map(JSON.parse).map((event) => event && [event.op, event.before?.name, event.after?.name].join()),
      ['r,,ada', 'r,,bo', 'c,,cy', 'd,cy,', null, 't,,'],
    );
  });
});
