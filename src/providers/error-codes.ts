import { errorCatalog } from '../support/error-codes.js';

export const providerError = errorCatalog({
  manual: {
    PLACEHOLDER_PATH_NOT_ALLOWED: {
      meaning: "A placeholder names a file that is missing, or is outside the config provider's allowed.paths.",
      remedy: "Correct the placeholder's path, or add it to the config provider's allowed.paths.",
      outcome: 'config',
    },
    PLACEHOLDER_INVALID: {
      meaning: 'A placeholder has the wrong form, or spells its key differently from its file.',
      remedy: 'Correct the path or the key in the placeholder.',
      outcome: 'config',
    },
  },
});
