import assert from 'node:assert/strict';
import { copyFileSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { PROJECT_ROOT } from '#scripts/stack/paths.js';
import { VERSION } from '#src/support/versions.js';
import { followPage, openPage } from '../../docs/reader.js';
import { installWorker } from '../../docs/setups.js';
import { USER_ENV } from '../install/installed.js';

followPage('docs/tasks/install.md', async ({ site, page }) => {
  const { shell, pathOf } = site;
  const [checkout, prefix, project, other] = ['checkout', 'prefix', 'project', 'other'].map(pathOf);
  rmSync(pathOf('bin/penstock'));
  Object.assign(shell.env, USER_ENV, {
    PATH: [join(prefix, 'bin'), shell.env.PATH].join(delimiter),
    PENSTOCK_URL: shell.env.PENSTOCK_URL,
    npm_config_prefix: prefix,
    npm_config_prefer_offline: 'true',
    npm_config_audit: 'false',
  });
  // This gives the last commit.
  shell.env.REPOSITORY = PROJECT_ROOT;
  await shell.run('git clone --quiet "$REPOSITORY" checkout');

  await page.run('npm pack', { cwd: checkout });
  assert.equal(await shell.run('command -v penstock'), `${prefix}/bin/penstock\n`);
  const worker = await (await installWorker(site, page))();
  await page.run('penstock --version');
  assert.equal(await worker.stop('SIGTERM'), 0);

  // These commands would change the machine. test/deploy checks the unit.
  const [unit] = /"\$\(npm root.*?"/.exec(page.code('systemctl'));
  await shell.run(`test -f ${unit}`);

  const pluginPage = openPage(site, 'docs/tasks/write-a-plugin.md');
  const [tarball, modules] = [
    `penstock-${VERSION}.tgz`,
    ['folder', 'lines', 'lowercase'].map((name) => `${name}.penstock.mts`),
  ];
  mkdirSync(project);
  pluginPage.save(...modules, 'plugins.test.mjs');
  for (const name of [...modules, 'plugins.test.mjs']) copyFileSync(pathOf(name), join(project, name));
  copyFileSync(join(checkout, tarball), join(project, tarball));
  shell.env.TMPDIR = other;
  mkdirSync(other);
  for (const step of ['npm install', 'npx tsc', 'node --test']) await pluginPage.run(step, { cwd: project });

  site.replace('/srv/git/penstock', checkout);
  await shell.run('npm init --yes', { cwd: other });
  await page.run('git+file', { cwd: other });
  assert.match(readFileSync(join(other, 'package.json'), 'utf8'), /"penstock": "git\+file:/);
  assert.equal(await shell.run('node_modules/.bin/penstock --version', { cwd: other }), `${VERSION}\n`);
});
