import { isUtf8 } from 'node:buffer';
import { existsSync, realpathSync } from 'node:fs';
import { readdir, readFile, realpath, stat } from 'node:fs/promises';
import { isAbsolute, sep } from 'node:path';
import { isWithin } from '../api/allowed-paths.js';
import { type Config, type ConfigProviderPlugin, messageOf, Settings, setting } from '../api/index.js';
import { parseProperties } from '../java/properties.js';
import { commonError } from '../support/error-codes.js';
import { providerError } from './error-codes.js';

/** Far more than any secret, and little enough to hold in memory. */
const MAX_FILE_BYTES = 16 * 1024 * 1024;

function realRoot(path: string): string {
  if (!isAbsolute(path)) throw commonError.INVALID_SETTING(`Path ${path} is not absolute`);
  if (!existsSync(path)) throw commonError.INVALID_SETTING(`Path ${path} does not exist`);
  return realpathSync.native(path);
}

const pathSettings = new Settings({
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
async function confinedPath(path: string, roots: readonly string[]): Promise<string> {
  if (roots.length === 0) return path;
  const real = await realpath(path).catch(() => null);
  if (real !== null && roots.some((root) => isWithin(root, real))) return real;
  throw providerError.PLACEHOLDER_PATH_NOT_ALLOWED(
    `${path} does not exist within the config provider's allowed.paths. Correct the path, or add it to that setting.`,
  );
}

async function readAllowedFile(path: string, roots: readonly string[]): Promise<Buffer> {
  const real = await confinedPath(path, roots);
  try {
    // A pipe or a device could block for ever, or never end.
    const status = await stat(real);
    if (!status.isFile()) throw new Error('it is not a regular file');
    if (status.size > MAX_FILE_BYTES) throw new Error(`it is larger than ${MAX_FILE_BYTES} bytes`);
    return await readFile(real);
  } catch (error) {
    throw commonError.UNREADABLE_FILE(`Could not read the file ${path} for a config placeholder: ${messageOf(error)}`);
  }
}

function parse(path: string, bytes: Uint8Array): Config {
  try {
    return parseProperties(bytes);
  } catch (error) {
    throw commonError.UNREADABLE_FILE(`Could not read properties from file ${path}: ${messageOf(error)}`);
  }
}

/** `${file:/path/to.properties:key}` */
export const fileProvider: ConfigProviderPlugin = {
  settings: pathSettings,
  create(config) {
    const roots = pathSettings.read(config)['allowed.paths'];
    return async (path, key) => {
      if (path === '') return undefined;
      const properties = parse(path, await readAllowedFile(path, roots));
      if (Object.hasOwn(properties, key)) return properties[key];
      const meant = Object.keys(properties).find((other) => other.trim().toLowerCase() === key.trim().toLowerCase());
      if (meant === undefined) return undefined;
      throw providerError.PLACEHOLDER_INVALID(
        `${path} has no key "${key}", but has "${meant}". Letter case and blanks count in a key.`,
      );
    };
  },
};

async function namesIn(directory: string): Promise<string[]> {
  try {
    return await readdir(directory);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT' || code === 'ENOTDIR') return [];
    throw commonError.UNREADABLE_FILE(`Could not list directory ${directory}: ${messageOf(error)}`);
  }
}

/** `${directory:/path:name}` is the whole content of the file of that name, untrimmed. */
export const directoryProvider: ConfigProviderPlugin = {
  settings: pathSettings,
  create(config) {
    const roots = pathSettings.read(config)['allowed.paths'];
    return async (path, key) => {
      if (path === '') return undefined;
      const directory = await confinedPath(path, roots);
      // Only a listed name will do, so that a key cannot be a path.
      if (!(await namesIn(directory)).includes(key)) return undefined;
      const file = directory + sep + key;
      const status = await stat(file).catch(() => null);
      if (!status?.isFile()) return undefined;
      const content = await readAllowedFile(file, roots);
      if (!isUtf8(content))
        throw commonError.UNREADABLE_FILE(`The file ${file} is not UTF-8 text, so it cannot be a config value`);
      return content.toString();
    };
  },
};
