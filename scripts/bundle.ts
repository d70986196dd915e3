// Bundles the command and the console.
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { PROJECT_ROOT } from './stack/paths.js';

const read = (...path: string[]): string => readFileSync(join(PROJECT_ROOT, ...path), 'utf8');

/**
 * Each thread loads its modules anew, and hundreds of small ones take most of its start and much of its memory.
 * Libraries stay outside, so that they can be updated without a build.
 */
async function bundleCommand(): Promise<void> {
  const outdir = join(PROJECT_ROOT, 'dist/bundle');
  rmSync(outdir, { recursive: true, force: true });
  await build({
    absWorkingDir: PROJECT_ROOT,
    // All but the first are loaded by their URL, from a module in the same folder.
    entryPoints: [
      'dist/src/cli/main.js',
      'dist/src/worker/plugin-thread-entry.js',
      'dist/src/runtime/plugins/scan-thread.js',
      'dist/src/runtime/plugins/api-resolver.js',
      'dist/src/runtime/plugins/plugin-api.js',
    ],
    entryNames: '[name]',
    outdir,
    bundle: true,
    splitting: true,
    external: Object.keys(JSON.parse(read('package.json')).dependencies),
    platform: 'node',
    format: 'esm',
    sourcemap: true,
    sourcesContent: false,
    logLevel: 'warning',
  });
}

/** The console holds its libraries, whose licences ask for their notices to go with them. */
async function bundleConsole(): Promise<void> {
  const notices = ['preact', 'uplot'].map((name) => `${name}\n\n${read('node_modules', name, 'LICENSE')}`);
  await build({
    absWorkingDir: PROJECT_ROOT,
    entryPoints: { main: 'src/console/main.tsx', style: 'src/console/style.css' },
    outdir: 'dist/src/console',
    bundle: true,
    minify: true,
    format: 'esm',
    footer: { js: `/*!\n${notices.join('\n')}*/` },
    logLevel: 'warning',
  });
}

await Promise.all([bundleCommand(), bundleConsole()]);
