import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { PROJECT_ROOT } from '#scripts/stack/paths.js';
import { checkInstalled, newProject, npmInstall } from './installed.js';

test('the last commit, installed from a git URL, runs the main job, the console and a plugin', async (t) => {
  const project = newProject(t);
  await npmInstall(project, `git+${pathToFileURL(PROJECT_ROOT)}`);
  await checkInstalled(t, project);
});
