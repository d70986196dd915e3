import { readdirSync, statSync } from 'node:fs';
import { join, resolve, sep } from 'node:path';
import { PROJECT_ROOT } from '../stack/paths.js';

export const TEST_ROOT = join(PROJECT_ROOT, 'test');
export const COMPAT_ROOT = join(TEST_ROOT, 'compat');

const isCompat = (path: string): boolean => `${path}${sep}`.startsWith(`${COMPAT_ROOT}${sep}`);

function filesUnder(path: string, suffix: string): string[] {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) throw new Error(`There is no test file or folder ${path}.`);
  if (!stats.isDirectory()) return [path];
  return readdirSync(path, { recursive: true, encoding: 'utf8' })
    .map((name) => join(path, name))
    .filter((file) => file.endsWith(suffix) && isCompat(file) === isCompat(path));
}

/** The named files, and those in the named folders. The tests of test/compat are taken only when they are named. */
export function testFiles(paths: readonly string[], suffix: string): string[] {
  // npm runs scripts in the checkout's root, and keeps the folder that the user was in here.
  const base = process.env.INIT_CWD ?? process.cwd();
  const files = new Set(paths.flatMap((path) => filesUnder(resolve(base, path), suffix)));
  if (files.size === 0) throw new Error(`There are no *${suffix} files in ${paths.join(', ')}.`);
  return [...files].sort();
}
