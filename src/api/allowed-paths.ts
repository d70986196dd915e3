import { lstatSync, realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, sep } from 'node:path';
import { workerData } from 'node:worker_threads';
import { type ConfigProblem, ConnectError, messageOf } from './errors.js';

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

/** A worker gives its `penstock.file.allowed.paths` to each plugin thread. Elsewhere every path is allowed. */
const WORKER_ROOTS: readonly string[] = workerData?.allowedPaths ?? [];

/** Takes a path from a connector's config, and gives the one to open. Throws if the worker does not allow it. */
export function allowedPath(path: string, roots = WORKER_ROOTS): string {
  if (roots.length === 0) return path;
  const [real, ...realRoots] = [path, ...roots].map(withLinksFollowed);
  const routes = realRoots.flatMap((root) => (root && real ? [relative(root, real)] : []));
  if (real && routes.some((route) => route.split(sep)[0] !== '..' && !isAbsolute(route))) return real;
  throw new ConnectError(`${path} is outside the worker's penstock.file.allowed.paths. Name a file within them.`, {
    code: 'PATH_NOT_ALLOWED',
    remedy: "Name a file within the worker's penstock.file.allowed.paths, or add its folder to them.",
  });
}

/** The same check for validation, where `key` is the setting that names the path. */
export function pathProblems(key: string, path: string | undefined, roots = WORKER_ROOTS): ConfigProblem[] {
  try {
    if (path?.trim()) allowedPath(path.trim(), roots);
    return [];
  } catch (error) {
    return [{ key, message: `${key}: ${messageOf(error)}` }];
  }
}
