import { errorCatalog } from '#src/support/error-codes.js';

export const fileError = errorCatalog({
  retry: {
    FILE_MISSING: {
      meaning: "The file source's file does not exist on the task's worker.",
      remedy: "Create the file on the task's worker, or correct its path. It is read once it exists.",
    },
  },
  manual: {
    FILE_INVALID_OFFSET: {
      meaning: 'An offset for the file source does not have the right form.',
      remedy: 'Stop the connector, and store an offset of the form that the message gives.',
      outcome: 'request',
    },
    FILE_LINE_TOO_LONG: {
      meaning: 'A line of the file is over 16 MiB long.',
      remedy: "Check that the file is text, or set the connector's offset to the start of a later line.",
    },
    FILE_WRONG_CHARSET: {
      meaning: 'A line of the file is not valid in file.charset.',
      remedy: "Set file.charset to the file's charset, or correct the line, and restart the task.",
    },
    FILE_NOT_WRITABLE: {
      meaning: 'The file sink cannot open its file.',
      remedy: 'Name a file that the worker may write, and restart the task.',
    },
  },
});
