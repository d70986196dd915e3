import { type Config, type ConfigProviderPlugin, messageOf } from '../api/index.js';
import { parseProperties } from '../java/properties.js';
import { commonError } from '../support/error-codes.js';
import { pathSettings, readAllowedFile } from './allowed-paths.js';
import { providerError } from './error-codes.js';

function parse(path: string, bytes: Uint8Array): Config {
  try {
    return parseProperties(bytes);
  } catch (error) {
    throw commonError('UNREADABLE_FILE', `Could not read properties from file ${path}: ${messageOf(error)}`);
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
      throw providerError(
        'PLACEHOLDER_INVALID',
        `${path} has no key "${key}", but has "${meant}". Letter case and blanks count in a key.`,
      );
    };
  },
};
