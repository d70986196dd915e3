import { isUtf8 } from 'node:buffer';
import { readdir, stat } from 'node:fs/promises';
import { sep } from 'node:path';
import { type ConfigProviderPlugin, messageOf } from '../api/index.js';
import { commonError } from '../support/error-codes.js';
import { allowedPath, pathSettings, readAllowedFile } from './allowed-paths.js';

async function namesIn(directory: string): Promise<string[]> {
  try {
    return await readdir(directory);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT' || code === 'ENOTDIR') return [];
    throw commonError('UNREADABLE_FILE', `Could not list directory ${directory}: ${messageOf(error)}`);
  }
}

/** `${directory:/path:name}` is the whole content of the file of that name, untrimmed. */
export const directoryProvider: ConfigProviderPlugin = {
  settings: pathSettings,
  create(config) {
    const roots = pathSettings.read(config)['allowed.paths'];
    return async (path, key) => {
      if (path === '') return undefined;
      const directory = await allowedPath(path, roots);
      // Only a listed name will do, so that a key cannot be a path.
      if (!(await namesIn(directory)).includes(key)) return undefined;
      const file = directory + sep + key;
      const status = await stat(file).catch(() => null);
      if (!status?.isFile()) return undefined;
      const content = await readAllowedFile(file, roots);
      if (!isUtf8(content))
        throw commonError('UNREADABLE_FILE', `The file ${file} is not UTF-8 text, so it cannot be a config value`);
      return content.toString();
    };
  },
};
