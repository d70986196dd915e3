import { existsSync } from 'node:fs';
import { chmod, mkdir, realpath, rm, symlink } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { tempDirectory } from './leftovers.js';

/**
 * Returns the directory `root/name`, which `fill` makes the first time. Each process fills a directory of its own and
 * publishes it with one symlink, so neither a race nor an interruption can leave half of one in use.
 */
export async function cached(root: string, name: string, fill: (directory: string) => Promise<void>): Promise<string> {
  const link = join(root, name);
  if (existsSync(link)) return link;
  await mkdir(root, { recursive: true });
  await realpath(link).catch(() => rm(link, { force: true }));
  const directory = tempDirectory(name, root);
  try {
    await chmod(directory.path, 0o755);
    await fill(directory.path);
    await symlink(basename(directory.path), link);
    directory.keep();
  } catch (error) {
    await directory.remove();
    if (!existsSync(link)) throw error;
  }
  return link;
}
