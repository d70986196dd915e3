import { lstat, realpath } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, relative, sep } from 'node:path';
import { type Config, type ConfigProblem, ConnectError, messageOf, splitList } from 'penstock/api';

/** A file that does not exist yet is judged by its directory. Null for a link that leads nowhere. */
async function withLinksFollowed(path: string): Promise<string | null> {
  const real = await realpath(path).catch(() => null);
  if (real !== null) return real;
  if (dirname(path) === path || (await lstat(path).catch(() => null))) return null;
  const directory = await withLinksFollowed(dirname(path));
  return directory && basename(path) !== '..' ? join(directory, basename(path)) : null;
}

/** The path to open. The worker puts its `penstock.file.allowed.paths` in the variable. */
export async function allowedPath(path: string): Promise<string> {
  const roots = splitList(process.env.PENSTOCK_FILE_ALLOWED_PATHS ?? '');
  if (roots.length === 0) return path;
  const [real, ...realRoots] = await Promise.all([path, ...roots].map(withLinksFollowed));
  const routes = realRoots.flatMap((root) => (root && real ? [relative(root, real)] : []));
  if (real && routes.some((route) => route.split(sep)[0] !== '..' && !isAbsolute(route))) return real;
  throw new ConnectError(`${path} is outside the worker's penstock.file.allowed.paths. Name a file within them.`);
}

export async function validateFile(config: Config): Promise<ConfigProblem[]> {
  const path = config.file?.trim();
  try {
    if (path) await allowedPath(path);
    return [];
  } catch (error) {
    return [{ key: 'file', message: messageOf(error) }];
  }
}
