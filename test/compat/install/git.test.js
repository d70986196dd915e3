import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { cpSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { PROJECT_ROOT } from '#scripts/stack/paths.js';
import { scratchFiles } from '../../support/workers.js';
import { checkInstalled, checkJavaPlugins, newProject, npmInstall, pathWith } from './installed.js';

test('the last commit, installed from a git URL, runs the main job, the console and plugins', async (t) => {
  const project = newProject(t);
  await npmInstall(project, `git+${pathToFileURL(PROJECT_ROOT)}`);
  await checkInstalled(t, project);
  await checkJavaPlugins(t, project);
});

test('the build succeeds on a machine with no Java, and says what it left out', async (t) => {
  const copy = scratchFiles(t)('');
  for (const name of ['package.json', 'java-host', 'dist/src', 'dist/scripts'])
    cpSync(join(PROJECT_ROOT, name), join(copy, name), { recursive: true });
  symlinkSync(join(PROJECT_ROOT, 'node_modules'), join(copy, 'node_modules'));
  const options = { cwd: copy, env: { PATH: pathWith(t) }, encoding: 'utf8' };
  const { status, stderr } = spawnSync(process.execPath, ['dist/scripts/java-host/build.js'], options);
  assert.match(stderr, /The Java host.*was not compiled\. There is no JDK/);
  assert.equal(status, 0);
});
