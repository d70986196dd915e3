import { errorCatalog } from '../support/error-codes.js';

export const toolError = errorCatalog({
  retry: {
    TASK_UNAVAILABLE: 'Check that the connector is running and that its workers reach each other, and try again.',
  },
  manual: {
    VERIFY_UNSUPPORTED:
      'Name a source whose plugin can list its rows, and a sink whose plugin can read its destination.',
    NO_DEAD_LETTER_TOPIC: 'Name a sink that has errors.deadletterqueue.topic.name.',
    TASK_REFUSED: "Correct what the task's message names, and try again.",
    NOTHING_TO_VERIFY: "Name a topic that one of the connector's tables goes to.",
    VERIFY_SPILL_FAILED: 'Set TMPDIR to a folder with room.',
  },
  'bad-record': {
    NOT_COMPARABLE: 'Compare this topic by other means, or change the transform or converter that the message names.',
  },
});
