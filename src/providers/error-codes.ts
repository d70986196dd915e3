import { errorCatalog } from '../support/error-codes.js';

export const providerError = errorCatalog({
  manual: {
    PLACEHOLDER_PATH_NOT_ALLOWED: "Correct the placeholder's path, or add it to the config provider's allowed.paths.",
    PLACEHOLDER_INVALID: 'Correct the path or the key in the placeholder.',
  },
});
