import { errorCatalog } from '../support/error-codes.js';

export const configError = errorCatalog({
  manual: {
    UNKNOWN_PLUGIN: {
      meaning: 'The worker has no plugin of that class, or several plugins match the name.',
      remedy: 'Name a class that GET /connector-plugins?connectorsOnly=false lists, or add its plugin to plugin.path.',
      outcome: 'config',
    },
    PLUGIN_VERSION_MISMATCH: {
      meaning: 'The config asks for a version of a plugin that is not installed.',
      remedy: 'Ask for the version that is installed, or remove the key that names a version.',
      outcome: 'config',
    },
  },
});
