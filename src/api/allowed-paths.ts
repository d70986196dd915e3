import { lstatSync, realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, sep } from 'node:path';
import { getEnvironmentData, setEnvironmentData } from 'node:worker_threads';
import { withCode } from './error-codes.js';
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

const ROOTS_KEY = 'penstock.file.allowed.paths';

/** Confines this thread, and the threads that it starts from now on, since they inherit its environment data. */
export function confineThread(roots: string[]): void {
  setEnvironmentData(ROOTS_KEY, roots);
}

/** A worker confines each plugin thread. Elsewhere there are no roots, and every path is allowed. */
const threadRoots = (): readonly string[] => (getEnvironmentData(ROOTS_KEY) as string[] | undefined) ?? [];

export function isWithin(root: string, path: string): boolean {
  const route = relative(root, path);
  return route.split(sep)[0] !== '..' && !isAbsolute(route);
}

/** Takes a path from a connector's config, and gives the one to open. Throws if the worker does not allow it. */
export function allowedPath(path: string, roots = threadRoots()): string {
  if (roots.length === 0) return path;
  const [real, ...realRoots] = [path, ...roots].map(withLinksFollowed);
  if (real && realRoots.some((root) => root && isWithin(root, real))) return real;
  const message = `${path} is outside the worker's penstock.file.allowed.paths. Name a file within them.`;
  throw new ConnectError(message, withCode('PATH_NOT_ALLOWED'));
}

/** The same check for validation, where `key` is the setting that names the path. */
export function pathProblems(key: string, path: string | undefined, roots = threadRoots()): ConfigProblem[] {
  try {
    if (path?.trim()) allowedPath(path.trim(), roots);
    return [];
  } catch (error) {
    return [{ key, message: `${key}: ${messageOf(error)}` }];
  }
}
