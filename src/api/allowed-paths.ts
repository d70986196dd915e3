import { lstatSync, realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, sep } from 'node:path';
import { type ConfigProblem, ConnectError, messageOf } from './errors.js';
import { splitList } from './setting.js';

function orNull<T>(attempt: () => T): T | null {
  try {
    return attempt();
  } catch {
    return null;
  }
}

/** A file that does not exist yet is judged by its directory. Null for a link that leads nowhere. */
function withLinksFollowed(path: string): string | null {
  const real = orNull(() => realpathSync.native(path));
  if (real !== null) return real;
  if (dirname(path) === path || orNull(() => lstatSync(path))) return null;
  const directory = withLinksFollowed(dirname(path));
  return directory && basename(path) !== '..' ? join(directory, basename(path)) : null;
}

/** The worker puts its `penstock.file.allowed.paths` in the variable. */
const workerRoots = (): readonly string[] => splitList(process.env.PENSTOCK_FILE_ALLOWED_PATHS ?? '');

/** The path to open for one that a connector's config names. Throws if the worker confines connectors to others. */
export function allowedPath(path: string, roots = workerRoots()): string {
  if (roots.length === 0) return path;
  const [real, ...realRoots] = [path, ...roots].map(withLinksFollowed);
  const routes = realRoots.flatMap((root) => (root && real ? [relative(root, real)] : []));
  if (real && routes.some((route) => route.split(sep)[0] !== '..' && !isAbsolute(route))) return real;
  throw new ConnectError(`${path} is outside the worker's penstock.file.allowed.paths. Name a file within them.`);
}

/** The same check for validation, where `key` is the setting that names the path. */
export function pathProblems(key: string, path: string | undefined, roots = workerRoots()): ConfigProblem[] {
  try {
    if (path?.trim()) allowedPath(path.trim(), roots);
    return [];
  } catch (error) {
    return [{ key, message: `${key}: ${messageOf(error)}` }];
  }
}
