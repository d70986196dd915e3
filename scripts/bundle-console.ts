// Bundles the console with its libraries, whose licences ask for their notices to go with them.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const PROJECT_ROOT = fileURLToPath(new URL('../..', import.meta.url));
const LIBRARIES = ['preact', 'uplot'];

const notices = LIBRARIES.map(
  (name) => `${name}\n\n${readFileSync(join(PROJECT_ROOT, 'node_modules', name, 'LICENSE'))}`,
);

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
