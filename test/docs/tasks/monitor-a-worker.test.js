import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { request } from '#scripts/stack/index.js';
import { PROJECT_ROOT } from '#scripts/stack/paths.js';
import { eventually } from '../../support/servers.js';
import { followPage } from '../reader.js';
import { installWorker } from '../setups.js';

// test/compat/ops gives the page's config to Prometheus's own checker.
followPage('docs/tasks/monitor-a-worker.md', async ({ site, page }) => {
  const worker = await (await installWorker(site))();
  const { rule_files, scrape_configs } = parse(site.shell.aim(page.code('# prometheus.yml')));
  const [{ job_name, static_configs }] = scrape_configs;
  const [{ rules }] = parse(readFileSync(join(PROJECT_ROOT, 'deploy', rule_files[0]), 'utf8')).groups;
  const rule = (name) => rules.find(({ alert }) => alert === name);
  assert.ok(rule('PenstockWorkerDown').expr.includes(`job="${job_name}"`));
  assert.match(rule('PenstockSlotRetainsWal').expr, /> 10 \* 1024 \^ 3$/);
  assert.deepEqual(
    [rule('PenstockProblem').expr, rule('PenstockProblem').for],
    ['penstock_problem{connector!=""} == 1', '5m'],
  );
  const scrape = async () => (await request(`http://${static_configs[0].targets[0]}`, 'GET', '/metrics')).text;

  await page.run('/health');
  page.save('drill.yaml');
  await page.run('penstock apply', { exitCodes: [0, 1] });
  assert.match(await scrape(), /^penstock_problem\{connector="drill"/m);
  await page.run('/health');
  await page.run('penstock delete');
  await eventually(async () => assert.doesNotMatch(await scrape(), /^penstock_problem\{/m));
  await site.shell.run('penstock status');
  await worker.stop('SIGTERM');
  await site.shell.run('penstock status', { exitCode: 3 });
});
