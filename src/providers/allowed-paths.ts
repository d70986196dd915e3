import { existsSync, realpathSync } from 'node:fs';
import { readFile, realpath, stat } from 'node:fs/promises';
import { isAbsolute } from 'node:path';
import { isWithin } from '../api/allowed-paths.js';
import { messageOf, Settings, setting } from '../api/index.js';
import { commonError } from '../support/error-codes.js';
import { providerError } from './error-codes.js';

/** Far more than any secret, and little enough to hold in memory. */
const MAX_FILE_BYTES = 16 * 1024 * 1024;

function realRoot(path: string): string {
  if (!isAbsolute(path)) throw commonError('INVALID_SETTING', `Path ${path} is not absolute`);
  if (!existsSync(path)) throw commonError('INVALID_SETTING', `Path ${path} does not exist`);
  return realpathSync.native(path);
}

export const pathSettings = new Settings({
  'allowed.paths': setting
    .list({
      default: '',
      doc:
        'The absolute paths of the files and directories that placeholders may read. Links are followed before the ' +
        'check. If empty, whoever can create a connector can read any file that the worker can.',
    })
    .map((paths) => paths.map(realRoot)),
});

/** The path with its links followed. Refusals all read the same, so that they tell nothing of other files. */
export async function allowedPath(path: string, roots: readonly string[]): Promise<string> {
  if (roots.length === 0) return path;
  const real = await realpath(path).catch(() => null);
  if (real !== null && roots.some((root) => isWithin(root, real))) return real;
  throw providerError(
    'PLACEHOLDER_PATH_NOT_ALLOWED',
    `${path} does not exist within the config provider's allowed.paths. Correct the path, or add it to that setting.`,
  );
}

export async function readAllowedFile(path: string, roots: readonly string[]): Promise<Buffer> {
  const real = await allowedPath(path, roots);
  try {
    // A pipe or a device could block for ever, or never end.
    const status = await stat(real);
    if (!status.isFile()) throw new Error('it is not a regular file');
    if (status.size > MAX_FILE_BYTES) throw new Error(`it is larger than ${MAX_FILE_BYTES} bytes`);
    return await readFile(real);
  } catch (error) {
    throw commonError(
      'UNREADABLE_FILE',
      `Could not read the file ${path} for a config placeholder: ${messageOf(error)}`,
    );
  }
}
