import { type ConfigProviderPlugin, Settings, setting } from '../api/index.js';
import { javaRegex } from '../java/index.js';
import { providerError } from './error-codes.js';

const settings = new Settings({
  'allowlist.pattern': setting
    .string({
      default: '.*',
      doc: "A Java regular expression. Placeholders may read only those of the worker's environment variables whose whole name matches.",
    })
    .map((source) => javaRegex(source)),
});

/** `${env:NAME}` */
export const environmentProvider: ConfigProviderPlugin = {
  settings,
  create(config) {
    const allowed = settings.read(config)['allowlist.pattern'];
    const variables = new Map(Object.entries(process.env).filter(([name]) => allowed.test(name)));
    return async (path, key) => {
      if (path === '') return variables.get(key);
      throw providerError.PLACEHOLDER_INVALID(
        `EnvVarConfigProvider takes no path, but was given ${path}. Write \${provider:NAME}.`,
      );
    };
  },
};
