import { errorCatalog } from '../support/error-codes.js';

export const toolError = errorCatalog({
  manual: {
    NOTHING_TO_VERIFY: "Name a topic that one of the connector's tables goes to.",
    VERIFY_SPILL_FAILED: 'Set TMPDIR to a folder with room.',
  },
  'bad-record': {
    NOT_COMPARABLE: 'Compare this topic by other means, or change the transform or converter that the message names.',
  },
});
