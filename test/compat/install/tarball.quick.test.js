import { test } from 'node:test';
import { PROJECT_ROOT } from '#scripts/stack/paths.js';
import { checkInstalled, checkJavaPlugins, checkWithoutAddOns, newProject, npmInstall, runIn } from './installed.js';

test('installed from a tarball', async (t) => {
  const project = newProject(t);
  // Other tests are running from dist/, so only the Java host, which they may not have compiled, is built.
  await runIn(PROJECT_ROOT, process.execPath, 'dist/scripts/java-host/build.js');
  const packed = await runIn(PROJECT_ROOT, 'npm', 'pack', '--ignore-scripts', '--pack-destination', project);
  await npmInstall(project, `./${packed.trim().split('\n').at(-1)}`);
  await t.test('it runs the main job, the console and a plugin', (t) => checkInstalled(t, project));
  await t.test('it runs Java plugins with a JRE alone, and refuses them with none', (t) =>
    checkJavaPlugins(t, project),
  );
  await t.test('it works without its native add-ons, and says so once', (t) => checkWithoutAddOns(t, project));
});
