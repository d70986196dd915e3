import { errorCatalog } from '../support/error-codes.js';

export const toolError = errorCatalog({
  retry: {
    TASK_UNAVAILABLE: {
      meaning: 'A verification or a replay cannot reach a running task of the connector.',
      remedy: 'Check that the connector is running and that its workers reach each other, and try again.',
      outcome: 'request',
    },
  },
  manual: {
    VERIFY_UNSUPPORTED: {
      meaning: "The connector's plugin does not support verification.",
      remedy: 'Name a source whose plugin can list its rows, and a sink whose plugin can read its destination.',
      outcome: 'request',
    },
    NO_DEAD_LETTER_TOPIC: {
      meaning: 'The connector has no dead-letter topic.',
      remedy: 'Name a sink that has errors.deadletterqueue.topic.name.',
      outcome: 'request',
    },
    TASK_REFUSED: {
      meaning: 'A task refused a repair or a replay, as tasks on a JVM worker always do.',
      remedy: "Correct what the task's message names, and try again.",
      outcome: 'request',
    },
    NOTHING_TO_VERIFY: {
      meaning: 'The connector has no such table, topic or column to compare.',
      remedy: "Name a topic that one of the connector's tables goes to.",
      outcome: 'request',
    },
    VERIFY_SPILL_FAILED: {
      meaning: 'A verification could not write its temporary files.',
      remedy: 'Set TMPDIR to a folder with room.',
      outcome: 'request',
    },
  },
  'bad-record': {
    NOT_COMPARABLE: {
      meaning: "A transform or converter makes it impossible to match a table's rows with its records.",
      remedy: 'Compare this topic by other means, or change the transform or converter that the message names.',
      outcome: 'request',
    },
  },
});
