import assert from 'node:assert/strict';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { followPage } from '../reader.js';
import { runningCopy } from '../setups.js';

followPage('docs/tasks/keep-configs-in-git.md', async ({ site, page }) => {
  const { source } = await runningCopy(site);
  const names = () => site.rest.expect(200, 'GET', '/connectors');
  await page.run('mkdir -p configs');
  await page.run('penstock diff');
  const [sourceFile, sinkFile] = ['configs/shop.json', 'configs/shop-copy.json'].map(site.pathOf);
  const saved = readFileSync(sourceFile, 'utf8');
  assert.doesNotMatch(saved, /capture-secret/);
  const edit = (changes) => writeFileSync(sourceFile, JSON.stringify({ ...JSON.parse(saved), ...changes }));

  rmSync(sinkFile);
  edit({ 'database.user': 'stranger' });
  await page.run('after each merge', { exitCode: 1 });
  edit({ 'tombstones.on.delete': 'false' });
  const plan = await page.run('on each pull request');
  assert.match(plan, /tombstones\.on\.delete.*shop-copy/s);
  assert.doesNotMatch(plan, /Ada/);
  assert.equal((await names()).length, 2);
  await site.shell.run('penstock diff --prune configs/', { exitCode: 1 });

  await page.run('after each merge');
  assert.deepEqual(await names(), [site.shop]);
  await page.run('penstock diff');

  // The source is renamed.
  edit({ name: 'renamed', 'slot.name': 'renamed' });
  await page.run('--drop-slot');
  assert.deepEqual(await names(), ['renamed']);
  assert.equal(await source('SELECT slot_name FROM pg_replication_slots'), 'renamed');
});
