import { errorCatalog } from '../support/error-codes.js';

export const configError = errorCatalog({
  manual: {
    UNKNOWN_PLUGIN:
      'Name a class that GET /connector-plugins?connectorsOnly=false lists, or add its plugin to plugin.path.',
    PLUGIN_VERSION_MISMATCH: 'Ask for the version that is installed, or remove the key that names a version.',
  },
});
